from collections import Counter

import pytest

import pipeline
from manifests.schemas import DATASET
from pipeline.ingesting.rows import PLACEHOLDER_REASON
from tests.ledger import Ledger

CARDUI, IO = "Vanessa cardui", "Aglais io"


@pytest.fixture
def ledger(workspace):
    return Ledger(workspace)


@pytest.fixture
def twenty(ledger):
    """Twenty photos of one species, split."""
    ledger.photos(CARDUI, 20)
    ledger.split()
    return ledger


def groups(ledger):
    return {row["photo_id"]: row["group_id"] for row in ledger.rows()}


def test_the_default_ratio_is_60_10_30(twenty):
    assert Counter(twenty.splits().values()) == {"train": 12, "val": 2, "test": 6}


def test_photos_of_one_observation_and_crops_of_one_photo_share_a_split(ledger):
    for number in range(10):
        ledger.photo(CARDUI, observation_id=str(number), source="museum")
        ledger.photo(CARDUI, observation_id=str(number), crops=2)
    result = ledger.split()
    assert (result.train, result.val, result.test, result.groups) == (18, 3, 9, 10)
    assert set(Counter((row["group_id"], row["split"]) for row in ledger.rows()).values()) == {3}


def test_groups_connect_through_duplicate_pending_and_rejected_photos_and_across_species(ledger):
    first, alone = ledger.photos(CARDUI, 2, observation_id=" ")
    ledger.photo(CARDUI, copy_of=first, observation_id="1")
    pending = ledger.photo(CARDUI, observation_id="1", doubt="no box")
    blank = ledger.photo(CARDUI, dropped="blank frame")
    ledger.link(pending, blank)
    ledger.record(blank, "Nomen nudum", observation_id="2", status="rejected", reason="too small")
    last = ledger.photo(IO, observation_id="2")
    assert ledger.split().pending == 1
    assert groups(ledger)[first] == groups(ledger)[last] != groups(ledger)[alone]


@pytest.mark.parametrize("found_by", ["ingest", "dedup"])
def test_a_placeholder_behind_dead_links_does_not_fuse_their_observations(ledger, found_by):
    reason = "placeholder: one file at 10 addresses"
    placeholder = ledger.photo(CARDUI, dropped=reason if found_by == "dedup" else "blank frame")
    for number in range(10):
        facts = {"observation_id": str(number), "observer": f"person {number}"}
        ledger.photo(CARDUI, **facts)
        if found_by == "ingest":
            ledger.record(placeholder, CARDUI, status="rejected", reason=PLACEHOLDER_REASON, **facts)
        else:
            ledger.photo(CARDUI, copy_of=placeholder, dropped=reason, **facts)
    assert ledger.split().groups == ledger.split(group_by="observer").groups == 10
    assert {fault.check for fault in pipeline.verify(workspace=ledger.ws).faults} == {"files"}


def test_one_photo_under_two_species_is_never_in_two_splits(ledger):
    ledger.photos(CARDUI, 10)
    ledger.photos(IO, 10)
    one, other = ledger.photo(CARDUI), ledger.photo(IO)
    for table in "verdicts", "pictures":
        ledger.sql(f"UPDATE {table} SET duplicate_group = ? WHERE duplicate_group = ?", [one[:16], other[:16]])
    ledger.sql("UPDATE pictures SET conflict = 1 WHERE duplicate_group = ?", [one[:16]])
    assert ledger.split().pending == 2
    assert not {one, other} & ledger.splits().keys()
    ledger.decide(one, "accept")
    ledger.decide(other, "accept")
    for seed in range(5):
        ledger.split(seed=seed, reshuffle=True)
        assert ledger.splits()[one] == ledger.splits()[other]


def test_group_by_observer_ignores_case_and_spacing_and_can_be_undone(ledger):
    for observer in "Zoë Ångström", "ZOË  ÅNGSTRÖM ", "Bo", None, "":
        ledger.photo(CARDUI, observer=observer)
    result = ledger.split(group_by="observer")
    assert result.groups == 4
    assert "No observer is known for 2 photos" in result.summary()
    assert ledger.split().groups == 4
    assert ledger.split(group_by="observation").groups == 5


def test_gaps_are_listed_for_the_splits_that_have_a_share(ledger):
    ledger.photos(CARDUI, 100)
    ledger.photo(IO)
    result = ledger.split()
    assert result.gaps == {"train": [], "val": [IO], "test": [IO]}
    assert f"Not in test: 1 species ({IO})" in result.summary()
    assert ledger.split(ratio=(0.8, 0, 0.2)).gaps == {"train": [], "val": [], "test": [IO]}


def test_a_second_split_writes_nothing_and_reports_the_same(ledger):
    ledger.photos(CARDUI, 5)
    first = ledger.split()
    path, stamp = ledger.ws.manifest_path(DATASET), ledger.ws.catalog.stamp(["samples", "placements", "left_out"])
    written = path.stat().st_mtime_ns
    assert ledger.split() == ledger.split(ratio=(60, 10, 30)) == first
    assert (path.stat().st_mtime_ns, ledger.ws.catalog.stamp(["samples", "placements", "left_out"])) == (written, stamp)


def test_a_new_link_moves_a_test_sample_to_train_and_says_so_once(twenty):
    before, tested = twenty.splits(), twenty.one_in("test")
    twenty.link(twenty.one_in("train"), tested)
    result = twenty.split()
    assert twenty.splits() == before | {tested: "train"}
    assert result.moved == {"test to train": 1}
    assert "newly linked" in result.summary()
    assert "newly linked" not in twenty.split().summary()


def test_better_copies_new_boxes_and_a_new_name_all_keep_their_splits(twenty):
    expected = {twenty.better_copy(photo, CARDUI): split for photo, split in twenty.splits().items()}
    assert twenty.split(seed=1).moved == {}
    assert twenty.splits() == expected
    for photo in expected:
        twenty.crop(photo, crops=2)
    twenty.name(CARDUI, "Cynthia cardui")
    twenty.split(seed=2)
    assert twenty.splits() == expected
    assert {row["species"] for row in twenty.rows()} == {"Cynthia cardui"}


def test_crops_that_are_rejected_and_accepted_again_return_to_their_splits(twenty):
    before = twenty.splits()
    for photo in before:
        twenty.decide(photo, "reject")
    with pytest.raises(pipeline.UserError, match="all were rejected in review"):
        twenty.split(seed=1)
    assert not twenty.ws.manifest_path(DATASET).exists()
    for photo in before:
        twenty.decide(photo, "accept")
    twenty.split(seed=1)
    assert twenty.splits() == before


def test_a_relative_of_a_photo_that_has_left_train_is_never_tested_on(twenty):
    trained = [photo for photo, split in twenty.splits().items() if split == "train"]
    for photo in trained:
        twenty.decide(photo, "reject")
    result = twenty.split()
    assert result.gaps["train"] == [CARDUI]
    assert "--reshuffle" in result.summary()
    newcomers = twenty.photos(CARDUI, 100)
    for number, photo in enumerate(newcomers):
        twenty.link(trained[number % len(trained)], photo)
    twenty.split()
    assert {twenty.splits()[photo] for photo in newcomers} == {"train"}


@pytest.mark.parametrize(
    ("change", "column", "value"),
    [
        ("UPDATE records SET attribution = 'Bo'", "attribution", "Bo"),
        ("UPDATE taxa SET family = 'Nymphalidae'", "family", "Nymphalidae"),
        ("UPDATE crops SET x1 = 70", "x1", 70),
        ("UPDATE crops SET path = 'crops/other.jpg'", "path", "crops/other.jpg"),
        ("UPDATE pictures SET record_id = (SELECT record_id FROM records WHERE license = 'CC0')", "license", "CC0"),
        ("UPDATE decisions SET sex = 'female'", "sex", "female"),
        (f"UPDATE decisions SET given_name = '{IO}'", "species", IO),
    ],
)
def test_the_parquet_file_follows_each_change_to_the_catalog(ledger, change, column, value):
    photo = ledger.photo(CARDUI)
    ledger.record(photo, IO, license="CC0")
    ledger.decide(photo, "accept", given_name=CARDUI)
    ledger.split()
    assert ledger.rows()[0][column] != value
    ledger.sql(change)
    ledger.split()
    assert ledger.rows()[0][column] == value


def test_a_deleted_parquet_file_is_written_again(twenty):
    before = twenty.rows()
    twenty.ws.manifest_path(DATASET).unlink()
    twenty.split()
    assert twenty.rows() == before


def test_a_new_seed_waits_for_reshuffle_and_the_old_seed_brings_the_first_split_back(twenty):
    first = twenty.splits()
    assert "--reshuffle" in twenty.split(seed=5).summary()
    assert twenty.splits() == first
    assert twenty.split(reshuffle=True).moved
    assert twenty.splits() != first
    twenty.split(reshuffle=True, seed=0)
    assert twenty.splits() == first


def test_a_new_ratio_starts_afresh_and_holds_for_later_calls(twenty):
    result = twenty.split(ratio=(20, 0, 80))
    assert (result.train, result.val, result.test) == (4, 0, 16)
    assert "afresh" in result.summary()
    twenty.photos(CARDUI, 5)
    result = twenty.split()
    assert (result.train, result.val, result.test, result.moved) == (5, 0, 20, {})


@pytest.mark.parametrize("typed", ["80% 0% 20%", "0,8 0 0,2", "0.8, 0, 0.2", ".8 0 .2"])
def test_a_ratio_is_read_as_people_type_it(twenty, typed):
    result = twenty.split(ratio=typed.split())
    assert (result.train, result.val, result.test) == (16, 0, 4)


def test_thirds_typed_as_033_do_not_count_as_a_new_ratio_each_time(twenty):
    twenty.split(ratio=(0.33, 0.33, 0.33))
    twenty.photos(CARDUI, 10)
    result = twenty.split()
    assert (result.train, result.val, result.test, result.notes) == (10, 10, 10, [])


@pytest.mark.parametrize(
    ("ratio", "cause"),
    [
        ((0.6, 0.1, 0.2), "adds up to 0.9"),
        ((60, 0.1, 30), "adds up to 90.1"),
        ((0, 0, 0), "adds up to 0"),
        ((0, 0.5, 0.5), "nothing to train on"),
        ((1.2, -0.2, 0), "negative"),
        ((0.6, float("nan"), 0.3), "not a number"),
        ((0.8, 0.2), "not three numbers"),
        ("100", "not three numbers"),
        (0.6, "not three numbers"),
    ],
)
def test_a_senseless_ratio_is_refused_and_not_remembered(twenty, ratio, cause):
    before = twenty.split()
    with pytest.raises(pipeline.UserError, match=cause):
        twenty.split(ratio=ratio)
    assert twenty.split() == before


def test_min_per_species_leaves_rare_species_out_until_it_is_lowered(ledger):
    ledger.photos(CARDUI, 20)
    ledger.photos(IO, 19)
    ledger.split()
    before = ledger.splits()
    result = ledger.split(min_per_species=20)
    assert (len(ledger.rows()), result.left_out_species, sum(result.left_out.values())) == (20, [IO], 19)
    with pytest.raises(pipeline.UserError, match="the most is 20"):
        ledger.split(min_per_species=21)
    assert len(ledger.rows()) == 20
    assert ledger.split(min_per_species=1, seed=1).left_out == {}
    assert ledger.splits() == before


def test_search_hits_stay_out_of_test_unless_reviewed_or_vouched_for_by_a_copy(ledger):
    hits = ledger.photos(CARDUI, 20, label_basis="search")
    ledger.photo(CARDUI, label_basis="expert")
    ledger.decide(hits[0], "accept")
    ledger.photo(CARDUI, copy_of=hits[1], label_basis="community")
    assert "search hits (18)" in ledger.split().summary()
    assert [photo for photo in hits if ledger.splits()[photo] != "train"] == hits[:2]


def test_a_benchmarks_own_splits_are_kept_except_where_they_leak(ledger):
    given = {ledger.photo(CARDUI, given_split=split): split for split in ["train", "val", "val", "test"] * 5}
    leaky = max(photo for photo, split in given.items() if split == "test")
    ledger.photo(CARDUI, copy_of=leaky, given_split="train")
    assert "20 of the 21 photos that came with a split keep it" in ledger.split().summary()
    assert ledger.splits() == given | {leaky: "train"}
    ledger.split(given_splits=False, reshuffle=True)
    assert Counter(ledger.splits().values()) == {"train": 12, "val": 2, "test": 6}


def test_a_held_out_source_is_the_whole_test_split_with_its_copies_and_can_be_undone(ledger):
    own = ledger.photos(CARDUI, 21)
    source = ledger.photos(CARDUI, 9, source="Artportalen")
    ledger.photo(CARDUI, copy_of=own[0], source="Artportalen")
    ledger.link(own[1], source[0])
    ledger.split()
    before = ledger.splits()

    result = ledger.split(test_source="artportalen")
    assert {photo for photo, split in ledger.splits().items() if split == "test"} == {own[0], *source}
    assert own[1] not in ledger.splits()
    assert result.left_out == {"linked to the held-out source": 1}
    assert all(ledger.splits()[photo] == before[photo] for photo in own[2:] if before[photo] != "test")
    later = ledger.photo(CARDUI, source="Artportalen")
    ledger.split()
    assert ledger.splits()[later] == "test"

    ledger.split(test_source="")
    assert all(ledger.splits()[photo] == before[photo] for photo in [*own[:2], *source])
    assert len(ledger.splits()) == 31


def test_one_dataset_within_a_source_can_be_held_out(ledger):
    ledger.photos(CARDUI, 7, source="gbif", dataset_key="aaa")
    ledger.photos(CARDUI, 4, source="gbif", dataset_key="bbb")
    result = ledger.split(test_source="bbb")
    assert (result.train, result.val, result.test) == (6, 1, 4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"test_source": "flickr"}, "No accepted crop comes from the source 'flickr'.*folder, museum, pending"),
        ({"test_source": "pending"}, "No accepted crop comes from"),
        ({"test_source": "museum", "min_per_species": 2}, "test split would be empty"),
        ({"test_source": "folder", "min_per_species": 2}, "nothing to train on"),
    ],
)
def test_an_empty_hold_out_or_an_empty_train_split_is_refused_and_changes_nothing(twenty, options, cause):
    twenty.photo(IO, source="museum")
    twenty.photo(CARDUI, source="pending", doubt="no box")
    result, rows = twenty.split(), twenty.rows()
    with pytest.raises(pipeline.UserError, match=cause):
        twenty.split(**options)
    assert (twenty.split(), twenty.rows()) == (result, rows)


def test_with_no_accepted_crop_the_message_names_the_cause_and_the_command(ledger):
    with pytest.raises(pipeline.UserError, match=r"no photos.*pipeline ingest"):
        ledger.split()
    ledger.record(None, CARDUI, status="failed", reason="HTTP 404")
    with pytest.raises(pipeline.UserError, match=r"1 HTTP 404.*pipeline ingest"):
        ledger.split()
    ledger.photos(CARDUI, 2, doubt="no box")
    with pytest.raises(pipeline.UserError, match=r"2 pending crops.*pipeline review"):
        ledger.split()
