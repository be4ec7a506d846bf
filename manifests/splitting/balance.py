"""Places the free groups: every species in train, then each species, the totals and each setting near the ratio."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from random import Random

from manifests.splitting.closest import bring_closest
from manifests.splitting.model import (
    TEST,
    TRAIN,
    Group,
    Ratio,
    distance,
    excess,
    open_splits,
    shifted,
    tally,
    totals,
)
from manifests.splitting.spread import spread_settings

TOTALS_TOLERANCE = 0.0049  # a share of all samples
SPANNING_ROUNDS = 3  # groups that span species and those that do not make room for each other in turn
GOLDEN = (5**0.5 - 1) / 2


def balance(groups: Sequence[Group], ratio: Ratio, seed: int) -> None:
    """Sets the split of each free group. The groups come in a random order, which decides every tie."""
    spanning = [group for group in groups if group.free and len(group.species) > 1]
    by_species = defaultdict(list)
    for group in groups:
        if group.free and len(group.species) == 1:
            by_species[next(iter(group.species))].append(group)

    def settle_each_species() -> None:
        counts = tally(groups)
        for species, own in by_species.items():
            # The commoner setting gives way, so that a species' few specimens stay where they were dealt.
            settings = Counter(group.setting for group in own)
            bring_closest(sorted(own, key=lambda group: -settings[group.setting]), counts[species], ratio)

    if spanning:
        from manifests.splitting.spanning import Spanning

        spanner = Spanning(spanning, groups, ratio)
        spanner.deal()
    strata = _by_species_and_setting(groups)
    _deal(strata.values(), ratio, Random(seed).random())
    settle_each_species()
    for _ in range(SPANNING_ROUNDS):
        if spanning and spanner.settle():
            settle_each_species()
    _settle_totals(by_species, groups, ratio)
    spread_settings(strata.values(), ratio)


def _by_species_and_setting(groups: Sequence[Group]) -> dict[str, dict[str, list[Group]]]:
    """A group that spans species counts towards the one that it holds most of."""
    strata: defaultdict[str, dict[str, list[Group]]] = defaultdict(lambda: defaultdict(list))
    for group in groups:
        strata[max(group.species, key=group.species.__getitem__)][group.setting].append(group)
    return strata


def _deal(strata: Iterable[dict[str, list[Group]]], ratio: Ratio, start: float) -> None:
    """Lays each stratum's free one-species groups in a row and cuts it in proportion to what each split lacks.

    This is systematic sampling, so a large group is as likely to be tested on as a small one. Stepping the start by
    the golden ratio spreads strata of a single group (one specimen of each species) over the splits as well.
    """
    starts: defaultdict[str, float] = defaultdict(lambda: start)
    for by_setting in strata:
        for setting, stratum in by_setting.items():
            free = [group for group in stratum if group.free and len(group.species) == 1]
            if not free:
                continue
            offset = starts[setting] = (starts[setting] + GOLDEN) % 1
            size = sum(group.size for group in free)
            fixed = totals(group for group in stratum if not group.free or len(group.species) > 1)
            lacking = [max(0, share * (size + sum(fixed)) - count) for share, count in zip(ratio, fixed, strict=True)]
            cuts = [size * sum(lacking[: split + 1]) / sum(lacking) for split in range(2)]
            position = 0
            for group in free:
                point = position + offset * group.size
                group.split = (point >= cuts[0]) + (point >= cuts[1])
                position += group.size


def _settle_totals(by_species: dict[str, list[Group]], groups: Sequence[Group], ratio: Ratio) -> None:
    """Rounds some species the other way, the cheapest first, where many small ones would all round alike."""
    counts, overall = tally(groups), totals(groups)
    tolerance = TOTALS_TOLERANCE * sum(overall)

    def price(species: str, group: Group, destination: int) -> tuple[bool, float] | None:
        """Whether the move leaves the species untested, and how much further off. None if it is no mere rounding."""
        before = counts[species]
        after, over = shifted(before, group.size, group.split, destination), excess(before, ratio)
        if not (over[group.split] > 0 > over[destination] and after[TRAIN] and group.size <= max(1, tolerance)):
            return None
        return after[TEST] == 0 < before[TEST], round(distance(after, ratio) - distance(before, ratio), 6)

    def worth(group: Group, destination: int, untested: bool, further: float) -> bool:
        over = excess(overall, ratio)
        allowed = max(1, tolerance) if untested else tolerance if further > 0 else 0
        return (
            over[group.split] > 0 > over[destination]
            and over[group.split] - over[destination] > group.size
            and max(over[group.split], -over[destination]) > allowed
        )

    moved = True
    while moved:
        moved = False
        offers = []
        for species, own in by_species.items():
            for group in _smallest_of_each_split(own):
                for destination in open_splits(ratio):
                    if asked := price(species, group, destination):
                        offers.append((asked, species, group, destination))
        for asked, species, group, destination in sorted(offers, key=lambda offer: offer[0]):
            if price(species, group, destination) == asked and worth(group, destination, *asked):
                counts[species] = shifted(counts[species], group.size, group.split, destination)
                overall = shifted(overall, group.size, group.split, destination)
                group.split, moved = destination, True


def _smallest_of_each_split(groups: Sequence[Group]) -> list[Group]:
    smallest: dict[int, Group] = {}
    for group in groups:
        if group.size < smallest.setdefault(group.split, group).size:
            smallest[group.split] = group
    return list(smallest.values())
