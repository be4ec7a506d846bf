"""A run's own copy of the dataset."""

import hashlib
import json
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from taxonomy.errors import UserError

COLUMNS = ["sample_id", "path", "species", "label", "split"]


class Snapshot:
    def __init__(self, path: Path) -> None:
        self.contents = path.read_bytes()
        table = pq.ParquetFile(pa.BufferReader(self.contents)).read(COLUMNS)
        self.columns: dict[str, list[str]] = table.to_pydict()
        # Only what the model sees counts, so a corrected credit does not call for a new run.
        self.hash = hashlib.sha256(json.dumps(self.columns).encode()).hexdigest()
        labels = dict(zip(self.columns["species"], self.columns["label"], strict=True))
        self.species = sorted(labels, key=labels.__getitem__)
        self.labels = [labels[species] for species in self.species]
        self.counts = Counter(self.columns["species"])

    def column(self, name: str, split: str) -> list[str]:
        return [value for value, its in zip(self.columns[name], self.columns["split"], strict=True) if its == split]

    def require_two_species(self) -> None:
        if len(trained := set(self.column("species", "train"))) < 2:
            raise UserError(
                f"A classifier needs crops of at least two species, and the training split has {len(trained)}. "
                "Add another with `pipeline ingest`, or accept pending crops with `pipeline review`."
            )
