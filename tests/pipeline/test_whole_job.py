"""The product as a user meets it: real commands, real models, from nothing to a trained classifier."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import pipeline
from detector.boxes import TEACHER_NAME, Box
from pipeline.drawing import PATTERNS, draw_photo
from pipeline.stages.demo import PER_SPECIES
from tests.servers import FakeServices


def manifest(root, name):
    return pd.read_parquet(root / "manifests" / f"{name}.parquet")


def modification_times(root):
    return {
        file: file.stat().st_mtime_ns
        for file in root.rglob("*.*")
        if "catalog" not in file.name and file.name != ".lock"
    }


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's workspace, and what the command printed."""
    folder = tmp_path_factory.mktemp("démo with spaces")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PIPELINE_CHECK_SPECIES")
        done = subprocess.run(
            [sys.executable, "-m", "pipeline", "demo", "--json"], cwd=folder, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stderr
    return folder / "demo-dataset", done


def test_the_demo_says_that_it_draws_and_ends_with_a_model_that_has_learnt(demo):
    root, done = demo
    assert "drawn" in done.stderr and "not photos" in done.stderr
    metrics = json.loads(done.stdout)["train"]["metrics"]
    assert metrics == json.loads((root / "runs/run-1/metrics.json").read_text())
    assert metrics["top1"] >= 0.8 and metrics["pending_crops"] >= 3


def test_every_fault_planted_in_the_demo_is_caught(demo):
    photos, crops = manifest(demo[0], "photos"), manifest(demo[0], "crops")
    photos["file"] = photos.source_ref.str.extract(r"([^/\\]+)\.jpg$")
    assert photos.status.value_counts().to_dict() == {
        "kept": len(PATTERNS) * PER_SPECIES + 1,
        "duplicate": 4,
        "rejected": 3,
        "conflict": 2,
    }
    assert set(photos[photos.status == "rejected"].file) == {"half a file", "web page", "blank"}
    pending = photos[photos.photo_id.isin(set(crops.photo_id) - set(crops[crops.status == "accepted"].photo_id))]
    assert sorted(pending.file) == ["00", "meadow", "meadow", "misfiled blue"]
    assert not manifest(demo[0], "dataset").photo_id.isin(pending.photo_id).any()


def test_the_demos_boxes_sit_on_the_drawn_butterflies(demo):
    dataset = manifest(demo[0], "dataset")
    dataset["seed"] = dataset.source_ref.str.extract(r"0([1-9])\.jpg$")
    ious = [
        Box(row.x0, row.y0, row.x1, row.y1).iou(Box(*draw_photo(row.species, int(row.seed))[1]))
        for row in dataset.dropna(subset="seed").itertuples()
    ]
    assert len(ious) == 9 * len(PATTERNS) and sum(iou > 0.75 for iou in ious) >= 0.9 * len(ious)


def test_the_manifests_have_the_documented_columns_and_whole_lineages(demo):
    required = {
        "photos": "record_id photo_id source dataset_key source_ref path species label_basis setting observation_id "
        "observer license attribution life_stage sex width height phash duplicate_group status reason",
        "crops": "sample_id photo_id path x0 y0 x1 y1 score detector status flags queued decided_by",
        "dataset": "sample_id photo_id path x0 y0 x1 y1 order suborder infraorder family subfamily genus species label "
        "split group_id setting source source_ref license attribution",
        "taxa": "order family subfamily genus species label given_names resolved_by resolved_at train shot_group",
    }
    for name, columns in required.items():
        assert set(columns.split()) <= set(manifest(demo[0], name).columns)
    dataset, taxa = manifest(demo[0], "dataset"), manifest(demo[0], "taxa")
    assert dataset[["order", "family", "subfamily", "genus", "species"]].notna().all(axis=None)
    assert all((demo[0] / path).is_file() for path in dataset.path)
    assert taxa.test.sum() == (dataset.split == "test").sum()
    assert taxa.given_names.map(list).tolist() == [[species] for species in taxa.species]


def test_a_second_run_writes_nothing_and_loads_no_network(demo, monkeypatch):
    monkeypatch.delenv("PIPELINE_CHECK_SPECIES")
    before = modification_times(demo[0])
    script = "import pipeline, sys; assert not pipeline.run(workspace=sys.argv[1]).train.trained; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script, demo[0]], capture_output=True, text=True, check=True).stdout
    assert modification_times(demo[0]) == before
    assert "torch" not in modules.split()


def test_help_and_status_import_nothing_heavy(demo):
    for arguments in ["--help"], ["status", "-w", demo[0]]:
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "pipeline", *arguments], capture_output=True, text=True
        )
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert done.returncode == 0 and "typer" in imported
        assert not imported & {"torch", "numpy", "pandas", "pyarrow", "PIL", "requests", "fiftyone"}


def test_status_adds_up_and_a_moved_workspace_is_sound(demo, tmp_path):
    moved = shutil.copytree(demo[0], tmp_path / "moved")
    status = pipeline.status(workspace=moved)
    assert (status.outdated, status.next_command) == ([], "review")
    assert sum(status.samples.values()) == status.crops["accepted"]
    assert {row.species for row in status.species if row.accepted_share < 1} == set(list(PATTERNS)[-2:])
    assert pipeline.verify(workspace=moved).ok
    pipeline.crop(workspace=moved, margin=0.2)
    assert pipeline.status(workspace=moved).outdated == ["split", "train"]


def test_the_demo_stays_out_of_a_real_dataset(tmp_path):
    (tmp_path / "Aglais io").mkdir()
    draw_photo("Aglais io", 0)[0].save(tmp_path / "Aglais io" / "1.jpg")
    pipeline.ingest(tmp_path / "Aglais io", workspace=tmp_path / "real")
    with pytest.raises(pipeline.UserError, match="real dataset"):
        pipeline.demo(workspace=tmp_path / "real")


def test_a_faster_rcnn_learns_from_the_teachers_boxes_and_crop_then_uses_it(demo, tmp_path):
    root = shutil.copytree(demo[0], tmp_path / "copy")
    trained = pipeline.train_detector(workspace=root, epochs=12)
    assert trained.targets == ["butterfly"] and trained.found >= 0.8

    rows = []
    for seed, species in enumerate(list(PATTERNS) * 3, 100):
        photo, box = draw_photo(species, seed)
        (tmp_path / "new" / species).mkdir(parents=True, exist_ok=True)
        photo.save(tmp_path / "new" / species / f"{seed}.jpg")
        rows.append([f"{species}/{seed}.jpg", *box])
    seen = [[f"Aglais io/0{seed}.jpg", *draw_photo("Aglais io", seed)[1]] for seed in range(1, 9)]
    pd.DataFrame(rows + seen, columns=["file", "x0", "y0", "x1", "y1"]).to_csv(tmp_path / "new/boxes.csv", index=False)
    scores = pipeline.evaluate_detector(tmp_path / "new/boxes.csv", workspace=root)
    assert scores.ap50 > 0.9 and scores.left_out >= 4 and scores.photos + scores.left_out == 26

    result = pipeline.crop(workspace=root)
    assert TEACHER_NAME not in result.searched and result.pending == 3
    assert (manifest(root, "crops").detector == trained.name).mean() > 0.8
    assert not pipeline.crop(workspace=root).searched

    elsewhere = tmp_path / "elsewhere"
    pipeline.ingest(*(tmp_path / "new").glob("* *"), workspace=elsewhere)
    assert pipeline.crop(workspace=elsewhere, detector=trained.path).searched[trained.name] == 18
    shutil.rmtree(root)
    assert pipeline.crop(workspace=elsewhere).accepted == 18


def test_four_commands_take_latin_names_to_a_trained_model(shared, tmp_path, command, monkeypatch):
    lineages = {
        "Danaus plexippus": ("Nymphalidae", "Danainae"),
        "Pieris rapae": ("Pieridae", "Pierinae"),
        "Lycaena phlaeas": ("Lycaenidae", "Lycaeninae"),
    }
    (tmp_path / "species.txt").write_text("\n".join(lineages))
    monkeypatch.setenv("PIPELINE_DEVICE", "cpu")
    with FakeServices() as services:
        for name, (family, subfamily) in lineages.items():
            photos = sorted((shared / "photos/leeds" / name).iterdir())[:10]
            services.add_species(name, photos, family=family, subfamily=subfamily)
        for variable, value in services.environment.items():
            monkeypatch.setenv(variable, value)
        for line in "ingest", "review", "split --ratio 0.6 0.1 0.3", "train":
            done = command(*line.split())
            assert done.returncode == 0, done.stderr
    dataset = manifest(tmp_path / "dataset", "dataset")
    assert dataset.split.value_counts().to_dict() == {"train": 18, "test": 9, "val": 3}
    assert {row.species: (row.family, row.subfamily) for row in dataset.itertuples()} == lineages
    assert dataset.license.notna().all() and set(dataset.source) == {"inaturalist"}
    assert json.loads((tmp_path / "dataset/runs/run-1/metrics.json").read_text())["top1"] >= 7 / 9
