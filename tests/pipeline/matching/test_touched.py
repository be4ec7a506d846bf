import random

import pytest

from pipeline.matching import verdicts
from pipeline.matching.fingerprints import fingerprint
from pipeline.matching.touched import MEMORY
from pipeline.settings.dedup import DedupSettings
from pipeline.workspace import open_workspace

SPECIES = ["Aglais io", "Pieris rapae", "Vanessa cardui"]


class Changes:
    """Random changes to every table that a verdict depends on."""

    def __init__(self, catalog, views, seed):
        self.run, self.views, self.rng = catalog.execute, views, random.Random(seed)
        self.photos, self.records = [], 0
        self.run("INSERT INTO names (given_name, species) VALUES (?1, ?1), (?2, ?2)", SPECIES[:2])

    def photo(self):
        self.photos.append(photo := f"{self.rng.getrandbits(80):020x}")
        self.run("INSERT INTO photos VALUES (?, '', ?, 100, 1)", [photo, self.rng.randint(50, 300)])
        self.run(
            "INSERT INTO fingerprints VALUES (?, '', ?, x'')", [photo, self.rng.choice(["colour"] * 9 + ["blank"])]
        )
        self.run("INSERT INTO sketches VALUES (?, ?)", [photo, self.views])
        self.record(photo)

    def record(self, photo=None):
        self.records += 1
        self.run(
            "INSERT INTO records (record_id, photo_id, given_name, source, source_ref, status)"
            " VALUES (?, ?, ?, '', '', 'stored')",
            [self.records, photo or self.rng.choice(self.photos), self.rng.choices(SPECIES, [8, 1, 1])[0]],
        )

    def link(self):
        self.run(
            "INSERT OR IGNORE INTO links VALUES (?, ?, ?, ?, '[[1, 0, 0], [0, 1, 0]]')",
            [*sorted(self.rng.sample(self.photos, 2)), self.rng.choice(["copy", "copy", "burst"]), self.rng.random()],
        )

    def review(self):
        self.run(
            "INSERT INTO decisions (decided_at, decided_by, sample_id, photo_id, x0, y0, x1, y1, action)"
            " VALUES ('', '', ?1, ?1, 0, 0, 9, 9, 'accept')",
            [self.rng.choice(self.photos)],
        )

    def separate(self):
        self.run(
            "INSERT INTO duplicate_decisions (decided_at, decided_by, photo_id, separate) VALUES ('', '', ?, ?)",
            [self.rng.choice(self.photos), self.rng.random() < 0.7],
        )

    def name(self):
        self.run("INSERT OR IGNORE INTO names (given_name, species) VALUES (?1, ?1)", SPECIES[2:])

    def rewrite(self):
        self.run(
            self.rng.choice(
                [
                    "UPDATE records SET status = 'rejected' WHERE rowid % 7 = ?",
                    "UPDATE records SET license = 'cc0' WHERE rowid % 7 = ?",
                    "UPDATE links SET kind = 'copy' WHERE rowid % 7 = ?",
                    "UPDATE names SET species = 'Aglais io' WHERE rowid = ?",
                    "DELETE FROM records WHERE rowid % 20 = ?",
                    "DELETE FROM pictures WHERE rowid % 7 = ?",
                ]
            ),
            [self.rng.randrange(7)],
        )


def written(catalog):
    return [sorted(map(tuple, catalog.execute(f"SELECT * FROM {table}"))) for table in ("verdicts", "pictures")]


@pytest.mark.parametrize("seed", range(8))
def test_verdicts_written_step_by_step_are_those_written_afresh(tmp_path, drawn, seed):
    with open_workspace(tmp_path, create=True) as ws:
        changes = Changes(ws.catalog, fingerprint(drawn(0)).views, seed)
        kinds = [changes.photo, changes.link] * 4 + [changes.record, changes.review, changes.separate]
        for _ in range(8):
            changes.photo()
        for step in range(40):
            for change in changes.rng.choices([*kinds, changes.rewrite, *[changes.name] * (step > 15)], k=2):
                change()
            verdicts.write_verdicts(ws.catalog, DedupSettings(), {})
            by_steps = written(ws.catalog)
            ws.catalog.remember(MEMORY, {})
            verdicts.write_verdicts(ws.catalog, DedupSettings(), {})
            assert written(ws.catalog) == by_steps
        assert len({row[2] for row in by_steps[0]}) >= 3


def test_a_new_photo_is_the_only_one_judged(album, drawn, monkeypatch):
    for seed in range(3):
        album.add(f"{seed}", drawn(seed))
    album.dedup()
    judged, judge = [], verdicts._judge
    monkeypatch.setattr(verdicts, "_judge", lambda *arguments: judged.append(arguments) or judge(*arguments))
    album.add("new", drawn(3))
    assert album.dedup().kept == 4
    assert len(judged) == 1
