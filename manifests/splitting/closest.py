"""Brings one species as close to the ratio as its groups allow."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, product, zip_longest
from math import gcd

from manifests.splitting.model import TEST, TRAIN, VAL, Group, Ratio, distance, open_splits, shifted

# Three-way partition is NP-hard. This many steps try every placement of ten groups; with more groups than that,
# the search nearly always meets the lower bound long before.
SEARCH_STEPS = 60_000

Counts = tuple[int, ...]
Moves = tuple[Group, int, "Moves"] | None  # a linked list of (group, its new split)


def bring_closest(groups: Sequence[Group], counts: Sequence[int], ratio: Ratio) -> None:
    """Moves these free groups of one species, whose `counts` also include the samples that cannot move.

    A subset-sum search over the counts that moves can reach. It starts from where the groups are and stops at the
    first counts that cannot be bettered, so few groups move. Earlier groups are tried first.
    """
    bound = _lower_bound(groups, counts, ratio)
    best = tuple(counts)
    best_cost = _cost(best, ratio)
    if best_cost <= bound:
        return
    reached: dict[Counts, Moves] = {best: None}
    steps = 0
    for group in _varied_first(groups):
        destinations = [split for split in open_splits(ratio) if split != group.split]
        for (before, earlier), destination in product(list(reached.items()), destinations):
            after = tuple(shifted(before, group.size, group.split, destination))
            steps += 1
            if after not in reached:
                reached[after] = (group, destination, earlier)
                if (cost := _cost(after, ratio)) < best_cost:
                    best, best_cost = after, cost
        if best_cost <= bound or steps > SEARCH_STEPS:
            break
    moves = reached[best]
    while moves:
        group, group.split, moves = moves


def _cost(counts: Sequence[int], ratio: Ratio) -> tuple[bool, float]:
    return counts[TRAIN] == 0, distance(counts, ratio)


def _lower_bound(groups: Sequence[Group], counts: Sequence[int], ratio: Ratio) -> tuple[bool, float]:
    """The best cost if the groups could be cut into pieces the size of their common divisor."""
    piece = gcd(*(group.size for group in groups))
    best = list(counts)
    for group in groups:
        best[group.split] -= group.size
    fixed = list(best)
    for group in groups:
        best[group.split] += group.size
    # The cost is convex, so moving single pieces for as long as that helps ends at the minimum.
    while True:
        nearby = [
            shifted(best, piece, source, destination)
            for source, destination in product((TRAIN, VAL, TEST), open_splits(ratio))
            if best[source] > fixed[source]
        ]
        closest = min(nearby, key=lambda counts: _cost(counts, ratio))
        if _cost(closest, ratio) >= _cost(best, ratio):
            return _cost(best, ratio)
        best = closest


def _varied_first(groups: Sequence[Group]) -> list[Group]:
    """One of each size and split, then a second of each, and so on: unlike groups reach the most counts."""
    alike = defaultdict(list)
    for group in groups:
        alike[group.size, group.split].append(group)
    return [group for group in chain.from_iterable(zip_longest(*alike.values())) if group]
