"""Finds near 64-bit codes among those that are filed under the same key."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from pipeline.matching.geometry import Array

CODES_PER_PIECE = 1 << 17  # compared at a time, within the CPU's cache
BLOCK = 32  # long lists are fetched in blocks, which is several times as quick as code by code


class CodeIndex:
    """One sorted array. Faiss's hash tables are several times slower, and choose their own keys."""

    def __init__(self, keys: Array, codes: Array, key_count: int) -> None:
        """`keys` is (codes, keys of each)."""
        order = np.argsort(keys, axis=None, kind="stable" if keys.itemsize <= 2 else None)  # a radix sort, if it can
        self._numbers = (order // keys.shape[1]).astype(np.int32)
        self._codes = np.zeros(-(-keys.size // BLOCK) * BLOCK, np.uint64)
        self._codes[: keys.size] = codes.take(self._numbers)
        self._starts = np.zeros(key_count + 1, np.int32)
        np.cumsum(np.bincount(keys.ravel(), minlength=key_count), out=self._starts[1:])

    def near(self, codes: Array, first: Array, last: Array, furthest: int) -> Iterator[tuple[Array, Array, Array]]:
        """Pieces of (asker, entry, bits that differ). Each code asks under the keys from its first to its last."""
        starts, ends = self._starts.take(first), self._starts.take(last + 1)
        askers = np.flatnonzero(starts < ends)
        starts, ends = starts[askers], ends[askers]
        width = BLOCK if (ends - starts).sum() > BLOCK // 2 * len(askers) else 1
        first_blocks = starts // width
        counts = (ends - 1) // width + 1 - first_blocks
        before = counts.cumsum() - counts
        cuts = np.flatnonzero(np.diff(before // (CODES_PER_PIECE // width), prepend=-1, append=-1))
        for start, end in pairwise(cuts):
            rows = np.arange(start, end).repeat(counts[start:end])
            blocks = (first_blocks[start:end] - before[start:end] + before[start]).repeat(counts[start:end])
            blocks += np.arange(len(blocks))
            differences = self._codes.reshape(-1, width).take(blocks, axis=0)
            differences ^= codes.take(askers[start:end]).repeat(counts[start:end])[:, None]
            distances = np.bitwise_count(differences).ravel()
            close = np.flatnonzero(distances <= furthest)
            row, place = rows[close // width], blocks[close // width] * width + close % width
            asked = (starts[row] <= place) & (place < ends[row])  # a block also holds the ends of other lists
            yield askers[row[asked]], self._numbers[place[asked]], distances[close[asked]]


def as_numbers(codes: Array) -> Array:
    """Bytes (..., 8) to one flat array of codes."""
    return np.ascontiguousarray(codes).view("<u8").ravel()
