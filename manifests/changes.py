"""What differs between two versions of dataset.parquet."""

from collections import Counter
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from taxonomy.lineage import RANKS

ASPECTS = {
    "relabelled": ("species",),
    "recropped": ("path", "x0", "y0", "x1", "y1"),
    "recredited": ("license", "attribution"),
    "reclassified": RANKS,
}


@dataclass(frozen=True)
class Changes:
    """Counts of samples. One that is in both versions can have changed in several ways."""

    added: int
    removed: int
    moved: dict[str, int]  # by way, such as 'test to train'
    relabelled: int
    recropped: int
    recredited: int
    reclassified: int  # the same species under other higher ranks
    new_species: list[str]
    lost_species: list[str]


def changes_between(earlier: Path, later: Path) -> Changes:
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    files = pq.ParquetFile(earlier), pq.ParquetFile(later)

    def whole(name: str) -> list[Any]:
        return [file.read([name])[0] for file in files]

    old_ids, new_ids = whole("sample_id")
    places = pc.index_in(new_ids, old_ids)
    kept = places.drop_null()

    def shared(name: str) -> tuple[Any, Any]:
        """The column's old and new values for the samples that both have. One at a time, to spare memory."""
        old, new = whole(name)
        return old.take(kept), new.filter(places.is_valid())

    def differs(name: str) -> Any:
        old, new = shared(name)
        return pc.coalesce(pc.not_equal(old, new), pc.xor(old.is_null(), new.is_null()))

    changed = {aspect: reduce(pc.or_, map(differs, columns)) for aspect, columns in ASPECTS.items()}
    changed["reclassified"] = pc.and_not(changed["reclassified"], changed["relabelled"])
    ways = pc.binary_join_element_wise(*shared("split"), " to ").filter(differs("split"))
    old_species, new_species = (set(column.unique().to_pylist()) for column in whole("species"))
    return Changes(
        added=len(new_ids) - len(kept),
        removed=len(old_ids) - len(kept),
        moved=dict(sorted(Counter(ways.to_pylist()).items())),
        new_species=sorted(new_species - old_species),
        lost_species=sorted(old_species - new_species),
        **{aspect: pc.sum(mask, min_count=0).as_py() for aspect, mask in changed.items()},
    )
