"""Writes into a catalog the rows that the stages before `split` would, with no photos behind them."""

import hashlib
from itertools import count

import pyarrow.parquet as pq

from manifests.schemas import DATASET
from pipeline.stages.split import split_crops


class Ledger:
    def __init__(self, workspace):
        self.ws = workspace
        self.sql = workspace.catalog.execute
        self._numbers = count()

    def insert(self, table, **row):
        self.sql(
            f"INSERT OR REPLACE INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()]
        )

    def name(self, given_name, species=None):
        species = species or given_name
        if not self.ws.catalog.value("SELECT 1 FROM taxa WHERE species = ?", [species]):
            label = self.ws.catalog.value("SELECT count(*) FROM taxa")
            self.insert("taxa", species=species, label=label, resolved_by="test", resolved_at="2020-01-01")
        self.insert("names", given_name=given_name, species=species)

    def record(self, photo, species, **facts):
        if not self.ws.catalog.value("SELECT 1 FROM names WHERE given_name = ?", [species]):
            self.name(species)
        record = f"record {next(self._numbers)}"
        facts = {"source": "folder", "source_ref": record, "status": "stored"} | facts
        self.insert("records", record_id=record, photo_id=photo, given_name=species, **facts)
        return record

    def photo(self, species, *, crops=1, doubt=None, copy_of=None, dropped=None, **facts):
        """A kept photo; a duplicate if it is a `copy_of` another; a rejected one if `dropped` gives a reason."""
        photo = hashlib.sha256(str(next(self._numbers)).encode()).hexdigest()
        self.insert("photos", photo_id=photo, path=f"photos/{photo}.jpg", width=100, height=100, bytes=1)
        record = self.record(photo, species, **facts)
        copies = self._copies(copy_of) if copy_of else photo[:16]
        status = "rejected" if dropped else "duplicate" if copy_of else "kept"
        reason = dropped or ("copy" if copy_of else None)
        self.insert("verdicts", record_id=record, duplicate_group=copies, status=status, reason=reason)
        if status == "kept":
            self.insert("pictures", photo_id=photo, record_id=record, duplicate_group=copies, conflict=0)
            self.crop(photo, crops, doubt)
        return photo

    def photos(self, species, number, **facts):
        return [self.photo(species, **facts) for _ in range(number)]

    def crop(self, photo, crops=1, doubt=None):
        """As a new detector would: the photo's sample ids all change."""
        self.sql("DELETE FROM crops WHERE photo_id = ?", [photo])
        for _ in range(crops):
            sample = f"{photo[:8]}-{next(self._numbers)}"
            facts = {
                "x0": 0,
                "y0": 0,
                "x1": 50,
                "y1": 50,
                "margin": 0,
                "detector": "test",
                "search": "",
                "doubt": doubt,
            }
            self.insert("crops", sample_id=sample, photo_id=photo, path=f"crops/{sample}.jpg", **facts)

    def better_copy(self, photo, species, **facts):
        better = self.photo(species, **facts)
        copies = self._copies(photo)
        self.sql("UPDATE verdicts SET status = 'duplicate', reason = 'copy' WHERE duplicate_group = ?", [copies])
        self.sql("DELETE FROM pictures WHERE duplicate_group = ?", [copies])
        for table in "verdicts", "pictures":
            self.sql(f"UPDATE {table} SET duplicate_group = ? WHERE duplicate_group = ?", [copies, better[:16]])
        return better

    def link(self, one, other):
        self.insert("links", photo_a=one, photo_b=other, kind="burst")

    def decide(self, photo, action, **facts):
        for (sample,) in self.sql("SELECT sample_id FROM crops WHERE photo_id = ?", [photo]).fetchall():
            box = {"x0": 0, "y0": 0, "x1": 50, "y1": 50}
            who = {"decided_at": "2020-01-01", "decided_by": "tester"}
            self.insert("decisions", sample_id=sample, photo_id=photo, action=action, **box, **who, **facts)

    def split(self, **options):
        return split_crops(self.ws, **options)

    def rows(self):
        return pq.read_table(self.ws.manifest_path(DATASET)).to_pylist()

    def splits(self):
        """By photo."""
        return {row["photo_id"]: row["split"] for row in self.rows()}

    def one_in(self, split):
        return min(photo for photo, held in self.splits().items() if held == split)

    def _copies(self, photo):
        query = "SELECT duplicate_group FROM verdicts JOIN records USING (record_id) WHERE photo_id = ?"
        return self.ws.catalog.value(query, [photo])
