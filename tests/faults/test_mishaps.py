import os
import shutil
import unicodedata
from pathlib import Path

import pytest

import pipeline
from pipeline import UserError
from pipeline.exporting.destination import filling, require_free
from tests.faults.kit import files, manifests, spoil

ODD_NAME = unicodedata.normalize("NFD", "été [2024] #1 100% l'œuf 蝶?")


def test_a_workspace_that_moves_between_stages_ends_as_one_that_stayed(built, tmp_path):
    root = tmp_path / "first"
    pipeline.ingest(built / "photos", workspace=root)
    stages = {
        pipeline.dedup: {},
        pipeline.crop: {"whole": True},
        pipeline.split: {},
        pipeline.release: {"name": "v1"},
        pipeline.export: {"release": "v1", "allow_licenses": "any"},
        pipeline.ingest: {},
    }
    for number, (stage, options) in enumerate(stages.items()):
        root = root.rename(tmp_path / f"{ODD_NAME} {number}")
        stage(workspace=root, **options)
    assert manifests(root) == manifests(built / "dataset")
    assert pipeline.verify(workspace=root).ok and pipeline.status(workspace=root).outdated == ["train"]
    assert list(tmp_path.iterdir()) == [root]


def test_a_workspace_whose_name_is_not_utf8_gets_the_remedy(built, tmp_path):
    with pytest.raises(UserError, match="Rename that folder"):
        pipeline.ingest(built / "photos", workspace=tmp_path / os.fsdecode(b"donn\xe9es"))
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("mishap", [Path.unlink, spoil])
def test_a_photo_lost_before_it_is_cropped_stops_the_stage_and_a_repair_lets_it_go_on(built, tmp_path, mishap):
    pipeline.ingest(built / "photos", workspace=tmp_path)
    pipeline.dedup(workspace=tmp_path)
    lost = tmp_path / next(row["photo_path"] for row in manifests(built / "dataset")["dataset"][8:])
    mishap(lost)
    with pytest.raises(UserError, match=f"{lost.name} has gone missing or is damaged.*verify --repair"):
        pipeline.crop(workspace=tmp_path, whole=True)
    assert pipeline.verify(workspace=tmp_path, repair=True).ok
    pipeline.split(workspace=tmp_path)
    assert manifests(tmp_path) == manifests(built / "dataset")
    assert files(tmp_path, "photos", "crops") == files(built / "dataset", "photos", "crops")


@pytest.mark.parametrize("mishap", [Path.unlink, spoil])
def test_a_photo_lost_before_dedup_leaves_no_wrong_verdict_behind(built, tmp_path, mishap, capsys):
    pipeline.ingest(built / "photos", workspace=tmp_path)
    mishap(
        tmp_path
        / next(row["path"] for row in manifests(built / "dataset")["photos"] if "mirrored" in row["source_ref"])
    )
    assert pipeline.dedup(workspace=tmp_path).rejected == 1
    assert "verify --repair" in capsys.readouterr().err
    assert pipeline.verify(workspace=tmp_path, repair=True).ok
    pipeline.crop(workspace=tmp_path, whole=True)
    pipeline.split(workspace=tmp_path)
    assert manifests(tmp_path) == manifests(built / "dataset")


def test_a_damaged_crop_is_never_given_to_a_model(root):
    dataset = pipeline.load_dataset("train", workspace=root)
    for crop in root.glob("crops/*/*"):
        spoil(crop)
    with pytest.raises(UserError, match="verify --repair"):
        dataset[0]


def test_a_deleted_cache_changes_nothing(built, root):
    shutil.rmtree(root / "cache")
    pipeline.split(workspace=root, reshuffle=True)
    assert manifests(root) == manifests(built / "dataset")


def test_an_export_stopped_as_it_moves_into_place_never_passes_for_a_whole_one(tmp_path, monkeypatch):
    folder, rename = tmp_path / "export", Path.rename

    def stopping(path, target):
        if target.parent == folder and files(folder).keys() & {"train", "test"}:
            with pytest.raises(UserError, match="cut short"):  # as a kill would leave it
                require_free(folder)
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", stopping)
    with pytest.raises(KeyboardInterrupt), filling(folder) as contents:
        for name in "train", "test":
            (contents / name).write_text(name)
    assert not folder.exists()
