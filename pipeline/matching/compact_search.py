"""The search of the whole collection, on 8-byte codes. It finds whole pictures and centre crops, in any turn."""

from collections.abc import Iterator

import numpy as np

from pipeline.matching.codes import COMPACT, KEY_BITS, turned_compact
from pipeline.matching.geometry import TURNS, Array
from pipeline.matching.proposals import HOSTS_PER_GUEST, Shelf, batches, best_hits, hits_of

FURTHEST = 10  # bits
VIEWS_PER_BATCH = 4096
_UNDONE = np.array([np.abs(TURNS @ turn - np.eye(3)).sum((1, 2)).argmin() for turn in TURNS])


def compact_search(shelf: Shelf) -> Array:
    """Hits, whose windows are those of COMPACT."""
    may_host, windows = shelf.hosts(), len(COMPACT.boxes)
    hosts, old = np.flatnonzero(may_host), np.flatnonzero(~shelf.new)
    parts = []
    for guest, _, turn, entry, score in _near(shelf.codes[hosts], shelf.codes[:, :1], np.flatnonzero(shelf.new)):
        parts.append(hits_of(hosts[entry // windows], guest, entry % windows, turn, score))
    if len(old):  # the new views may also be hosts to old ones; it is still the new that do the asking
        for host, window, turn, entry, score in _near(shelf.codes[old, 0], shelf.codes, hosts[shelf.new[hosts]]):
            parts.append(hits_of(host, old[entry], window, _UNDONE[turn], score))
    return best_hits(parts, shelf)


def _near(entries: Array, codes: Array, askers: Array) -> Iterator[tuple[Array, ...]]:
    """Batches of (asker, its window, its turn, entry, score).

    Multi-index hashing: codes meet if one of their three keys differs in at most one bit. Nothing is trained, so
    whether two codes meet does not depend on the others.
    """
    import faiss

    index = faiss.IndexBinaryMultiHash(64, 3, KEY_BITS)
    index.nflip = 1
    index.add(entries.reshape(-1, 8))
    for batch in batches(askers, VIEWS_PER_BATCH):
        queries = turned_compact(codes[batch])
        distances, found = index.search(queries.reshape(-1, 8), HOSTS_PER_GUEST + 1)
        query, place = np.nonzero((found >= 0) & (distances <= FURTHEST))
        asker, window, turn = np.unravel_index(query, queries.shape[:-1])
        yield batch[asker], window, turn, found[query, place], -distances[query, place]
