"""Picks the crops that are probably another species, and each species' typical ones."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pipeline.reviewing.likeness import judge

SUSPECT_ABOVE = 0.005
# Where species are hard to tell apart the model is often wrong, so only its worst doubts get a person's time...
LARGEST_SHARE = 0.08
BLATANT_ABOVE = 0.15  # ...but a badly labelled collection is not hidden by that limit.
TYPICAL_PER_SPECIES = 4


def find_suspects(
    vectors: NDArray[np.float16], species: Sequence[str]
) -> tuple[dict[int, tuple[str, float]], list[int]]:
    """The suggested species and the suspicion, by the index of each suspect; and the indices of typical crops."""
    names, labels = np.unique(species, return_inverse=True)
    likeness = judge(vectors, labels)
    limit = float(np.quantile(likeness.suspicion, 1 - LARGEST_SHARE, method="lower"))
    suspect = likeness.suspicion > min(max(limit, SUSPECT_ABOVE), BLATANT_ABOVE)
    suspects = {
        index: (str(names[likeness.rival[index]]), round(float(likeness.suspicion[index]), 3))
        for index in np.flatnonzero(suspect).tolist()
    }
    typical, taken = [], Counter[str]()
    for index in np.argsort(likeness.distance, kind="stable").tolist():
        if index not in suspects and taken[species[index]] < TYPICAL_PER_SPECIES:
            taken[species[index]] += 1
            typical.append(index)
    return suspects, typical
