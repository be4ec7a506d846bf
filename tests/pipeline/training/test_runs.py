import json
import os
import shutil
import subprocess
import sys
import time
from unittest.mock import Mock, PropertyMock

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import pipeline
from pipeline.checkpoints import Bookmark
from pipeline.drawing import draw_photo
from pipeline.images import open_image
from pipeline.training import pruning, store
from pipeline.training.classifier import load_classifier
from pipeline.training.journal import Journal
from pipeline.training.loop import Trainer
from pipeline.training.methods import METHODS
from pipeline.workspace import exclusive

LIGHT = "mobilenetv3_small_100.lamb_in1k"
SPECIES = ["Danaus plexippus", "Pieris rapae", "Polyommatus icarus"]


def add_crops(folder, species, seeds):
    (folder / species).mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        photo, box = draw_photo(species, seed)
        photo.crop(box).save(folder / species / f"{seed}.jpg")


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    for species in SPECIES:
        add_crops(folder / "photos", species, range(10))
    pipeline.ingest(folder / "photos", workspace=folder / "dataset")
    (folder / "dataset/pipeline.toml").write_text(
        f'[crop]\nwhole = true\n[train]\nbackbone = "{LIGHT}"\nside = 64\nepochs = 2\nbatch_size = 6'
    )
    pipeline.split(workspace=folder / "dataset")
    return folder / "dataset"


@pytest.fixture(scope="module")
def real_photos(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    for species in "Danaus plexippus", "Pieris rapae", "Battus philenor":
        (folder / "photos" / species).mkdir(parents=True)
        for photo in sorted(next((shared / "photos/longtail").glob(species.replace(" ", "?"))).iterdir())[:28]:
            shutil.copy(photo, folder / "photos" / species)
    pipeline.ingest(folder / "photos", workspace=folder / "dataset")
    pipeline.crop(workspace=folder / "dataset", whole=True)
    return folder / "dataset"


@pytest.fixture
def root(template, tmp_path, monkeypatch):
    monkeypatch.setenv("PIPELINE_DEVICE", "cpu")
    return shutil.copytree(template, tmp_path / "dataset")


def settings_of(result):
    return json.loads((result.folder / "settings.json").read_text())


def log_of(result):
    return pd.read_json(result.folder / "log.jsonl", lines=True)


def same_model(one, other):
    return all(
        (one.folder / file).read_bytes() == (other.folder / file).read_bytes()
        for file in ("weights.safetensors", "metrics.json", "calibration.json")
    )


@pytest.mark.parametrize(
    ("options", "after"),
    [({"tuned_blocks": 1}, 1), ({"recipe": "insects"}, 1), ({"method": "drc"}, 2), ({"method": "drc"}, 3)],
)
def test_an_interrupted_run_resumes_to_the_weights_of_an_unbroken_one(root, monkeypatch, capsys, options, after):
    unbroken = pipeline.train(workspace=root, name="unbroken", seed=1, **options)
    shutil.rmtree(root / "cache")

    def interrupt(journal, new):
        if len(journal.entries) == after:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal, "_publish", interrupt)
        pipeline.train(workspace=root, name="broken", seed=1, **options)
    assert pipeline.status(workspace=root).next_command == "train"
    resumed = pipeline.train(workspace=root)
    assert resumed.name == "broken" and f"Resuming after epoch {after}" in capsys.readouterr().err
    assert same_model(resumed, unbroken) and not (resumed.folder / "checkpoint.pt").exists()
    events = EventAccumulator(str(resumed.folder / "tensorboard")).Reload().Scalars("loss")
    assert sorted(event.step for event in events) == log_of(unbroken).epoch.tolist()


@pytest.mark.parametrize(
    ("options", "saves"),
    [({"keep_rate": 0.5}, [1, 4]), ({"recipe": "insects"}, [2, 1]), ({"method": "drc"}, [7]), ({"method": "pmg"}, [1])],
)
def test_a_run_stopped_within_epochs_resumes_there_to_the_same_weights(root, monkeypatch, capsys, options, saves):
    """`saves` are the steps that each command takes. An epoch has three."""
    unbroken, save = pipeline.train(workspace=root, name="unbroken", **options), Bookmark.save

    def stop(bookmark, state):
        save(bookmark, state)
        raise KeyboardInterrupt

    for count in saves:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Bookmark, "is_due", PropertyMock(side_effect=[False] * (count - 1) + [True]))
            patch.setattr(Bookmark, "save", stop)
            pipeline.train(workspace=root, name="broken", **options)
    resumed = pipeline.train(workspace=root)
    assert capsys.readouterr().err.count("Resuming after step") == len(saves)
    assert same_model(resumed, unbroken) and not list(resumed.folder.glob("*.pt"))
    assert log_of(resumed).drop(columns="seconds").equals(log_of(unbroken).drop(columns="seconds"))


def test_an_unfinished_run_of_format_1_resumes(root, monkeypatch):
    options = {"keep_rate": 0.5, "epochs": 3}
    unbroken = pipeline.train(workspace=root, name="unbroken", recipe="fine-tune", **options)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal, "_publish", Mock(side_effect=KeyboardInterrupt))
        pipeline.train(workspace=root, name="old", recipe="fine-tune", **options)
    folder, settings = root / "runs/old", settings_of(unbroken)
    old = {
        key: settings[key] for key in ("method", "started_at", "keep_rate", "preprocessing", "dataset_hash", "species")
    }
    asked = {key: settings["asked"][key] for key in ("backbone", "side", "batch_size", *options)}
    old["asked"] = asked | {"recipe": "default", "keep_warmup_epochs": 10}
    old["recipe"] = dict(list(settings["recipe"].items())[:8])
    (folder / "settings.json").write_text(json.dumps(old | {"pending_crops": 0}))
    checkpoint = torch.load(folder / "checkpoint.pt")
    checkpoint["peers"] = checkpoint.pop("method")
    torch.save(checkpoint, folder / "checkpoint.pt")
    assert same_model(pipeline.train(workspace=root, name="old", **options), unbroken)


def test_a_killed_command_resumes_to_the_same_weights(root):
    line = [sys.executable, "-m", "pipeline", "train", "-w", root, "--name", "killed", "--epochs", "12"]
    with subprocess.Popen(line, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (root / "runs/killed/log.jsonl").exists():
            time.sleep(0.01)
        process.kill()
    resumed = pipeline.train(workspace=root)
    assert resumed.trained and same_model(resumed, pipeline.train(workspace=root, name="unbroken", epochs=12))


def test_two_processes_under_torchrun_train_one_run(root):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    line = [*torchrun, "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "pipeline", "train", "-w", root]
    # In the default recipe no batch norm learns, so the halves of a batch add up to the whole.
    done = subprocess.run([*line, "--method=ensemble", "--json"], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("in 2 processes") == 1 and json.loads(done.stdout)["name"] == "run-1"
    refused = subprocess.run([*line, "--method=best"], capture_output=True, text=True, timeout=600)
    assert refused.returncode and "Error: method" in refused.stderr
    alone = pipeline.train(workspace=root, name="alone", method="ensemble")
    together = pd.read_json(root / "runs/run-1/log.jsonl", lines=True)
    np.testing.assert_allclose(together[["loss", "val_loss"]], log_of(alone)[["loss", "val_loss"]], rtol=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_real_photos_and_loads_again(real_photos, method):
    options = {"recipe": "fine-tune", "backbone": LIGHT, "side": 64, "epochs": 5, "batch_size": 8}
    result = pipeline.train(workspace=real_photos, method=method, learning_rate=1e-3, **options)
    assert result.metrics["top1"] >= 0.7  # chance is a third
    answers_agree(real_photos, result)


@pytest.mark.parametrize("options", [{}, {"tuned_blocks": 2}, {"tuned_blocks": 2, "augmentation": "shift"}])
@pytest.mark.parametrize("method", ["pln-dpm", "bbn", "ride"])
def test_frozen_layers_are_saved_with_the_model(root, method, options):
    answers_agree(root, pipeline.train(workspace=root, recipe="quick", method=method, **options))


def answers_agree(root, result):
    classifier = load_classifier(result.folder)
    test = pd.read_parquet(result.folder / "dataset.parquet").query("split == 'test'")
    pixels = np.stack([classifier.preprocessing.pixels(open_image(root / path)) for path in test.path])
    with torch.no_grad():
        confidence = (classifier(torch.from_numpy(pixels)).logits / classifier.temperature).softmax(1).amax(1)
    stored = pd.read_parquet(result.folder / "predictions.parquet").confidence
    assert np.median(np.abs(confidence.numpy() - stored)) < 0.03  # training may have computed in bfloat16


def test_the_default_is_pln_dpm_with_selection_and_penalty_and_lists_its_departures(root, capsys):
    (root / "pipeline.toml").write_text("[crop]\nwhole = true\n[train]\nside = 64")
    result = pipeline.train(workspace=root)
    settings, said = settings_of(result), capsys.readouterr().err
    assert settings["method"] == "pln-dpm" and settings["asked"]["penalty"] > 0
    assert log_of(result).used_share.iloc[-1] < 1 and result.metrics["top1"] == 1
    assert "pooling second-order (paper: average)" in settings["departures"]
    assert said.index(settings["recipe"]["backbone"]) < said.index("Expected time") < said.index("epoch 1/")
    assert (result.folder / "curves.png").stat().st_size > 5000


def features(root):
    """Each file with its number, which changes if it is written again."""
    return {file: file.stat().st_ino for file in sorted(root.glob("cache/features/*/*/*"))}


def test_frozen_features_are_computed_once_and_only_damaged_or_new_ones_after_that(root, tmp_path):
    first = pipeline.train(workspace=root, recipe="quick")
    sound = features(root)
    sound.popitem()[0].write_bytes(b"short")
    assert same_model(first, pipeline.train(workspace=root, recipe="quick", name="again"))
    add_crops(tmp_path / "more", SPECIES[0], [50, 51])
    pipeline.ingest(tmp_path / "more", workspace=root)
    grown = pipeline.train(workspace=root)
    assert len(sound) == 29 and len(features(root)) == 32 and sound.items() < features(root).items()
    shutil.rmtree(root / "cache")
    assert same_model(grown, pipeline.train(workspace=root, name="afresh"))


def test_features_of_other_settings_go_when_old_or_large_but_not_beside_a_training_run(root, monkeypatch):
    pipeline.train(workspace=root, side=32)
    small = features(root)
    for file in list(small)[:4]:
        os.utime(file, (0, 0))
    unfinished = pipeline.train(workspace=root, side=32, seed=1).folder  # which uses those four again
    assert features(root) == small and all(file.stat().st_mtime for file in small)
    for file in list(small)[:4]:
        os.utime(file, (0, 0))
    (unfinished / "metrics.json").unlink()
    with exclusive(unfinished):
        pipeline.train(workspace=root, side=64)
    own = features(root).keys() - small.keys()
    assert len(features(root)) == 60
    pipeline.train(workspace=root, side=64, seed=1)
    assert features(root).keys() == own | set(list(small)[4:])
    monkeypatch.setattr(pruning, "SPARE_SHARE", 0)
    pipeline.train(workspace=root, side=64, seed=2)
    assert features(root).keys() == own and len(list(root.glob("cache/features/*"))) == 1


def test_with_nothing_to_do_no_command_loads_a_table_or_a_network(root):
    pipeline.train(workspace=root)
    first = pipeline.compare(workspace=root)
    assert pipeline.compare(workspace=root) == first
    code = f"""import sys, pipeline
assert not pipeline.train(workspace={str(root)!r}).trained
assert not pipeline.evaluate(workspace={str(root)!r}, report=False).evaluated
pipeline.compare(workspace={str(root)!r})
print(*{{"torch", "pyarrow", "pandas", "matplotlib"}} & sys.modules.keys())"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
    first.report.unlink()
    assert pipeline.compare(workspace=root) == first and first.report.exists()
    pipeline.train(workspace=root, seed=1)
    assert pipeline.compare(workspace=root).models[0]["seeds"] == 2


def test_with_no_room_on_disk_the_frozen_layers_run_in_each_step(root, monkeypatch):
    monkeypatch.setattr(store, "MOST_MEMORY", 0)
    monkeypatch.setattr(store, "DISK_SHARE", 0)
    answers_agree(root, pipeline.train(workspace=root))
    assert len(list((root / "cache").glob("features/*/*/*"))) < 10


def test_weights_from_a_file_are_recorded_by_content_and_not_by_path(root, tmp_path, monkeypatch):
    network = timm.create_model("test_resnet")
    save_file(network.state_dict(), tmp_path / "mine.safetensors")
    monkeypatch.chdir(tmp_path)
    result = pipeline.train(workspace=root, backbone="test_resnet", weights="mine.safetensors")
    assert "mine.safetensors" not in (result.folder / "settings.json").read_text()
    stored = load_file(result.folder / "weights.safetensors")
    assert stored["trunk.layers.network.network.conv1.0.weight"].equal(network.state_dict()["conv1.0.weight"])
    monkeypatch.chdir(root)
    assert not pipeline.train(workspace=root).trained
    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "mine.safetensors")
    assert pipeline.train(workspace=root).name == "run-2"


def test_a_backbone_that_cannot_be_cut_is_trained_whole_or_refused(root, tmp_path):
    save_file(timm.create_model("tiny_vit_5m_224").state_dict(), tmp_path / "hybrid.safetensors")
    options = {"backbone": "tiny_vit_5m_224", "weights": tmp_path / "hybrid.safetensors", "epochs": 1}
    with pytest.raises(pipeline.UserError, match="no map for second-order pooling"):
        pipeline.train(workspace=root, recipe="quick", **options)
    recipe = settings_of(pipeline.train(workspace=root, **options))["recipe"]
    assert (recipe["tuned_blocks"], recipe["pooling"]) == (None, "average")


def test_a_student_learns_half_from_its_teacher_unless_that_would_leak(root, monkeypatch):
    pipeline.train(workspace=root, name="teacher", side=96)
    seen, step = [], Trainer.step
    monkeypatch.setattr(
        Trainer, "step", lambda self, batch, optimiser: seen.append(batch.targets) or step(self, batch, optimiser)
    )
    student = pipeline.train(workspace=root, method="plain", teacher="teacher", label_smoothing=0.3)
    assert settings_of(student)["asked"]["teacher"] == "teacher"
    assert torch.cat(seen).amax(1).median() == pytest.approx((0.8 + 1) / 2)

    rows = pd.read_parquet(root / "runs/teacher/dataset.parquet")
    rows.assign(split="train").to_parquet(root / "runs/teacher/dataset.parquet")
    for teacher in "teacher", student.name:
        with pytest.raises(pipeline.UserError, match="'teacher' was trained on the photos of 12 crops"):
            pipeline.train(workspace=root, teacher=teacher)


def test_the_second_papers_recipe_stops_when_the_training_loss_stalls(root, monkeypatch):
    losses = iter([3, 2, *[2.5] * 50])
    monkeypatch.setattr(Trainer, "epoch", lambda *arguments: {"loss": next(losses)})
    result = pipeline.train(workspace=root, recipe="insects", epochs=40)
    assert len(log_of(result)) == 12 and settings_of(result)["method"] == "plain"


def test_a_release_is_trained_on_as_it_was_frozen(root, tmp_path):
    pipeline.release("v1", workspace=root)
    add_crops(tmp_path / "more", "Aglais io", [0])
    pipeline.ingest(tmp_path / "more", workspace=root)
    assert settings_of(pipeline.train(workspace=root, release="v1"))["species"] == SPECIES


def test_a_run_is_scored_on_its_own_test_rows_and_never_overwritten(root, tmp_path):
    first = pipeline.train(workspace=root)
    snapshot, predictions = (pd.read_parquet(first.folder / f"{name}.parquet") for name in ("dataset", "predictions"))
    assert predictions.sample_id.tolist() == snapshot[snapshot.split == "test"].sample_id.tolist()
    assert first.metrics["top1"] == (predictions.species == predictions.predicted).mean()
    assert not pipeline.train(workspace=root).trained

    add_crops(tmp_path / "more", "Aglais io", [0])  # a species of one photo
    pipeline.ingest(tmp_path / "more", workspace=root)
    with pytest.raises(pipeline.UserError, match="Choose a new --name"):
        pipeline.train(workspace=root, name="run-1")
    second = pipeline.train(workspace=root)
    assert second.name == "run-2"
    assert json.loads((second.folder / "settings.json").read_text())["species"] == [*SPECIES, "Aglais io"]
    assert pd.read_parquet(first.folder / "dataset.parquet").equals(snapshot)


def test_with_no_val_or_test_split_the_last_epoch_is_kept_and_nothing_is_scored(root):
    pipeline.split(workspace=root, ratio=[1, 0, 0])
    result = pipeline.train(workspace=root)
    assert (result.metrics["best_epoch"], result.metrics["top1"]) == (2, None)
    assert "test split is empty" in result.summary()


def test_selection_drops_samples_once_a_keep_rate_is_set(root):
    with (root / "pipeline.toml").open("a") as file:
        file.write("\nkeep_rate = 0.3\nkeep_warmup_epochs = 2")
    log = pd.read_json(pipeline.train(workspace=root).folder / "log.jsonl", lines=True)
    assert log.keep_rate.tolist() == pytest.approx([1, 0.3])
    assert log.used_share[0] == 1 > log.used_share[1]


def test_the_papers_recipe_is_the_published_one(root, tmp_path):
    (root / "pipeline.toml").write_text("[crop]\nwhole = true\n[train]\nside = 32")
    save_file(timm.create_model("resnest50d").state_dict(), tmp_path / "resnest.safetensors")
    result = pipeline.train(workspace=root, recipe="paper", weights=tmp_path / "resnest.safetensors", epochs=1)
    settings = settings_of(result)
    published = {"backbone": "resnest50d.in1k", "batch_size": 8, "learning_rate": 2e-3, "weight_decay": 1e-5}
    assert published.items() <= settings["recipe"].items() and settings["recipe"]["optimiser"] == "sgd-step"
    departed = [departure.split()[0] for departure in settings["departures"]]
    assert departed == ["side", "epochs", "keep_warmup_epochs", "temperature_form", "kl_cap"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backbone": "resnet5000"}, "--backbone"),
        ({"backbone": "resnet18.no_such_weights"}, "--backbone"),
        ({"name": "../outside"}, "cannot name a run"),
        ({"epochs": 0}, "epochs"),
        ({"recipe": "best"}, "'default', 'quick'"),
        ({"methods": "pln"}, "Did you mean 'method'"),
        ({"recipe": "quick", "method": "pmg"}, "only heads"),
        ({"teacher": "nobody"}, "no finished run"),
        ({"release": "v9"}, "no release"),
        ({"weights": "gone.safetensors"}, "no file"),
    ],
)
def test_a_mistaken_option_leaves_no_run_and_is_not_remembered(root, options, message):
    with pytest.raises(pipeline.UserError, match=message):
        pipeline.train(workspace=root, **options)
    assert not (root / "runs").exists()
    with pipeline.workspace.open_workspace(root) as opened:
        assert opened.catalog.recall("options.train") is None


def test_a_loss_that_is_not_finite_stops_the_run(root):
    with (root / "pipeline.toml").open("a") as file:
        file.write("\nlearning_rate = 1e30")
    with pytest.raises(pipeline.UserError, match="stopped being finite"):
        pipeline.train(workspace=root)


def test_one_species_is_not_enough(tmp_path):
    add_crops(tmp_path / "photos", "Aglais io", range(4))
    with pytest.raises(pipeline.UserError, match="at least two species"):
        pipeline.run(tmp_path / "photos", workspace=tmp_path / "dataset", whole=True)
