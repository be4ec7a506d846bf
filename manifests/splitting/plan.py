"""Decides each sample's split. The aims, in order: no leak, a held-out source, stability, a benchmark's own splits,
well-founded test labels, every species in train, the ratio.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from hashlib import blake2b
from operator import attrgetter
from statistics import mode
from typing import NamedTuple

from manifests.splitting.balance import balance
from manifests.splitting.model import SPLITS, TEST, TRAIN, Group, Ratio

LINKED_TO_HELD_OUT = "linked to the held-out source"
TOO_FEW = "too few of its species"


class Sample(NamedTuple):
    sample_id: str
    photo_id: str
    record_id: str
    species: str
    sex: str | None = None
    life_stage: str | None = None
    setting: str = ""
    search_hit: bool = False  # only a search engine vouches for its label


Cell = tuple[str, str, bool, str]  # a species, a setting, whether these are search hits, and a split


@dataclass(frozen=True)
class Totals:
    """All that the splitter and its summary need to know of samples that stay where they are."""

    samples: Counter[Cell] = field(default_factory=Counter)
    groups: Counter[int] = field(default_factory=Counter)  # by size

    def by_species(self) -> Counter[str]:
        sizes = Counter[str]()
        for (species, *_), count in self.samples.items():
            sizes[species] += count
        return sizes


@dataclass(frozen=True)
class Known:
    """What is known of photos, whether or not they are in the dataset."""

    groups: Mapping[str, str] = field(default_factory=dict)  # a photo that is missing here is a group of its own
    placements: Mapping[str, str] = field(default_factory=dict)  # each photo's earlier split
    given: Sequence[tuple[str, str]] = ()  # photos with a published benchmark's split
    held_out: Set[str] = frozenset()  # the held-out source's photos and their copies
    rest: Totals = field(default_factory=Totals)  # the dataset's other groups, if only some are being split

    def group_of(self, photo_id: str) -> str:
        return self.groups.get(photo_id, photo_id)


@dataclass(frozen=True)
class Plan:
    samples: list[Sample] = field(default_factory=list)  # those in the dataset
    groups: list[str] = field(default_factory=list)  # of each of them
    splits: list[str] = field(default_factory=list)  # likewise
    left_out: dict[Sample, str] = field(default_factory=dict)  # the others, with the reason
    totals: Totals = field(default_factory=Totals)  # of the whole dataset


def plan_split(samples: Sequence[Sample], known: Known, ratio: Ratio, seed: int = 0, min_per_species: int = 1) -> Plan:
    held_out = {known.group_of(photo_id) for photo_id in known.held_out}
    left_out = {
        sample: LINKED_TO_HELD_OUT
        for sample in (samples if held_out else ())
        if sample.photo_id not in known.held_out and known.group_of(sample.photo_id) in held_out
    }
    kept = [sample for sample in samples if sample not in left_out] if left_out else list(samples)
    sizes = Counter(map(attrgetter("species"), kept)) + known.rest.by_species()
    if rare := {species for species, size in sizes.items() if size < min_per_species}:
        left_out |= {sample: TOO_FEW for sample in kept if sample.species in rare}
        kept = [sample for sample in kept if sample.species not in rare]

    photos = list(map(attrgetter("photo_id"), kept))
    group_ids = list(map(known.groups.get, photos, photos))
    placed = _settled(known) | dict.fromkeys(held_out, TEST)
    members, fixed = defaultdict(list), Counter(known.rest.samples)
    for sample, group_id in zip(kept, group_ids, strict=True):
        if (split := placed.get(group_id)) is None:
            members[group_id].append(sample)
        elif group_id not in held_out:
            fixed[sample.species, sample.setting, sample.search_hit, SPLITS[split]] += 1
    placed |= _place(members, fixed, without_test(ratio) if held_out else ratio, seed)

    splits = [SPLITS[split] for split in map(placed.__getitem__, group_ids)]
    cells = zip(*(map(attrgetter(name), kept) for name in ("species", "setting", "search_hit")), splits, strict=True)
    totals = Totals(Counter(cells) + known.rest.samples, Counter(Counter(group_ids).values()) + known.rest.groups)
    return Plan(kept, group_ids, splits, left_out, totals)


def _place(members: Mapping[str, Sequence[Sample]], fixed: Counter[Cell], ratio: Ratio, seed: int) -> dict[str, int]:
    """The splits of the groups that no earlier aim has placed, beside the `fixed` samples."""
    # A group's turn hangs on nothing but its photos and the seed, so the order of ingest cannot matter.
    order = sorted(members, key=lambda group_id: blake2b(f"{seed} {group_id}".encode(), digest_size=12).digest())
    groups = {group_id: _group(samples) for group_id, samples in members.items()}
    _train_on_search_hits(
        groups, members, {species for species, _, hit, split in fixed if split != "train" and not hit}
    )
    blocks = [
        Group({species: size}, setting, size, SPLITS.index(split), free=False)
        for (species, setting, _, split), size in sorted(fixed.items())
    ]
    balance([*map(groups.__getitem__, order), *blocks], ratio, seed)
    return {group_id: group.split for group_id, group in groups.items()}


def without_test(ratio: Ratio) -> Ratio:
    """What the other sources share while one is held out."""
    train, val, _ = ratio
    return train / (train + val), val / (train + val), 0


def _settled(known: Known) -> dict[str, int]:
    """The groups whose split is chosen by their past or by a published benchmark."""

    def by_group(photos: Iterable[tuple[str, str]], val_and_test: int) -> dict[str, int]:
        splits: dict[str, int] = {}
        for photo_id, name in photos:
            if name != "test" or not known.held_out:  # a held-out source has test to itself
                group_id, split = known.group_of(photo_id), SPLITS.index(name)
                if (other := splits.setdefault(group_id, split)) != split:
                    splits[group_id] = TRAIN if TRAIN in (other, split) else val_and_test
        return splits

    given = by_group(known.given, val_and_test=TEST)
    # A model has been chosen on val, so its photos are no longer fit for test; and test only ever gives way to train.
    earlier = by_group(known.placements.items(), val_and_test=TRAIN)
    return given | earlier | {group_id: TRAIN for group_id, split in given.items() if split == TRAIN}


def _group(samples: Sequence[Sample]) -> Group:
    first = samples[0]
    if len(samples) == 1 or all(one.species == first.species and one.setting == first.setting for one in samples):
        species, setting = {first.species: len(samples)}, first.setting
    else:
        species = Counter(sample.species for sample in sorted(samples))
        setting = mode(sorted(sample.setting for sample in samples))
    return Group(species, setting, len(samples), TRAIN, free=True)


def _train_on_search_hits(
    groups: Mapping[str, Group], members: Mapping[str, Sequence[Sample]], tested: Set[str]
) -> None:
    """Keeps a species' search hits out of val and test, if it has better-founded photos that are or can go there."""
    hits = {group_id for group_id, samples in members.items() for sample in samples if sample.search_hit}
    if not hits:
        return
    founded = tested | {species for group_id in groups.keys() - hits for species in groups[group_id].species}
    for group_id in hits:
        if any(sample.search_hit and sample.species in founded for sample in members[group_id]):
            groups[group_id].free = False
