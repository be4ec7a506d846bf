"""`split` and `verify` after the real stages, on image files."""

import json
import shutil
import sqlite3
from contextlib import closing

import pyarrow.parquet as pq
import pytest
from PIL import ImageEnhance, ImageOps

import pipeline
from pipeline.drawing import PATTERNS, draw_photo
from pipeline.images import open_image
from pipeline.stages.crop import crop

SPECIES = list(PATTERNS)[:2]


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    root = tmp_path_factory.mktemp("prepared")
    for species in SPECIES:
        (root / "photos" / species).mkdir(parents=True)
        for seed in range(10):
            draw_photo(species, seed)[0].save(root / "photos" / species / f"{seed}.jpg")
    pipeline.ingest(root / "photos", workspace=root / "dataset")
    crop(workspace=root / "dataset", whole=True)
    return root


@pytest.fixture
def dataset(prepared, tmp_path):
    """The default workspace of the `command` fixture."""
    return shutil.copytree(prepared / "dataset", tmp_path / "dataset")


def rows(dataset):
    return pq.read_table(dataset / "manifests" / "dataset.parquet").to_pylist()


def test_the_command_splits_prints_json_and_names_the_next_step(dataset, command):
    done = command("split", "--ratio", 80, 0, 20, "--json")
    assert done.returncode == 0, done.stderr
    assert [json.loads(done.stdout)[split] for split in ("train", "val", "test")] == [16, 0, 4]
    assert "Next: pipeline train" in done.stderr
    assert all(row["family"] and (dataset / row["path"]).is_file() for row in rows(dataset))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--ratio", 6, 1, 2], "adds up to 9"), (["--test-source", "nowhere"], "test split would be empty")],
)
def test_a_mistake_gets_one_message_and_no_traceback(dataset, command, arguments, cause):
    done = command("split", *arguments)
    assert done.returncode == 1
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_a_ratio_edited_in_the_settings_file_overrides_an_earlier_option(dataset):
    pipeline.split(workspace=dataset, ratio=(0.8, 0, 0.2))
    (dataset / "pipeline.toml").write_text("[split]\nratio = [50, 20, 30]\n")
    result = pipeline.split(workspace=dataset)
    assert (result.train, result.val, result.test) == (10, 4, 6)


def test_the_order_of_ingest_does_not_change_the_first_split(prepared, dataset, tmp_path):
    for number, photo in enumerate(sorted((prepared / "photos").glob("*/*"), reverse=True)):
        folder = tmp_path / f"batch {number % 2}" / photo.parent.name
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, folder / f"IMG_{number}.jpg")
    for batch in "batch 1", "batch 0":
        pipeline.ingest(tmp_path / batch, workspace=tmp_path / "other")
    crop(workspace=tmp_path / "other", whole=True)
    outcomes = []
    for workspace in dataset, tmp_path / "other":
        pipeline.split(workspace=workspace)
        outcomes.append([(row["sample_id"], row["split"], row["group_id"]) for row in rows(workspace)])
    assert outcomes[0] == outcomes[1]


def test_split_finds_new_mirrored_and_larger_copies_itself_and_they_take_their_originals_splits(dataset, tmp_path):
    pipeline.split(workspace=dataset)
    before = {row["photo_id"]: row for row in rows(dataset)}
    for photo_id, row in before.items():
        photo = open_image(next(dataset.glob(f"photos/**/{photo_id}*")))
        (tmp_path / "more" / row["species"]).mkdir(parents=True, exist_ok=True)
        ImageOps.scale(ImageOps.mirror(photo), 1.5).save(tmp_path / "more" / row["species"] / f"{photo_id}.jpg")
    pipeline.ingest(tmp_path / "more", workspace=dataset)
    pipeline.split(workspace=dataset, seed=1)
    after = rows(dataset)
    assert len(after) == 20
    assert {row["photo_id"] for row in after} != before.keys()
    for row in after:
        original = before.get(row["photo_id"]) or before[row["source_ref"][-68:-4]]
        assert row["split"] == original["split"]
    assert pipeline.verify(workspace=dataset).ok


def test_photos_that_are_edited_in_place_keep_their_splits(prepared, tmp_path):
    photos, workspace = shutil.copytree(prepared / "photos", tmp_path / "photos"), tmp_path / "dataset"

    def splits():
        pipeline.ingest(photos, workspace=workspace)
        crop(workspace=workspace, whole=True)
        pipeline.split(workspace=workspace)
        return {row["source_ref"]: row["split"] for row in rows(workspace)}

    before = splits()
    for path in photos.glob("*/*"):
        ImageEnhance.Brightness(open_image(path)).enhance(1.1).save(path)
    assert splits() == before


def test_verify_passes_a_sound_workspace_and_names_missing_and_damaged_files(dataset, command):
    pipeline.split(workspace=dataset)
    done = command("verify")
    assert (done.returncode, done.stderr) == (0, "verify: no fault in 40 files, 20 records, 20 samples, 0 runs.\n")

    gone, flipped = sorted(dataset.glob("photos/**/*.jpg"))[:2]
    gone.unlink()
    flipped.write_bytes(flipped.read_bytes()[::-1])
    emptied = rows(dataset)[0]["path"]
    (dataset / emptied).write_bytes(b"")
    done = command("verify", "--json")
    assert done.returncode == 1
    assert {fault["problem"]: fault["items"] for fault in json.loads(done.stdout)["faults"]} == {
        "Photos are missing": [gone.relative_to(dataset).as_posix()],
        "Photos are damaged": [flipped.relative_to(dataset).as_posix()],
        "Crops are damaged": [emptied],
    }
    quick = pipeline.verify(workspace=dataset, quick=True)
    assert [fault.problem for fault in quick.faults] == ["Photos are missing", "Crops are damaged"]


def test_verify_reports_a_catalog_with_a_damaged_page(dataset):
    with closing(sqlite3.connect(dataset / "catalog.sqlite")) as catalog:
        [(page, size)] = catalog.execute(
            "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = 'records'"
        )
    with (dataset / "catalog.sqlite").open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    assert [fault.problem for fault in pipeline.verify(workspace=dataset).faults] == ["The catalog is damaged"]
