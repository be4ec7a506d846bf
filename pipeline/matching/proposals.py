"""What the searches hand to geometry: a guess that one view, the guest, is a window of another, the host."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from pipeline.matching.code_index import as_numbers
from pipeline.matching.geometry import POSES, Array

HOSTS_PER_GUEST = 8  # bounds the work where thousands of pictures look alike
HOSTS_PER_CROWD = 3  # of views with the very same code, this many stand for all
HITS_AT_A_TIME = 500_000  # bounds the memory there

_MIRRORED = np.linalg.det(POSES) < 0

# `window` indexes the search's own table, and `pose` geometry.POSES.
HIT = np.dtype([("host", "i4"), ("guest", "i4"), ("window", "i2"), ("pose", "i2"), ("score", "f4")])


@dataclass(frozen=True)
class Shelf:
    """The views to search, one row each, in the order of their photos' ids."""

    owner: Array  # the number of the view's photo
    new: Array  # pairs of two old views have been searched before
    codes: Array  # compact codes (views, windows, 8)

    def hosts(self) -> Array:
        """Which views may be hosts."""
        whole = as_numbers(self.codes[:, 0])
        order = np.argsort(whole, kind="stable")
        may = np.empty(len(whole), bool)
        may[order] = _places(whole[order]) < HOSTS_PER_CROWD
        return may


def hits_of(host: Array, guest: Array, window: Array, pose: Array, score: Array) -> Array:
    hits = np.empty(len(host), HIT)
    hits["host"], hits["guest"], hits["window"], hits["pose"], hits["score"] = host, guest, window, pose, score
    return hits


def best_hits(parts: Iterable[Array], shelf: Shelf) -> Array:
    """Each guest's best few hosts, and for each of those the best window and pose."""
    held, room = [np.empty(0, HIT)], HITS_AT_A_TIME
    for hits in parts:
        held.append(hits[shelf.owner[hits["host"]] != shelf.owner[hits["guest"]]])
        if (room := room - len(held[-1])) < 0:
            held = [_best(np.concatenate(held))]
            room = max(HITS_AT_A_TIME, len(held[0]))
    return _best(np.concatenate(held))


def _best(hits: Array) -> Array:
    """Mirrored poses compete apart, since a symmetric animal can look most like its own copy the wrong way round."""
    pair = (hits["guest"].astype(np.int64) << 32 | hits["host"]) << 1 | _MIRRORED[hits["pose"]]
    order = np.lexsort((hits["pose"], hits["window"], -hits["score"], pair))
    hits = hits[order[_places(pair[order]) == 0]]
    hits = hits[np.lexsort((-hits["score"], hits["guest"]))]
    best: Array = hits[_places(hits["guest"]) < HOSTS_PER_GUEST]
    return best


def batches(rows: Array, size: int) -> Iterator[Array]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _places(ordered: Array) -> Array:
    """How many equal values come before each."""
    places: Array = np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
    return places
