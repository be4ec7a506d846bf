"""The ranks above a species."""

import json
from collections.abc import Mapping
from typing import NamedTuple
from unicodedata import normalize

# What people and programs type into a cell that they cannot fill.
PLACEHOLDERS = frozenset(
    {"", "-", "--", "?", "na", "n/a", "#n/a", "n.a.", "nan", "none", "null", "notavail", "unknown", "incertae sedis"}
)


class Lineage(NamedTuple):
    """Any rank may be unknown."""

    order: str | None = None
    suborder: str | None = None
    infraorder: str | None = None
    family: str | None = None
    subfamily: str | None = None
    genus: str | None = None

    @classmethod
    def from_ranks(cls, ranks: Mapping[str, str | None]) -> "Lineage":
        """Takes the ranks that a dataset has columns for, and leaves the others."""
        return cls(*map(ranks.get, cls._fields))

    @classmethod
    def from_user(cls, ranks: Mapping[str, str | None]) -> "Lineage":
        """The same from cells or folder names: '03_NYMPHALIDAE Rafinesque, 1815' is Nymphalidae."""
        return cls(*(_taxon(ranks.get(rank) or "") for rank in cls._fields))

    @classmethod
    def from_json(cls, text: str | None) -> "Lineage":
        return cls.from_ranks(json.loads(text or "{}"))

    def known(self) -> dict[str, str]:
        return {rank: taxon for rank, taxon in zip(self._fields, self, strict=True) if taxon}

    def filled_from(self, weaker: "Lineage") -> "Lineage":
        """Fills the gaps, but not below a rank on which the two disagree: a subfamily belongs to its family."""
        ranks, agree = [], True
        for rank, own, other in zip(self._fields, self, weaker, strict=True):
            ranks.append(own or (other if agree or rank in ("family", "genus") else None))
            if own and other:
                agree = own == other
        return Lineage(*ranks)


RANKS = Lineage._fields


def _taxon(text: str) -> str | None:
    if text.strip().casefold() in PLACEHOLDERS:
        return None
    words = normalize("NFKC", text).replace("_", " ").lstrip("0123456789.-) ").split()
    return words[0].strip(",;.").capitalize() if words else None
