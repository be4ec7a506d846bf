import json
import shutil

import pandas as pd
import pytest

import pipeline
from pipeline.drawing import draw_photo
from pipeline.training.batches import training_steps
from pipeline.training.loop import Trainer
from pipeline.training.recipes import PAPER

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
        "[crop]\nwhole = true\n[train]\nside = 64\nepochs = 2\nbatch_size = 6"
    )
    pipeline.split(workspace=folder / "dataset")
    return folder / "dataset"


@pytest.fixture
def root(template, tmp_path, monkeypatch):
    monkeypatch.setenv("PIPELINE_DEVICE", "cpu")
    return shutil.copytree(template, tmp_path / "dataset")


def test_an_interrupted_run_resumes_to_the_weights_of_an_unbroken_one(root, monkeypatch, capsys):
    unbroken = pipeline.train(workspace=root, name="unbroken", epochs=3)

    def interrupt(trainer):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_report", interrupt)
        pipeline.train(workspace=root, name="broken", epochs=3)
    assert pipeline.status(workspace=root).next_command == "train"
    resumed = pipeline.train(workspace=root)
    assert resumed.name == "broken" and "Resuming after epoch 1" in capsys.readouterr().err
    for file in "weights.safetensors", "metrics.json":
        assert (resumed.folder / file).read_bytes() == (unbroken.folder / file).read_bytes()
    assert not (resumed.folder / "checkpoint.pt").exists()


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


def test_the_papers_recipe_runs_on_another_backbone(root):
    result = pipeline.train(workspace=root, recipe="paper", backbone="resnet18.a1_in1k", epochs=1)
    recipe = json.loads((result.folder / "settings.json").read_text())["recipe"]
    assert (recipe["optimiser"], recipe["learning_rate"]) == ("sgd-step", PAPER.learning_rate)
    assert result.metrics["top5"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backbone": "resnet5000"}, "--backbone"),
        ({"backbone": "resnet18.no_such_weights"}, "--backbone"),
        ({"name": "../outside"}, "cannot name a run"),
        ({"epochs": 0}, "epochs"),
        ({"recipe": "best"}, "'default' or 'paper'"),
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


def test_only_a_last_batch_of_one_is_dropped():
    assert [training_steps(count, 8) for count in (2, 8, 9, 10)] == [1, 1, 1, 2]
