"""Decides each sample's split. The aims, in order: no leak, a held-out source, stability, a benchmark's own splits,
well-founded test labels, every species in train, the ratio.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from hashlib import blake2b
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


@dataclass(frozen=True)
class Known:
    """What is known of photos, whether or not they are in the dataset."""

    groups: Mapping[str, str] = field(default_factory=dict)  # a photo that is missing here is a group of its own
    placements: Mapping[str, str] = field(default_factory=dict)  # each photo's earlier split
    given: Sequence[tuple[str, str]] = ()  # photos with a published benchmark's split
    held_out: Set[str] = frozenset()  # the held-out source's photos and their copies

    def group_of(self, photo_id: str) -> str:
        return self.groups.get(photo_id, photo_id)


@dataclass(frozen=True)
class Plan:
    splits: dict[str, str]  # by group
    samples: list[Sample]  # those in the dataset
    left_out: dict[Sample, str]  # the others, with the reason


def plan_split(samples: Sequence[Sample], known: Known, ratio: Ratio, seed: int = 0, min_per_species: int = 1) -> Plan:
    held_out = {known.group_of(photo_id) for photo_id in known.held_out}
    left_out = {
        sample: LINKED_TO_HELD_OUT
        for sample in samples
        if held_out and sample.photo_id not in known.held_out and known.group_of(sample.photo_id) in held_out
    }
    samples = [sample for sample in samples if sample not in left_out] if left_out else samples
    sizes = Counter(sample.species for sample in samples)
    members = defaultdict(list)
    kept = []
    for sample in samples:
        if sizes[sample.species] < min_per_species:
            left_out[sample] = TOO_FEW
        else:
            members[known.group_of(sample.photo_id)].append(sample)
            kept.append(sample)

    # A group's turn hangs on nothing but its photos and the seed, so the order of ingest cannot matter.
    order = sorted(members, key=lambda group_id: blake2b(f"{seed} {group_id}".encode(), digest_size=12).digest())
    settled = _settled(known)
    groups = {
        group_id: _group(members[group_id], settled.get(group_id)) for group_id in order if group_id not in held_out
    }
    _train_on_search_hits(groups, members)
    if held_out:
        ratio = without_test(ratio)
    balance(list(groups.values()), ratio, seed)
    splits = {group_id: SPLITS[groups[group_id].split if group_id in groups else TEST] for group_id in members}
    return Plan(splits, kept, left_out)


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


def _group(samples: Sequence[Sample], split: int | None) -> Group:
    first = samples[0]
    if all(sample.species == first.species and sample.setting == first.setting for sample in samples):  # most groups
        species, setting = {first.species: len(samples)}, first.setting
    else:
        species = Counter(sample.species for sample in sorted(samples))
        setting = mode(sorted(sample.setting for sample in samples))
    return Group(species, setting, len(samples), split or TRAIN, free=split is None)


def _train_on_search_hits(groups: Mapping[str, Group], members: Mapping[str, Sequence[Sample]]) -> None:
    """Keeps a species' search hits out of val and test, if it has better-founded photos that can go there."""
    hits = {group_id for group_id, samples in members.items() for sample in samples if sample.search_hit}
    if not hits:
        return
    founded = {
        species
        for group_id, group in groups.items()
        if group_id not in hits and (group.free or group.split != TRAIN)
        for species in group.species
    }
    for group_id in hits & groups.keys():
        if groups[group_id].free and any(s.search_hit and s.species in founded for s in members[group_id]):
            groups[group_id].split, groups[group_id].free = TRAIN, False
