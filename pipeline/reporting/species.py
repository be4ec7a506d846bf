"""One row per species, and what follows from those rows: the tail, the tree and the wants."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from manifests.catalog import Catalog
from manifests.shots import FEW_BELOW, shot_group
from manifests.splitting.model import SPLITS
from pipeline.reporting.result import Want

LINEAGE = ("order", "suborder", "infraorder", "family", "subfamily", "genus", "species")
TREE = ("order", "family", "subfamily", "genus")

# A species that was asked for and never found has a row too.
_SPECIES = """
    SELECT "order", suborder, infraorder, family, subfamily, genus, species,
           usable, pending, specimens, train, val, test, animals
    FROM taxa
    LEFT JOIN (SELECT species, sum(usable) AS usable, sum(status = 'pending') AS pending,
                      sum(usable AND setting = 'specimen') AS specimens
               FROM items GROUP BY species) USING (species)
    LEFT JOIN (SELECT species, sum(split = 'train') AS train, sum(split = 'val') AS val, sum(split = 'test') AS test,
                      count(DISTINCT group_id) AS animals
               FROM samples GROUP BY species) USING (species)
    WHERE species IN (SELECT species FROM names)"""


def species_table(catalog: Catalog) -> pd.DataFrame:
    """In taxonomic order, unknown ranks last. Needs a census."""
    counts = ["usable", "pending", "specimens", *SPLITS, "groups"]
    table = pd.DataFrame(map(tuple, catalog.execute(_SPECIES)), columns=[*LINEAGE, *counts])
    table[counts] = table[counts].astype(float).fillna(0).astype(int)
    table["shots"] = table.usable.map(shot_group)
    return table.sort_values(list(LINEAGE), ignore_index=True)


def tails(species: pd.DataFrame) -> "dict[str, pd.Series[int]]":
    """For each rank that divides the dataset, the counts of its taxa, largest first."""
    present = species[species.usable > 0]
    ranks = {rank: present.groupby(rank).usable.sum().sort_values(ascending=False, kind="stable") for rank in LINEAGE}
    return {rank: counts for rank, counts in ranks.items() if len(counts) > (rank != "species")}


@dataclass(frozen=True)
class Branch:
    name: str
    rank: str
    count: int
    species: int
    children: list["Branch"]
    leaves: list[tuple[str, int]]  # species, under the lowest rank


def tree(species: pd.DataFrame) -> list[Branch]:
    def grow(rows: list[Any], ranks: tuple[str, ...]) -> list[Branch]:
        rank, lower = ranks[0], ranks[1:]
        members: dict[str, list[Any]] = {}
        for row in rows:
            members.setdefault("" if pd.isna(row[rank]) else row[rank], []).append(row)
        if lower and list(members) == [""]:  # a rank that nobody here has adds only a click
            return grow(rows, lower)
        return [
            Branch(
                name or f"Unknown {rank}",
                rank,
                sum(row["usable"] for row in its),
                len(its),
                grow(its, lower) if lower else [],
                [] if lower else [(row["species"], row["usable"]) for row in its],
            )
            for name, its in members.items()
        ]

    return grow(species.to_dict("records"), TREE)


def wants(species: pd.DataFrame) -> list[Want]:
    """The species that need more photos, the poorest first."""
    filled = [split for split in SPLITS if species[split].any()]
    some_in_the_field = species.specimens.sum() < species.usable.sum()
    found = []
    for row in species.sort_values(["usable", "species"]).to_dict("records"):
        has, absent = row["usable"], [split for split in filled if not row[split]]
        reasons = {
            "no usable photo": has == 0,
            f"under {FEW_BELOW}": 0 < has < FEW_BELOW,
            f"not in {' or '.join(absent)}": has and absent,
            f"only {row['groups']} independent": has >= FEW_BELOW and 0 < row["groups"] < FEW_BELOW / 2,
            "only specimens": some_in_the_field and 0 < has == row["specimens"],
        }
        if true := [reason for reason, holds in reasons.items() if holds]:
            found.append(Want(row["species"], has, max(0, FEW_BELOW - has), row["pending"], true))
    return found
