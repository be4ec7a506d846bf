"""From the probabilities of species to those of every rank, and to the deepest taxon that is sure."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.predicting.answers import NAMED_RANKS, Taxon
from taxonomy.lineage import Lineage

CANDIDATES = 5
DIGITS = 6


class Naming(NamedTuple):
    name: str | None
    rank: str | None
    probability: float | None
    lineage: dict[str, Taxon]
    candidates: list[Taxon]


class Ranks:
    def __init__(self, lineages: Mapping[str, Lineage]) -> None:
        """`lineages` is in the order of the classifier's classes."""
        self._taxa = [lineage._asdict() | {"species": species} for species, lineage in lineages.items()]
        self._fill_gaps()
        # For each rank, each species' taxon as a number. All that lack the rank share 0, which is no taxon.
        self._codes = {
            rank: np.unique(["", *(taxa[rank] or "" for taxa in self._taxa)], return_inverse=True)[1][1:]
            for rank in NAMED_RANKS
        }

    def name(self, probabilities: NDArray[np.float64], sure: float) -> Naming:
        """`sure` is over one half, so that at most one taxon of a rank reaches it."""
        shares = {  # for each species, the probability of its taxon
            rank: np.where(codes, np.bincount(codes, probabilities)[codes], 0).round(DIGITS).clip(max=1)
            for rank, codes in self._codes.items()
        }
        deepest = next((rank for rank in reversed(NAMED_RANKS) if shares[rank].max() >= sure), None)
        best = int((probabilities * (shares[deepest] >= sure if deepest else 1)).argmax())

        def taxon(rank: str, species: int) -> Taxon:
            name = self._taxa[species][rank]
            return Taxon(name, float(shares[rank][species]) if name else None)

        lineage = {rank: taxon(rank, best) for rank in NAMED_RANKS}
        answer = lineage[deepest] if deepest else Taxon(None, None)
        candidates = [taxon("species", int(index)) for index in np.argsort(-probabilities, kind="stable")[:CANDIDATES]]
        return Naming(answer.name, deepest, answer.probability, lineage, candidates)

    def _fill_gaps(self) -> None:
        """A species that lacks a rank takes it from its kin, or a genus could be likelier than its own subfamily."""
        for rank, below in ("subfamily", "genus"), ("family", "genus"), ("order", "family"):
            known = defaultdict(set)
            for taxa in self._taxa:
                if taxa[rank] and taxa[below]:
                    known[taxa[below]].add(taxa[rank])
            for taxa in self._taxa:
                if not taxa[rank] and len(known[taxa[below]]) == 1:
                    (taxa[rank],) = known[taxa[below]]
