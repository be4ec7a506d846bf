"""Runs a search over a set of photos, and confirms what it proposes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from pipeline.matching.codes import COMPACT
from pipeline.matching.compact_search import compact_search
from pipeline.matching.comparison import Guess, Match, Photo, compare
from pipeline.matching.geometry import Array
from pipeline.matching.proposals import Proposal, Shelf
from pipeline.matching.wide_search import wide_search
from pipeline.threads import ahead

PAIRS_PER_TASK = 8
Wanted = Callable[[str, str], bool]  # whether to compare two photos; gets the lesser key first


class Matcher:
    """Photos are named by keys, which come sorted, each with its compact codes and whether it is new."""

    def __init__(self, rows: Sequence[tuple[str, bytes, bool]], fetch: Callable[[str], Photo]) -> None:
        self._keys, self._fetch = [row[0] for row in rows], fetch
        codes = np.frombuffer(b"".join(row[1] for row in rows), np.uint8).reshape(-1, len(COMPACT.boxes), 8)
        views = np.array([len(row[1]) for row in rows], int) // (len(COMPACT.boxes) * 8)
        self._first_view = views.cumsum() - views
        self._shelf = Shelf(
            np.repeat(np.arange(len(rows)), views), np.repeat([bool(row[2]) for row in rows], views), codes
        )

    def compact(self, wanted: Wanted) -> Iterator[Match]:
        return self._confirm(compact_search(self._shelf), wanted)

    def wide(self, wanted: Wanted) -> Iterator[Match]:
        pixels: Array = np.concatenate([self._fetch(key).views["pixels"] for key in self._keys])
        return self._confirm(wide_search(self._shelf, pixels), wanted)

    def _confirm(self, proposals: Iterable[Proposal], wanted: Wanted) -> Iterator[Match]:
        by_pair = defaultdict(list)
        for proposal in proposals:
            a, b = sorted(self._keys[self._shelf.owner[view]] for view in (proposal.host, proposal.guest))
            by_pair[a, b].append(proposal)
        pairs = [pair for pair in by_pair if wanted(*pair)]
        tasks = (
            [self._guesses(pair, by_pair.pop(pair)) for pair in pairs[start : start + PAIRS_PER_TASK]]
            for start in range(0, len(pairs), PAIRS_PER_TASK)
        )
        return chain.from_iterable(ahead(lambda task: list(map(compare, task)), tasks))

    def _guesses(self, pair: tuple[str, str], proposals: list[Proposal]) -> list[Guess]:
        photos = {key: self._fetch(key) for key in pair}

        def locate(view: int) -> tuple[Photo, int]:
            owner = self._shelf.owner[view]
            return photos[self._keys[owner]], view - self._first_view[owner]

        proposals.sort(key=lambda one: (-one.score, one.host, one.guest))
        return [Guess(*locate(one.host), *locate(one.guest), one.guest_to_host) for one in proposals]
