"""What GBIF asks for when a derived dataset is registered: the number of occurrences taken from each dataset."""

import re
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

FILE = "gbif_datasets.csv"
KEY_OR_DOI = re.compile(r"[A-Za-z0-9][\w./-]*", re.ASCII)


def write_gbif_counts(folder: Path) -> dict[str, int]:
    """From the export's own table. Photos of one occurrence count once, and so do crops of one photo."""
    seen: dict[str, set[int]] = {}
    with pq.ParquetFile(folder / "dataset.parquet") as file:
        for batch in file.iter_batches(columns=["dataset_key", "observation_id", "photo_id"]):
            batch = batch.filter(batch["dataset_key"].is_valid())
            occurrences = pc.coalesce(batch["observation_id"], batch["photo_id"])
            for key, occurrence in zip(batch["dataset_key"].to_pylist(), occurrences.to_pylist(), strict=True):
                seen.setdefault(key, set()).add(hash(occurrence))
    counts = {key: len(seen[key]) for key in sorted(seen) if KEY_OR_DOI.fullmatch(key)}
    # GBIF's registry splits each line at the comma, so there is no header, no quote and no byte order mark.
    (folder / FILE).write_bytes("".join(f"{key},{count}\n" for key, count in counts.items()).encode())
    return counts
