"""Picks the crops that are probably another species, and each species' typical ones."""

import numpy as np

from pipeline.reviewing.likeness import Floats, Labels, Likeness

# A mean of few crops can lie far from a true member by chance. This, over their number, is taken off the suspicion.
FEW_CROPS_ALLOWANCE = 0.5
SUSPECT_ABOVE = 0.005
# Where species are hard to tell apart the model is often wrong, so only its worst doubts get a person's time: fewer
# if the queue is long already, since the whole of it should stay within a tenth of the crops.
LARGEST_SHARE, SMALLEST_LIMIT = 0.08, 0.065
BLATANT_ABOVE = 0.15  # queued whatever the limit, which must not hide a badly labelled collection
TYPICAL_PER_SPECIES = 4


def find_suspects(
    likeness: Likeness, labels: Labels, pending: int = 0
) -> tuple[dict[int, tuple[int, float]], list[int]]:
    """The suggested label and the suspicion, by the index of each suspect; and the indices of typical crops."""
    suspicion = _suspicion(likeness)
    share = max(LARGEST_SHARE - pending / len(labels), SMALLEST_LIMIT)
    limit = float(np.quantile(suspicion, 1 - share, method="lower"))
    suspect = suspicion > min(max(limit, SUSPECT_ABOVE), BLATANT_ABOVE)
    suspects = {
        index: (int(likeness.rival[index]), round(float(suspicion[index]), 3))
        for index in np.flatnonzero(suspect).tolist()
    }
    order = np.lexsort((likeness.to_own, labels))
    order = order[~suspect[order]]
    rank_in_species = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return suspects, order[rank_in_species < TYPICAL_PER_SPECIES].tolist()


def _suspicion(likeness: Likeness) -> Floats:
    """How much nearer a crop's rival is than its own species, in units of the usual distance to one's own."""
    judged = likeness.peers > 0
    suspicion = np.full(len(judged), -1, np.float32)
    if judged.any():
        _, to_rival, to_own, peers = (column[judged] for column in likeness)
        suspicion[judged] = (to_own - to_rival) / (np.median(to_own) + 1e-12) - FEW_CROPS_ALLOWANCE / peers
    return suspicion
