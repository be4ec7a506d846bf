"""Each fault is planted in a sound workspace. Faults in files are tested on real ones, with the commands."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from manifests.schemas import CROPS, DATASET, PHOTOS, TAXA
from tests.ledger import Ledger

CARDUI = "Vanessa cardui"


@pytest.fixture
def ledger(workspace):
    ledger = Ledger(workspace)
    for number in range(20):
        ledger.photo(CARDUI, observer=f"person {number}", source="museum" if number < 4 else "folder")
    ledger.split()
    assert faults(ledger) == {}
    return ledger


def faults(ledger):
    found = pipeline.verify(workspace=ledger.ws, quick=True).faults
    return {fault.problem: fault.items for fault in found if fault.check != "files"}


def sample_of(ledger, photo):
    return next(row["sample_id"] for row in ledger.rows() if row["photo_id"] == photo)


def tamper(ledger, sql, *parameters):
    """Changes the catalog as a faulty stage would: with the split still passing for up to date."""
    revisions = ledger.ws.catalog.mapping("SELECT name, revision FROM revisions")
    ledger.sql(sql, parameters)
    ledger.ws.catalog.execute_many("UPDATE revisions SET revision = ?2 WHERE name = ?1", revisions.items())
    shutil.rmtree(ledger.ws.root / "manifests")
    ledger.ws.emit(PHOTOS, CROPS, TAXA, DATASET)


def snapshot(ledger, name):
    folder = ledger.ws.root / "runs" / name
    folder.mkdir(parents=True)
    return shutil.copy(ledger.ws.manifest_path(DATASET), folder)


def test_an_empty_workspace_is_sound(workspace):
    assert pipeline.verify(workspace=workspace).ok


def test_verify_changes_nothing(ledger):
    ledger.link(ledger.one_in("train"), ledger.one_in("test"))
    before = ledger.ws.catalog.value("SELECT total_changes()"), ledger.rows()
    assert faults(ledger)
    assert (ledger.ws.catalog.value("SELECT total_changes()"), ledger.rows()) == before


@pytest.mark.parametrize(
    ("one", "other", "problem"),
    [
        ("train", "test", "Samples in val or test are linked to samples in train"),
        ("train", "val", "Samples in val or test are linked to samples in train"),
        ("val", "test", "Samples in test are linked to samples in val"),
    ],
)
def test_a_leak_through_a_copy_and_its_observation_is_found_and_the_next_split_ends_it(ledger, one, other, problem):
    leaked = ledger.one_in(other)
    ledger.photo(CARDUI, copy_of=ledger.one_in(one), observation_id="7")
    ledger.link(ledger.photo(CARDUI, observation_id="7", doubt="no box"), leaked)
    assert faults(ledger) == {problem: [sample_of(ledger, leaked)]}
    ledger.split()
    assert faults(ledger) == {}


def test_a_shared_observer_is_a_leak_only_when_the_split_is_by_observer(ledger):
    def give_one_observer():
        photos = [ledger.one_in("train"), ledger.one_in("test")]
        ledger.sql("UPDATE records SET observer = 'Bo' WHERE photo_id IN (?, ?)", photos)

    give_one_observer()
    assert faults(ledger) == {}
    ledger.split(group_by="observer")
    assert faults(ledger) == {}
    give_one_observer()
    assert list(faults(ledger)) == ["Samples in val or test are linked to samples in train"]


def test_a_run_whose_test_photo_is_later_linked_to_its_training_photo_is_named(ledger):
    snapshot(ledger, "before")
    tested = ledger.one_in("test")
    ledger.link(ledger.one_in("train"), tested)
    ledger.split()
    snapshot(ledger, "after")
    [(problem, samples)] = faults(ledger).items()
    assert problem.startswith("Run 'before' holds out")
    assert samples == [sample_of(ledger, tested)]


def test_a_run_stays_sound_after_a_reshuffle_and_an_unreadable_snapshot_is_a_fault(ledger):
    snapshot(ledger, "first")
    ledger.sql("UPDATE records SET observer = 'Bo' WHERE source = 'folder'")
    ledger.split(reshuffle=True, seed=1, group_by="observer")
    assert faults(ledger) == {}
    (ledger.ws.root / "runs" / "first" / "dataset.parquet").write_text("half a file")
    assert faults(ledger) == {"A run's snapshot cannot be read": ["runs/first/dataset.parquet"]}


def test_a_split_that_is_merely_out_of_date_is_no_fault(ledger):
    ledger.photo(CARDUI)
    ledger.decide(ledger.one_in("test"), "reject")
    assert faults(ledger) == {}
    assert "not up to date" in pipeline.verify(workspace=ledger.ws).notes[0]


@pytest.mark.parametrize(
    ("sql", "problem"),
    [
        ("DELETE FROM samples WHERE photo_id = ?", "neither in the dataset nor left out"),
        ("UPDATE crops SET doubt = 'no box' WHERE photo_id = ?", "not accepted crops"),
        ("INSERT INTO left_out SELECT sample_id, 'why' FROM samples WHERE photo_id = ?", "also listed as left out"),
        ("DELETE FROM crops WHERE photo_id = ?", "Kept photos have no crop"),
        ("DELETE FROM pictures WHERE photo_id = ?", "no kept photo"),
        ("DELETE FROM verdicts WHERE duplicate_group = substr(?, 1, 16)", "no verdict"),
        ("UPDATE records SET status = 'rejected' WHERE photo_id = ?", "no reason"),
        ("UPDATE records SET photo_id = NULL WHERE photo_id = ?", "have no photo"),
        ("DELETE FROM photos WHERE photo_id = ?", "rows that are gone"),
        ("UPDATE crops SET x1 = 101 WHERE photo_id = ?", "outside their photo"),
        ("UPDATE samples SET split = 'test' WHERE photo_id = ?", "have been in train"),
        ("UPDATE samples SET group_id = 'one' WHERE photo_id = ? OR split = 'val'", "more than one split"),
    ],
)
def test_rows_that_do_not_add_up_are_found(ledger, sql, problem):
    tamper(ledger, sql, ledger.one_in("train"))
    assert any(problem in found for found in faults(ledger))


def test_a_sample_of_the_held_out_source_in_train_is_found(ledger):
    ledger.split(test_source="museum")
    assert faults(ledger) == {}
    photo = ledger.one_in("test")
    tamper(ledger, "UPDATE samples SET split = 'train' WHERE photo_id = ?", photo)
    assert faults(ledger) == {"Samples are on the wrong side of the hold-out of 'museum'": [sample_of(ledger, photo)]}


@pytest.mark.parametrize("edit", ["a row less", "another label", "a column less", "cut short"])
def test_an_edited_or_damaged_manifest_is_found_and_the_remedy_works(ledger, edit):
    path = ledger.ws.manifest_path(DATASET)
    table = pq.read_table(path)
    if edit == "cut short":
        path.write_bytes(path.read_bytes()[:500])
    else:
        edited = {
            "a row less": table.slice(0, 19),
            "another label": table.set_column(table.schema.names.index("label"), "label", pa.array([0] * 19 + [1])),
            "a column less": table.drop_columns("split"),
        }
        pq.write_table(edited[edit], path)
    assert list(faults(ledger).values()) == [["manifests/dataset.parquet"]]
    path.unlink()
    ledger.split()
    assert faults(ledger) == {}
