"""Spreads field photos and specimens over the splits, by swaps of equal groups, which change no species' counts."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import permutations, product

from manifests.splitting.model import Group, Ratio, distance, excess, open_splits, shifted, totals

Counts = dict[str, list[int]]  # each setting's samples in train, val and test


def spread_settings(strata: Collection[Mapping[str, Sequence[Group]]], ratio: Ratio) -> None:
    """`strata` holds each species' groups by setting."""
    overall = {
        setting: totals(group for by_setting in strata for group in by_setting.get(setting, ()))
        for setting in sorted({setting for by_setting in strata for setting in by_setting})
    }
    for by_setting in strata:
        if len(by_setting) > 1:
            _spread_species(by_setting, overall, ratio)


def _spread_species(by_setting: Mapping[str, Sequence[Group]], overall: Counts, ratio: Ratio) -> None:
    """Brings each of a species' settings within one group of the ratio. Within that, it serves the whole dataset."""
    own = {setting: totals(stratum) for setting, stratum in by_setting.items()}
    movable = defaultdict(list)
    for stratum in by_setting.values():
        for group in stratum:
            if group.free and len(group.species) == 1:
                movable[group.size, group.setting, group.split].append(group)
    sizes = sorted({size for size, _, _ in movable})
    swaps = list(product(sizes, permutations(own, 2), permutations(open_splits(ratio), 2)))

    def cost(own: Counts, overall: Counts) -> tuple[float, float]:
        beyond = (max(0, abs(over) - sizes[0] + 1e-3) for counts in own.values() for over in excess(counts, ratio))
        off = sum(distance(counts, ratio) / sum(counts) for counts in overall.values())
        return round(sum(over**2 for over in beyond), 7), round(off, 9)

    def swap(size: int, one: str, other: str, here: int, there: int) -> bool:
        if not (movable[size, one, here] and movable[size, other, there]):
            return False
        moves = (one, here, there), (other, there, here)
        own_after, overall_after = (
            counts | {setting: shifted(counts[setting], size, *way) for setting, *way in moves}
            for counts in (own, overall)
        )
        if cost(own_after, overall_after) >= cost(own, overall):
            return False
        own.update(own_after)
        overall.update(overall_after)
        for setting, source, destination in moves:
            group = movable[size, setting, source].pop()
            group.split = destination
            movable[size, setting, destination].append(group)
        return True

    while any(swap(size, *settings, *splits) for size, settings, splits in swaps):
        pass
