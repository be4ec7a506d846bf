from functools import cache

import pytest

import pipeline
from pipeline.drawing import draw_photo
from pipeline.workspace import open_workspace

PEACOCK = "Aglais io"


class Album:
    """A folder of photos and its workspace. Photos go by the stem of their file's name."""

    def __init__(self, root):
        self.folder, self.workspace = root / "photos", root / "dataset"

    def add(self, name, image, species=PEACOCK, suffix=".jpg", **options):
        path = self.folder / species / f"{name}{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(image, bytes):
            path.write_bytes(image)
        else:
            image.save(path, **{"quality": 88, **options})
        return path

    def ingest(self):
        pipeline.ingest(self.folder, workspace=self.workspace, offline=True)

    def dedup(self):
        self.ingest()
        return pipeline.dedup(self.workspace)

    def sql(self, statement, *parameters):
        with open_workspace(self.workspace) as ws:
            return [dict(row) for row in ws.catalog.execute(statement, parameters)]

    def records(self):
        rows = self.sql("SELECT * FROM record_state")
        return {row["source_ref"].replace("\\", "/").rpartition("/")[2].partition(".")[0]: row for row in rows}

    def statuses(self):
        return {name: row["status"] for name, row in self.records().items()}

    def groups(self):
        groups = {}
        for name, row in self.records().items():
            groups.setdefault(row["duplicate_group"], []).append(name)
        return sorted(map(sorted, groups.values()))

    def links(self):
        names = {row["photo_id"]: name for name, row in self.records().items()}
        rows = self.sql("SELECT * FROM links")
        return {tuple(sorted((names[row["photo_a"]], names[row["photo_b"]]))): row["kind"] for row in rows}

    def review(self, name):
        self.sql(
            """INSERT INTO decisions (decided_at, decided_by, sample_id, photo_id, x0, y0, x1, y1, action)
               VALUES ('', 'ann', ?1, ?1, 0, 0, 9, 9, 'accept')""",
            self.records()[name]["photo_id"],
        )


@pytest.fixture
def album(tmp_path):
    return Album(tmp_path)


@pytest.fixture
def new_album(tmp_path):
    return lambda name: Album(tmp_path / name)


@pytest.fixture(scope="session")
def drawn():
    return cache(lambda seed, species=PEACOCK: draw_photo(species, seed)[0])


@pytest.fixture
def large_collection(monkeypatch):
    """Searches as in a collection too large for one wide search."""
    monkeypatch.setattr("pipeline.matching.membership.ALL_UP_TO", 0)
