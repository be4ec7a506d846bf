"""Picks the crops that are probably another species, and each species' typical ones."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pipeline.reviewing.likeness import judge

SUSPECT_ABOVE = 0.005
# Where species are hard to tell apart the model is often wrong, so only its worst doubts get a person's time: fewer
# if the queue is long already, since the whole of it should stay within a tenth of the crops.
LARGEST_SHARE, SMALLEST_LIMIT = 0.08, 0.065
BLATANT_ABOVE = 0.15  # queued whatever the limit, which must not hide a badly labelled collection
TYPICAL_PER_SPECIES = 4


def find_suspects(
    vectors: NDArray[np.float16], species: Sequence[str], pending: int = 0
) -> tuple[dict[int, tuple[str, float]], list[int]]:
    """The suggested species and the suspicion, by the index of each suspect; and the indices of typical crops."""
    names, labels = np.unique(species, return_inverse=True)
    likeness = judge(vectors, labels)
    share = max(LARGEST_SHARE - pending / len(species), SMALLEST_LIMIT)
    limit = float(np.quantile(likeness.suspicion, 1 - share, method="lower"))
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
