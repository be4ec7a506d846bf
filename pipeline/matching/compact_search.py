"""The search of the whole collection, on 8-byte codes. It finds whole pictures and centre crops, in any turn."""

import math
from collections.abc import Iterator

import numpy as np

from pipeline.matching.code_index import CodeIndex, as_numbers
from pipeline.matching.codes import COMPACT, KEY_BITS, turned_compact
from pipeline.matching.geometry import TURNS, Array
from pipeline.matching.proposals import Shelf, batches, best_hits, hits_of
from pipeline.threads import ahead

# Bits that may differ, up to so many views. Each bit trebles the pairs that meet by chance, as treble the views do.
FURTHEST = {150_000: 10, 450_000: 9, math.inf: 8}
VIEWS_PER_BATCH = 256
_UNDONE = np.array([np.abs(TURNS @ turn - np.eye(3)).sum((1, 2)).argmin() for turn in TURNS])
_FLIPS = np.array([0, *(1 << bit for bit in range(KEY_BITS))])


def compact_search(shelf: Shelf) -> Array:
    """Hits, whose windows are those of COMPACT."""
    return best_hits(_hits(shelf), shelf)


def _hits(shelf: Shelf) -> Iterator[Array]:
    hosts, old, windows = np.flatnonzero(shelf.hosts()), np.flatnonzero(~shelf.new), len(COMPACT.boxes)
    for guest, _, turn, entry, score in _near(shelf.codes[hosts], shelf.codes[:, :1], np.flatnonzero(shelf.new)):
        yield hits_of(hosts[entry // windows], guest, entry % windows, turn, score)
    if len(old):  # the new views may also be hosts to old ones; it is still the new that do the asking
        for host, window, turn, entry, score in _near(shelf.codes[old, 0], shelf.codes, hosts[shelf.new[hosts]]):
            yield hits_of(host, old[entry], window, _UNDONE[turn], score)


def _near(entries: Array, codes: Array, askers: Array) -> Iterator[tuple[Array, ...]]:
    """Pieces of (asker, its window, its turn, entry, score).

    Multi-index hashing: codes meet if one of their three keys differs in at most one bit. Nothing is trained, so
    whether two codes meet does not depend on the others.
    """
    entries = as_numbers(entries)
    furthest = next(bits for views, bits in FURTHEST.items() if len(codes) <= views)
    index = CodeIndex(_keys(entries), entries, 3 << KEY_BITS)

    def ask(batch: Array) -> list[tuple[Array, ...]]:
        queries = turned_compact(codes[batch])
        keys = (_keys(as_numbers(queries))[..., None] ^ _FLIPS).reshape(*queries.shape[:-1], -1)
        pieces: list[tuple[Array, ...]] = []
        for query, entry, distance in index.near(
            as_numbers(queries).repeat(keys.shape[-1]), keys.ravel(), keys.ravel(), furthest
        ):
            asker, window, turn, _ = np.unravel_index(query, keys.shape)
            pieces.append((batch[asker], window, turn, entry, -distance.astype(int)))
        return pieces

    for pieces in ahead(ask, batches(askers, VIEWS_PER_BATCH)):
        yield from pieces


def _keys(codes: Array) -> Array:
    """(codes, 3), each of the three in a range of its own."""
    place = np.arange(3)
    keys: Array = codes.view("<i8")[:, None] >> place * KEY_BITS & (1 << KEY_BITS) - 1 | place << KEY_BITS
    return keys
