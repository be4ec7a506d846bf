"""The splitter on plain values. Its life in a catalog is tested with the stage."""

import csv
from collections import Counter, defaultdict
from itertools import product
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manifests.splitting.plan import LINKED_TO_HELD_OUT, TOO_FEW, Known, Sample, plan_split

SPLITS = ("train", "val", "test")
DEFAULT = (0.6, 0.1, 0.3)
ratios = st.sampled_from([DEFAULT, (0.8, 0, 0.2), (0.8, 0.2, 0), (1, 0, 0), (0.1, 0.1, 0.8), (1 / 3, 1 / 3, 1 / 3)])
seeds = st.integers(0, 1000)
# A group is a list of its samples, each a species and a setting.
members = st.tuples(st.sampled_from("ABCDE"), st.sampled_from(["field", "specimen", ""]))
mixed_groups = st.lists(st.lists(members, min_size=1, max_size=4), min_size=1, max_size=30)


def collection(groups):
    samples, group_of = [], {}
    for number, group in enumerate(groups):
        for index, member in enumerate(group):
            species, setting = (member, "") if isinstance(member, str) else member
            photo = f"p{number}.{index}"
            samples.append(Sample(f"{photo}-0", photo, f"r{photo}", species, setting=setting))
            group_of[photo] = f"g{number}"
    return samples, group_of


def singles(sizes):
    return [[f"S{number}"] for number, size in enumerate(sizes) for _ in range(size)]


def splits_of(samples, known, ratio=DEFAULT, seed=0):
    plan = plan_split(samples, known, ratio, seed)
    return dict(zip(plan.samples, plan.splits, strict=True))


def counts(groups, ratio=DEFAULT, seed=0, key=lambda sample: sample.species):
    samples, group_of = collection(groups)
    table = defaultdict(lambda: [0, 0, 0])
    for sample, split in splits_of(samples, Known(group_of), ratio, seed).items():
        table[key(sample)][SPLITS.index(split)] += 1
    return table


def off(row, ratio=DEFAULT):
    return [abs(count - share * sum(row)) for count, share in zip(row, ratio, strict=True)]


def points_off(table, ratio=DEFAULT):
    total = [sum(column) for column in zip(*table.values(), strict=True)]
    return 100 * max(off(total, ratio)) / sum(total)


@settings(max_examples=200)
@given(mixed_groups, ratios, seeds)
def test_every_sample_is_placed_every_species_trains_and_a_split_with_no_share_stays_empty(groups, ratio, seed):
    table = counts(groups, ratio, seed)
    assert {species: sum(row) for species, row in table.items()} == Counter(s for group in groups for s, _ in group)
    for row in table.values():
        assert row[0] > 0
        assert all(share or not count for count, share in zip(row, ratio, strict=True))


@given(mixed_groups, ratios, seeds, st.randoms(use_true_random=True))
def test_the_order_of_the_samples_does_not_matter(groups, ratio, seed, random):
    samples, group_of = collection(groups)
    shuffled = random.sample(samples, len(samples))
    assert splits_of(shuffled, Known(group_of), ratio, seed) == splits_of(samples, Known(group_of), ratio, seed)


def test_another_seed_gives_another_split_with_the_same_counts():
    samples, _ = collection(singles([100]))
    first, second = (splits_of(samples, Known(), seed=seed) for seed in (0, 1))
    assert Counter(first.values()) == Counter(second.values()) == {"train": 60, "val": 10, "test": 30}
    assert sum(first[sample] != second[sample] for sample in samples) > 35


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(1, 40), st.sampled_from([None, None, *SPLITS])), min_size=1, max_size=6), ratios)
def test_a_species_is_as_close_to_the_ratio_as_any_placement_of_its_new_groups(groups, ratio):
    samples, group_of = collection([["A"] * size for size, _ in groups])
    earlier = {f"p{number}.0": split for number, (_, split) in enumerate(groups) if split}

    def cost(row):
        return row[0] == 0, round(sum(error**2 for error in off(row, ratio)), 5)

    allowed = [split for split, share in zip(SPLITS, ratio, strict=True) if share]
    best = min(
        cost([sum(size for (size, _), got in zip(groups, choice, strict=True) if got == split) for split in SPLITS])
        for choice in product(*([split] if split else allowed for _, split in groups))
    )
    got = Counter(splits_of(samples, Known(group_of, earlier), ratio).values())
    assert cost([got[split] for split in SPLITS]) == pytest.approx(best)


@given(st.lists(st.integers(2, 9), min_size=150, max_size=300), st.sampled_from([DEFAULT, (0.8, 0, 0.2)]), seeds)
@settings(max_examples=15)
def test_hundreds_of_tiny_species_are_each_within_one_sample_and_in_all_within_half_a_point(sizes, ratio, seed):
    table = counts(singles(sizes), ratio, seed)
    assert max(max(off(row, ratio)) for row in table.values()) < 1
    assert points_off(table, ratio) <= 0.5


@pytest.mark.parametrize("size", [2, 3, 4, 5])
@pytest.mark.parametrize("sides", [1, 2])
def test_species_that_would_all_round_alike_still_meet_the_totals(size, sides):
    assert points_off(counts([group * sides for group in singles([size] * 300)])) <= 0.5


def test_a_real_long_tail_meets_the_totals_and_tests_every_species(shared):
    with (shared / "checklists" / "ethec_species.csv").open(encoding="utf-8") as file:
        table = counts(singles([int(row["photos"]) for row in csv.DictReader(file)]))
    assert points_off(table) <= 0.5
    assert all(row[0] and row[2] and max(off(row)) < 1 for row in table.values())


def test_species_with_one_two_or_three_independent_photos_are_in_train_and_then_in_test():
    table = counts([["one"], ["two"], ["two"], ["three"], ["three"], ["three"], ["burst"] * 5, *singles([500])])
    assert (table["one"], table["two"], table["three"], table["burst"]) == ([1, 0, 0], [1, 0, 1], [2, 0, 1], [5, 0, 0])


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 30)), min_size=1, max_size=6), seeds)
def test_field_photos_and_specimens_are_each_spread_within_a_species(sizes, seed):
    groups = [
        [(f"S{number}", setting)]
        for number, pair in enumerate(sizes)
        for setting, size in zip(("field", "specimen"), pair, strict=True)
        for _ in range(size)
    ]
    table = counts(groups, seed=seed, key=lambda sample: (sample.species, sample.setting))
    assert max(max(off(row)) for row in table.values()) < 1.34


@pytest.mark.parametrize("seed", range(3))
def test_a_single_specimen_of_each_species_is_spread_too(seed):
    groups = [[(f"S{n}", "field" if index else "specimen")] for n in range(200) for index in range(8 + n % 9)]
    specimens = counts(groups, seed=seed, key=lambda sample: sample.setting)["specimen"]
    assert max(off(specimens)) <= 8


def test_large_groups_are_tested_on_as_often_as_small_ones():
    groups = [[f"S{n}"] * (4 if index < 5 else 1) for n in range(100) for index in range(50)]
    samples, group_of = collection(groups)
    large = Counter(split for s, split in splits_of(samples, Known(group_of)).items() if s.photo_id.endswith(".3"))
    assert large["test"] / large.total() == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_photographers_who_each_cover_many_species_still_meet_the_totals(seed):
    random = Random(seed)
    species, weights = [f"S{n}" for n in range(40)], [1 / (n + 1) for n in range(40)]
    groups = [random.choices(species, weights, k=min(200, int(random.paretovariate(0.9)))) for _ in range(400)]
    table = counts(groups, seed=seed)
    assert points_off(table) <= 0.5
    assert all(row[0] and row[2] for row in table.values())
    assert sum(max(off(row)) / sum(row) for row in table.values()) / len(table) < 0.04


def test_a_dataset_grown_one_photo_at_a_time_keeps_to_the_ratio():
    samples, _ = collection(singles([60]))
    placed = {}
    for size in range(1, 61):
        placed = {s.photo_id: split for s, split in splits_of(samples[:size], Known(placements=placed)).items()}
        assert max(off([Counter(placed.values())[split] for split in SPLITS])) < 1


@pytest.mark.parametrize(
    ("earlier", "published", "expected"),
    [
        (["test", "test"], [], "test"),
        (["train", "test"], [], "train"),
        (["val", "test"], [], "train"),
        ([], ["val"], "val"),
        ([], ["test", "train"], "train"),
        ([], ["val", "test"], "test"),
        (["train"], ["test"], "train"),
        (["val"], ["test"], "val"),
        (["test"], ["train"], "train"),
    ],
)
def test_a_group_whose_photos_have_earlier_or_published_splits(earlier, published, expected):
    samples, group_of = collection([["A", "A"]])
    photos = list(group_of)
    known = Known(group_of, dict(zip(photos, earlier, strict=False)), list(zip(photos, published, strict=False)))
    assert set(splits_of(samples, known).values()) == {expected}


def test_search_hits_are_tested_on_only_where_a_species_has_nothing_better():
    samples, _ = collection([["mixed"]] * 30 + [["hits"]] * 10)
    samples = [sample._replace(search_hit=index >= 10) for index, sample in enumerate(samples)]
    got = Counter((s.species, s.search_hit, split) for s, split in splits_of(samples, Known()).items())
    assert got["mixed", True, "train"] == 20
    assert got["mixed", False, "test"] >= 8
    assert [got["hits", True, split] for split in SPLITS] == [6, 1, 3]


def test_search_hits_are_tested_on_if_the_better_photos_have_all_been_in_train():
    samples, _ = collection(singles([10]))
    samples = [sample._replace(search_hit=index > 0) for index, sample in enumerate(samples)]
    assert Counter(splits_of(samples, Known(placements={"p0.0": "train"})).values())["test"] == 3


def test_a_held_out_source_is_all_of_test_and_what_is_linked_to_it_is_left_out():
    samples, group_of = collection([["A", "A"], ["only there"], *[["A"]] * 14])
    known = Known(group_of, placements={"p0.0": "train", "p2.0": "test"}, held_out={"p0.0", "p1.0"})
    splits = splits_of(samples, known)
    assert {sample.photo_id for sample, split in splits.items() if split == "test"} == {"p0.0", "p1.0"}
    assert Counter(splits.values()) == {"train": 12, "val": 2, "test": 2}
    assert plan_split(samples, known, DEFAULT).left_out == {samples[1]: LINKED_TO_HELD_OUT}


def test_min_per_species_keeps_a_species_with_exactly_that_many():
    samples, _ = collection(singles([19, 20]))
    plan = plan_split(samples, Known(), DEFAULT, min_per_species=20)
    assert (plan.samples, plan.left_out) == (samples[19:], dict.fromkeys(samples[:19], TOO_FEW))
