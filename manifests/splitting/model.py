"""The words that the splitter's modules share."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

SPLITS = ("train", "val", "test")
TRAIN, VAL, TEST = range(3)

Ratio = Sequence[float]  # the shares of train, val and test, which add up to 1


@dataclass(slots=True, eq=False)
class Group:
    """Samples that must share a split."""

    species: dict[str, int]  # samples of each
    setting: str  # that of most of its samples
    size: int
    split: int
    free: bool  # False once a rule that outranks the ratio has chosen its split


def tally(groups: Iterable[Group]) -> defaultdict[str, list[int]]:
    """Each species' samples in train, val and test."""
    counts: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
    for group in groups:
        for species, size in group.species.items():
            counts[species][group.split] += size
    return counts


def totals(groups: Iterable[Group]) -> list[int]:
    counts = [0, 0, 0]
    for group in groups:
        counts[group.split] += group.size
    return counts


def excess(counts: Sequence[int], ratio: Ratio) -> list[float]:
    """How many samples each split holds beyond its share."""
    total = sum(counts)
    return [round(count - share * total, 6) for count, share in zip(counts, ratio, strict=True)]


def distance(counts: Sequence[int], ratio: Ratio) -> float:
    """The squared distance from the ratio, in samples. Rounded, so that equally close counts tie."""
    train, val, test = counts
    total = train + val + test
    return round((train - ratio[0] * total) ** 2 + (val - ratio[1] * total) ** 2 + (test - ratio[2] * total) ** 2, 6)


def shifted(counts: Sequence[int], size: int, source: int, destination: int) -> list[int]:
    after = list(counts)
    after[source] -= size
    after[destination] += size
    return after


def open_splits(ratio: Ratio) -> list[int]:
    return [split for split, share in enumerate(ratio) if share]
