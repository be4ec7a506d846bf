import pytest

import pipeline
from pipeline.reviewing.decisions import Change
from tests.pipeline.reviewing.kit import ADMIRAL, MONARCH, QUEUED, WHITE, read_rows, write_rows


@pytest.fixture
def sheet(collection, tmp_path):
    """Exports the queue, and returns a function that fills in cells, saves the file and imports it."""
    path = tmp_path / "queue.csv"
    pipeline.review(workspace=collection.root, export=path)
    rows = {row["sample_id"]: row for row in read_rows(path)}

    def fill(saved_as=(), **cells_by_photo):
        for name, cells in cells_by_photo.items():
            rows[collection.id(name)].update(cells)
        write_rows(path, list(rows.values()), **dict(saved_as))
        return pipeline.review(workspace=collection.root, import_from=path, reviewer="Zoë")

    return fill


def test_the_export_is_the_queue_worst_first_with_files_that_exist(collection, command, tmp_path):
    done = command("review", "--export", "my queue.csv")
    assert "Next: pipeline review --import 'my queue.csv'" in done.stderr
    rows = read_rows(tmp_path / "my queue.csv")
    assert {row["sample_id"] for row in rows} == set(map(collection.id, QUEUED))
    assert [row["reasons"] for row in rows] == ["label conflict", "no box", "not an adult", *["doubtful box"] * 2]
    assert (rows[0]["species"], rows[0]["suggested_species"]) == (WHITE, ADMIRAL)
    assert all((tmp_path / row[column]).is_file() for row in rows for column in ("crop", "photo"))


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"species": "danaus_plexippus"}, 2),
        ({"reason": ["Doubtful-Box", "conflict"]}, 3),
        ({"all_crops": True}, 18),
        ({"all_crops": True, "species": [MONARCH, WHITE]}, 12),
    ],
)
def test_species_reason_and_all_narrow_or_widen_the_queue(collection, tmp_path, options, count):
    pipeline.review(workspace=collection.root, export=tmp_path / "some.csv", **options)
    assert len(read_rows(tmp_path / "some.csv")) == count


def test_a_mistyped_species_or_reason_gets_a_suggestion(collection):
    with pytest.raises(pipeline.UserError, match=f"Did you mean {MONARCH}"):
        pipeline.review(workspace=collection.root, species="Danaus plexipus")
    with pytest.raises(pipeline.UserError, match=r"Did you mean 'blurred'\?"):
        pipeline.review(workspace=collection.root, reason="blured")


@pytest.mark.parametrize(
    "saved_as", [{}, {"delimiter": ";", "encoding": "cp1252"}, {"encoding": "utf-16", "delimiter": "\t"}]
)
def test_a_filled_sheet_reaches_the_dataset_however_it_was_saved(collection, sheet, saved_as):
    result = sheet(
        saved_as,
        Danaus0={"decision": " Accept", "sex": "F"},
        Danaus1={"decision": "REJECTED"},
        Pieris1={"correct_species": "vanessa  atalanta"},
    )
    assert (result.decisions, result.status.queued) == (3, 2)
    dataset = collection.dataset()
    assert dataset.loc[collection.id("Danaus0"), "sex"] == "female"
    assert dataset.loc[collection.id("Pieris1"), "species"] == ADMIRAL
    assert collection.manifest("crops").loc[collection.id("Danaus1"), "decided_by"] == "Zoë"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"decision": "maybe"}, "line 4: 'maybe' is not a decision"),
        ({"correct_species": "Pieris rapea"}, "Did you mean Pieris rapae"),
        ({"correct_species": "Pieris sp. (new)"}, "not the Latin name of one species"),
        ({"species": WHITE}, "write it under correct_species"),
        ({"decision": "reject", "correct_species": WHITE}, "Remove one"),
        ({"sample_id": "1.2E+19", "decision": "accept"}, "no crop"),
    ],
)
def test_one_mistake_names_its_line_and_imports_nothing(collection, sheet, cells, message):
    with pytest.raises(pipeline.UserError, match=message):
        sheet(Danaus0={"decision": "accept"}, Danaus1=cells)
    assert not collection.sql("SELECT * FROM decisions")


def test_a_species_marked_as_new_becomes_a_class_with_its_lineage(collection, sheet):
    sheet(Pieris0={"correct_species": "Pieris napi (new)"})
    assert list(collection.dataset().loc[collection.id("Pieris0"), ["species", "family"]]) == [
        "Pieris napi",
        "Pieridae",
    ]


def test_importing_a_sheet_again_does_not_take_back_a_later_decision(collection, sheet):
    sheet(Danaus0={"decision": "accept"})
    with collection.step() as step:
        step.change(Change(collection.id("Danaus0"), "reject"))
    assert sheet(Danaus1={"decision": "reject"}).decisions == 1
    assert collection.crop("Danaus0")["status"] == "rejected"


def test_an_export_replaces_a_sheet_only_once_its_work_is_imported(collection, tmp_path):
    path = tmp_path / "queue.csv"
    pipeline.review(workspace=collection.root, export=path)
    write_rows(path, [row | {"decision": "accept"} for row in read_rows(path)[:2]])
    with pytest.raises(pipeline.UserError, match="not saved"):
        pipeline.review(workspace=collection.root, export=path)
    pipeline.review(workspace=collection.root, import_from=path)
    assert pipeline.review(workspace=collection.root, export=path).shown == 3


def test_exported_text_cannot_become_a_formula(collection, tmp_path):
    collection.sql("UPDATE records SET source_ref = '=1+' || record_id")
    pipeline.review(workspace=collection.root, export=tmp_path / "queue.csv")
    assert all(row["source"].startswith("'=1+") for row in read_rows(tmp_path / "queue.csv"))
