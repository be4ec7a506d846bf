"""A run's own copy of the dataset."""

import hashlib
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.training.sampling import Rows
from taxonomy.errors import UserError

COLUMNS = ["sample_id", "path", "species", "label", "split"]
HIGHER_RANKS = ["family", "subfamily", "genus"]


class Snapshot:
    def __init__(self, path: Path) -> None:
        self.contents = path.read_bytes()
        self.columns: dict[str, list[str]] = self.table(COLUMNS).to_pydict()
        # Only what the model sees counts, so a corrected credit does not call for a new run.
        self.hash = hashlib.sha256(json.dumps(self.columns).encode()).hexdigest()
        labels = dict(zip(self.columns["species"], self.columns["label"], strict=True))
        self.species = sorted(labels, key=labels.__getitem__)
        self.labels = [labels[species] for species in self.species]
        counts = Counter(self.columns["species"])
        self.counts = [counts[species] for species in self.species]

    def table(self, columns: list[str]) -> pa.Table:
        return pq.ParquetFile(pa.BufferReader(self.contents)).read(columns)

    def column(self, name: str, split: str) -> list[str]:
        return [value for value, its in zip(self.columns[name], self.columns["split"], strict=True) if its == split]

    def classes(self, split: str) -> Rows:
        """Positions in `species`."""
        positions = {species: index for index, species in enumerate(self.species)}
        return np.array([positions[species] for species in self.column("species", split)], np.int64)

    def ancestors(self) -> list[list[int]]:
        """For each higher rank, a number for each species' group. An unknown rank is one group in its parent."""
        rows = self.table(["species", *HIGHER_RANKS]).group_by(["species", *HIGHER_RANKS]).aggregate([]).to_pylist()
        lineages = {row["species"]: tuple(row[rank] for rank in HIGHER_RANKS) for row in rows}
        ranks = []
        for depth in range(1, len(HIGHER_RANKS) + 1):
            numbers: dict[tuple[str | None, ...], int] = {}
            ranks.append([numbers.setdefault(lineages[species][:depth], len(numbers)) for species in self.species])
        return ranks

    def require_two_species(self) -> None:
        if len(trained := set(self.column("species", "train"))) < 2:
            raise UserError(
                f"A classifier needs crops of at least two species, and the training split has {len(trained)}. "
                "Add another with `pipeline ingest`, or accept pending crops with `pipeline review`."
            )
