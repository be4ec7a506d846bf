"""What stands beside the images, and what the command says and refuses."""

import json
import re
import shlex

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pipeline
from manifests.schemas import LATER_COLUMNS
from pipeline import UserError
from pipeline.exporting import destination, markdown
from pipeline.exporting.privacy import public_id, public_link, public_text
from pipeline.exporting.spreadsheets import as_text, as_written
from pipeline.exporting.terms import terms_section
from pipeline.workspace import exclusive
from tests.pipeline.exporting.kit import FORMULA, KEYS, csv_rows, rows_of


def test_each_photo_is_credited_once_and_no_cell_is_a_formula(original, tmp_path):
    folder = pipeline.export(workspace=original.root, to=tmp_path / "out").folder
    credits = csv_rows(folder / "credits.csv")
    assert [row["photo_id"] for row in credits] == sorted({row["photo_id"] for row in original.rows})
    assert {row["attribution"] for row in credits} == {f"'{FORMULA}", "Jane ([path]", ""}
    assert {row["license_url"] for row in credits if row["license"] == "CC-BY-NC-4.0"} == {
        "https://creativecommons.org/licenses/by-nc/4.0/"
    }
    cells = [cell for path in folder.glob("[cl]*.csv") for row in csv_rows(path) for cell in row.values()]
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    assert FORMULA in {row["attribution"] for row in rows_of(folder)}


def test_gbif_counts_are_of_occurrences_in_the_form_that_its_registry_reads(original, tmp_path):
    result = pipeline.export(workspace=original.root, to=tmp_path / "out")
    assert (result.folder / "gbif_datasets.csv").read_bytes() == f"{KEYS[0]},9\n{KEYS[1]},9\n".encode()
    assert "18 occurrences came through GBIF, from 2 datasets" in (result.folder / "README.md").read_text()


def test_the_command_tells_the_owner_how_to_include_their_photos_and_that_works(root, command):
    first = command("export", "--json")
    assert json.loads(first.stdout)["withheld"]["unknown"] == 3
    advice = re.search(r"^ +pipeline (ingest .*)$", first.stderr, re.MULTILINE)[1]
    assert command(*shlex.split(advice)).returncode == 0
    result = pipeline.export(workspace=root)
    assert (result.withheld["unknown"], result.folder) == (2, root / "exports" / "dataset-folders-2")
    assert "Your name" in {row["attribution"] for row in csv_rows(result.folder / "credits.csv")}


@pytest.mark.parametrize(
    ("format", "allowed", "withheld", "restricted"),
    [("folders", "commercial", 9, {}), ("folders", "cc", 5, {"cc-by-nd": 2}), ("coco", "cc", 5, {})],
)
def test_no_derivatives_forbids_a_crop_but_not_the_whole_photo(
    original, tmp_path, format, allowed, withheld, restricted
):
    result = pipeline.export(format, workspace=original.root, to=tmp_path / "out", allow_licenses=allowed)
    assert (sum(result.withheld.values()), result.restricted) == (withheld, restricted)
    assert ("Do not share" in (result.folder / "README.md").read_text()) == bool(restricted)


def test_an_export_of_links_alone_says_so(original, tmp_path):
    result = pipeline.export("parquet", workspace=original.root, to=tmp_path / "out", allow_licenses="public-domain")
    assert "no images" in result.summary().lower()
    assert len(csv_rows(result.folder / "links.csv")) == len(original.rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "yolo"}, "folders, parquet, webdataset, coco"),
        ({"allow_licenses": "mine"}, "unknown licence 'mine'"),
        ({"release": "../manifests"}, "no release"),
        ({"to": "."}, "not empty"),
        ({"to": "notes.txt"}, "is a file"),
    ],
)
def test_a_mistake_writes_nothing(original, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match=message):
        pipeline.export(workspace=original.root, **{"to": "out"} | options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_damaged_crop_stops_the_export_and_leaves_nothing(root, tmp_path):
    crop = root / rows_of(root)[-1]["path"]
    crop.write_bytes(crop.read_bytes()[:-9])
    with pytest.raises(UserError, match="damaged"):
        pipeline.export("webdataset", workspace=root, to=tmp_path / "out", allow_licenses="any")
    assert not (tmp_path / "out").exists()


def test_a_killed_export_is_replaced_but_a_running_one_is_left_alone(original, tmp_path):
    unfinished = tmp_path / "out" / destination.UNFINISHED
    (unfinished / "contents" / "stale").mkdir(parents=True)
    with exclusive(unfinished), pytest.raises(UserError, match="Another command"):
        pipeline.export(workspace=original.root, to=tmp_path / "out")
    assert (unfinished / "contents" / "stale").exists()
    pipeline.export(workspace=original.root, to=tmp_path / "out")
    assert not unfinished.exists() and not (tmp_path / "out" / "stale").exists()


def test_a_table_from_version_0_1_is_sound_and_gains_its_columns_when_they_are_needed(root):
    path = root / "manifests" / "dataset.parquet"
    whole = pq.read_table(path)
    pq.write_table(whole.drop_columns(list(LATER_COLUMNS)), path)
    checked = pipeline.verify(workspace=root)
    assert (checked.faults, checked.notes) == ([], [])
    assert pipeline.export("coco", workspace=root).samples == len(whole)
    assert pq.read_table(path) == whole


def test_the_terms_count_photos_by_duty(original):
    text = terms_section(original.root / "manifests" / "dataset.parquet")
    assert "| table | CC-BY-4.0 | 8 |" in text and "Credit is required for 15 photos" in text
    assert "Commercial use is not licensed for 2 photos" in text and "No licence is known for 3 photos" in text
    assert markdown.table(["a"], [["x|<b>\n[y](z)"]]).splitlines()[2] == r"| x\|\<b\> \[y\](z) |"


@pytest.mark.parametrize(
    "path",
    ["/home/jane/x.jpg", "/Users/Jane Doe/a (1).jpg", r"C:\Users\jane", "d:/jane", r"\\nas\jane", "//nas/jane/x",
     "~/jane", "../jane/x.jpg", "file:///home/jane", "smb://nas/jane"],
)  # fmt: skip
@pytest.mark.parametrize("before", ["", "own:", "Photo by J. D., ", "https://example.org/a ("])
def test_paths_are_taken_out(before, path):
    assert "jane" not in public_text(before + path).lower() + public_id(before + path).lower()
    assert public_link(path) is None and public_id(before + path) != public_id(before + path + "2")


@pytest.mark.parametrize(
    "text", ["Jane / NHM / London", "(c) A/B, 1/2/2020", "NHM/12/3", "occurrence:https://example.org/a-/b/c?to=/d/e"]
)
def test_other_slashes_stay(text):
    assert public_text(text) == public_id(text) == text


def test_a_password_is_taken_out_of_a_link():
    assert public_link("https://jane:secret@example.org/@a/b.jpg") == "https://example.org/@a/b.jpg"


@given(st.text("=+-@ \t\ra1", max_size=5))
def test_any_text_is_safe_in_a_cell_and_can_be_read_back(text):
    assert not as_text(text).lstrip().startswith(("=", "+", "-", "@")) and as_written(as_text(text)) == text
