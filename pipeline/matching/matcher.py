"""Runs a search over a set of photos, and confirms what it proposes."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, pairwise

import numpy as np

from pipeline.cluster.workers import LOCAL, Workers
from pipeline.matching.codes import COMPACT, Windows
from pipeline.matching.compact_search import compact_search
from pipeline.matching.comparison import Guess, Match, Photo, compare
from pipeline.matching.geometry import POSES, Array, inverse, onto
from pipeline.matching.proposals import Shelf
from pipeline.matching.wide_search import Effort, effort_for, wide_search
from pipeline.matching.windows import CROPS

PAIRS_PER_TASK = 8
Wanted = Callable[[str, str], bool]  # whether to compare two photos; gets the lesser key first


class Matcher:
    """Each row is a photo's key, its compact codes, and whether it is new. Rows come sorted by key."""

    def __init__(self, rows: Sequence[tuple[str, bytes, bool]], fetch: Callable[[str], Photo]) -> None:
        self._keys, self._fetch = [row[0] for row in rows], lru_cache(4096)(fetch)
        codes = np.frombuffer(b"".join(row[1] for row in rows), np.uint8).reshape(-1, len(COMPACT.boxes), 8)
        views = np.array([len(row[1]) for row in rows], int) // (len(COMPACT.boxes) * 8)
        self._first_view = views.cumsum() - views
        new = np.array([row[2] for row in rows], bool)
        self._shelf = Shelf(np.arange(len(rows)).repeat(views), new.repeat(views), codes)

    def compact(self, wanted: Wanted, workers: Workers = LOCAL) -> Iterator[Match]:
        return self._confirm(compact_search(self._shelf), COMPACT, wanted, workers)

    def wide(self, wanted: Wanted, effort: Effort | None = None) -> Iterator[Match]:
        pixels = np.concatenate([self._fetch(key).views["pixels"] for key in self._keys])
        return self._confirm(
            wide_search(self._shelf, pixels, effort or effort_for(len(self._keys))), CROPS, wanted, LOCAL
        )

    def _confirm(self, hits: Array, windows: Windows, wanted: Wanted, workers: Workers) -> Iterator[Match]:
        pairs = self._guesses_by_pair(hits, windows, wanted)
        tasks = iter(lambda: list(islice(pairs, PAIRS_PER_TASK)), [])
        return chain.from_iterable(workers.map(lambda task: list(map(compare, task)), tasks, per_task=4))

    def _guesses_by_pair(self, hits: Array, windows: Windows, wanted: Wanted) -> Iterator[list[Guess]]:
        first, second = np.sort(self._shelf.owner[np.stack([hits["host"], hits["guest"]])], axis=0)
        pair = first * len(self._keys) + second
        order = np.lexsort((hits["pose"], hits["guest"], hits["host"], -hits["score"], pair))
        for start, end in pairwise(np.flatnonzero(np.diff(pair[order], prepend=-1, append=-1))):
            rows = order[start:end]
            if wanted(self._keys[first[rows[0]]], self._keys[second[rows[0]]]):
                yield [
                    Guess(*self._locate(host), *self._locate(guest), onto(windows.boxes[window]) @ inverse(POSES[pose]))
                    for host, guest, window, pose, _ in hits[rows].tolist()
                ]

    def _locate(self, view: int) -> tuple[Photo, int]:
        owner = self._shelf.owner[view]
        return self._fetch(self._keys[owner]), view - self._first_view[owner]
