"""Spares the wide search most of its work when a scope has only gained a few photos."""

import numpy as np

from pipeline.matching.codes import LENGTH, evened, unit
from pipeline.matching.geometry import Array
from pipeline.matching.proposals import batches
from pipeline.matching.windows import CROPS, probes_of
from pipeline.threads import ahead

MOST_NEW = 8  # views; with more, the inverted file is the quicker
VIEWS_PER_BATCH = 96
ROUNDING = 0.002


def within_reach(pixels: Array, new: Array, least_cosine: float) -> Array:
    """Which views may take part in a hit. An old one may only if it has that cosine with a new one, somehow."""
    reached = np.ones(len(new), bool)
    if 0 < new.sum() <= MOST_NEW and len(old := np.flatnonzero(~new)):
        probes = unit(probes_of(evened(pixels[new]))).reshape(-1, LENGTH)
        windows = unit(CROPS.codes(evened(pixels[new]))).reshape(-1, LENGTH)

        def closest(views: Array) -> Array:
            even = evened(pixels[views])
            as_guests = (unit(probes_of(even)).reshape(-1, LENGTH) @ windows.T).reshape(len(views), -1).max(1)
            either: Array = np.maximum(as_guests, CROPS.best_cosines(even, probes))
            return either

        reached[old] = np.concatenate(list(ahead(closest, batches(old, VIEWS_PER_BATCH)))) > least_cosine - ROUNDING
    return reached
