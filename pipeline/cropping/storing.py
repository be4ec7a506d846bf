"""Runs a search over photos, and stores its boxes and crops a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from detector.boxes import Find
from detector.views import View
from manifests.catalog import Catalog
from pipeline.console import progress
from pipeline.cropping.cutting import save_crop
from pipeline.cropping.jobs import Job
from pipeline.stored_images import open_stored
from pipeline.threads import ahead
from pipeline.workspace import Workspace

Search = Callable[[Sequence[Job], Sequence[View]], list[list[Find]]]
Searched = tuple[Job, View, list[Find]]
# Photos are decoded once, at full size, and held until they are cut. This bounds a batch to about 400 MB.
BATCH_PIXELS = 100_000_000
# The values of crops.next_step, in order.
COMPARE, SECOND_LOOK, COMPARE_AGAIN = "compare", "second look", "compare again"


def sample_id(photo_id: str, index: int) -> str:
    return f"{photo_id[:20]}-{index}"


def next_sample_id(catalog: Catalog, photo_id: str) -> str:
    """For one more box. The photo's numbers may have gaps, as in a dataset that was rebuilt from a published one."""
    taken = catalog.execute("SELECT sample_id FROM crops WHERE photo_id = ?", [photo_id])
    return sample_id(photo_id, 1 + max((int(key.rpartition("-")[2]) for (key,) in taken), default=-1))


def search_photos(
    workspace: Workspace, jobs: Sequence[Job], search: Search, side: int | None, batch_size: int
) -> Iterator[Searched]:
    """Threads decode the next batch, and resize it to the detector's `side`, while this one is searched."""

    def load(job: Job) -> View:
        view = View(open_stored(workspace.root / job.path), job.target)
        if side:
            view.pixels(side)
        return view

    largest = max((job.size[0] * job.size[1] for job in jobs), default=1)
    batch_size = max(1, min(batch_size, BATCH_PIXELS // largest))
    loaded = ahead(load, jobs, depth=batch_size)
    for start in range(0, len(jobs), batch_size):
        batch = jobs[start : start + batch_size]
        views = [next(loaded) for _ in batch]
        yield from zip(batch, views, search(batch, views), strict=True)


def store_crops(
    workspace: Workspace, searched: Iterator[Searched], margin: float, next_step: str | None, label: str, total: int
) -> None:
    """A photo's rows are replaced as a whole, and only after its crops are on disk."""

    def cut(result: Searched) -> list[tuple[Any, ...]]:
        job, view, finds = result
        rows = []
        for index, find in enumerate(finds):
            box = find.box.in_whole_pixels(view.photo.size)
            path = save_crop(workspace.root, view.photo, box, margin)
            score = round(find.score, 6)  # SQLite prints 15 digits, and the manifest must equal the catalog
            facts = margin, score, find.detector, job.search, find.doubt, next_step
            rows.append((sample_id(job.photo_id, index), job.photo_id, path, *box, *facts))
        return rows

    catalog = workspace.catalog
    with progress(label, total) as advance:
        for rows in ahead(cut, searched):
            photo_id = rows[0][1]
            with catalog.transaction():
                # Review may be running beside this stage.
                if not catalog.value("SELECT 1 FROM decisions WHERE photo_id = ?", [photo_id]):
                    catalog.execute("DELETE FROM crops WHERE photo_id = ?", [photo_id])
                    catalog.execute_many(
                        """INSERT INTO crops (sample_id, photo_id, path, x0, y0, x1, y1, margin, score, detector,
                                              search, doubt, next_step)
                           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
                        rows,
                    )
            advance(1)


def recut(workspace: Workspace, margin: float) -> int:
    """Cuts again, from the same boxes, the crops that have another margin. Returns their number."""
    outdated = workspace.catalog.execute(
        """SELECT photos.path, sample_id, x0, y0, x1, y1 FROM crops JOIN photos USING (photo_id)
           JOIN pictures USING (photo_id) WHERE margin != ? ORDER BY photo_id""",
        [margin],
    ).fetchall()

    def cut(rows: list[Any]) -> list[tuple[str, float, str]]:
        photo = open_stored(workspace.root / rows[0]["path"])
        return [(save_crop(workspace.root, photo, tuple(row)[2:], margin), margin, row["sample_id"]) for row in rows]

    with progress("Cutting crops again", len(outdated)) as advance:
        for updates in ahead(cut, (list(rows) for _, rows in groupby(outdated, lambda row: row["path"]))):
            workspace.catalog.execute_many("UPDATE crops SET path = ?, margin = ? WHERE sample_id = ?", updates)
            advance(len(updates))
    return len(outdated)
