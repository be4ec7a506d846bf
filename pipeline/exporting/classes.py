"""The class numbers that all splits and formats share."""

import re
import unicodedata
from collections import Counter
from typing import Any, NamedTuple

from taxonomy.lineage import RANKS, Lineage

MAX_NAME_BYTES = 200
_NOT_IN_FILE_NAMES = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I)


class Class(NamedTuple):
    number: int
    species: str
    folder: str
    lineage: Lineage


def list_classes(dataset: Any) -> dict[str, Class]:
    """By species, from an open Parquet file. Numbered in the order of their folders, as ImageFolder does."""
    lineages: dict[str, Lineage] = {}
    for batch in dataset.iter_batches(columns=["species", *RANKS]):
        firsts = _first_of_each(batch)
        lineages |= {row["species"]: Lineage.from_ranks(row) for row in firsts}
    taken = Counter[str]()
    folders = {_folder_name(species, taken): species for species in sorted(lineages)}
    return {
        species: Class(number, species, folder, lineages[species])
        for number, (folder, species) in enumerate(sorted(folders.items()))
    }


def _first_of_each(batch: Any) -> Any:
    import pyarrow.compute as pc

    return batch.take(pc.index_in(batch["species"].unique(), batch["species"])).to_pylist()


def _folder_name(species: str, taken: Counter[str]) -> str:
    """A Latin name stays as it is. A benchmark's own label may hold anything, and differ from another only in case."""
    name = _NOT_IN_FILE_NAMES.sub("_", species.encode()[:MAX_NAME_BYTES].decode(errors="ignore"))
    key = unicodedata.normalize("NFC", name).casefold()
    taken[key] += 1
    return name if taken[key] == 1 else _folder_name(f"{taken[key]} {name}", taken)
