import json
import shutil

import pandas as pd
import pytest
from PIL import Image, ImageOps
from sklearn.metrics import accuracy_score, f1_score

import pipeline
from pipeline.drawing import draw_photo

SPECIES = ["Danaus plexippus", "Pieris rapae", "Polyommatus icarus"]
SETTINGS = "[crop]\nwhole = true\n[train]\nside = 64"


def draw(folder, species, seeds, filed_as=None):
    (folder := folder / (filed_as or species)).mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        draw_photo(species, seed)[0].save(folder / f"{seed}.jpg")


def collect(photos, root):
    pipeline.ingest(photos, workspace=root)
    (root / "pipeline.toml").write_text(SETTINGS)
    return root


def write_specimens(folder, numbers):
    (folder / "metadata.csv").write_text("file,specimen\n" + "".join(f"{file},{number}\n" for file, number in numbers))


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluation")
    for species in SPECIES:
        draw(folder / "photos", species, range(8))
    write_specimens(folder / "photos", [(f"{SPECIES[1]}/{seed}.jpg", seed) for seed in range(8)])
    root = collect(folder / "photos", folder / "dataset")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PIPELINE_DEVICE", "cpu")
        pipeline.train(workspace=root, backbone="mobilenetv3_small_100.lamb_in1k", epochs=1, batch_size=7)
    return root


@pytest.fixture
def root(template, tmp_path, monkeypatch):
    monkeypatch.setenv("PIPELINE_DEVICE", "cpu")
    return shutil.copytree(template, tmp_path / "dataset")


def table(folder, name):
    return pd.read_parquet(folder / f"{name}.parquet")


def files(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.iterdir() if path.is_file()}


def test_it_extends_what_training_wrote_and_then_does_only_what_is_missing(root, command):
    folder = root / "runs/run-1"
    trained, answers = json.loads((folder / "metrics.json").read_text()), table(folder, "predictions")
    figures = pipeline.evaluate(workspace=root, report=False)
    assert figures.report is None and {key: figures.metrics[key] for key in trained} == trained
    pd.testing.assert_frame_equal(table(folder, "predictions")[answers.columns], answers, check_dtype=False)
    assert figures.metrics["weighted_f1"] == pytest.approx(
        f1_score(answers.species, answers.predicted, average="weighted")
    )
    assert table(folder, "embeddings").sample_id.tolist() == answers.sample_id.tolist()
    cost = figures.metrics["cost"]
    assert cost["train_memory_mb"] > cost["weights_mb"] >= 4 * cost["parameters"] / 1e6 > 0
    assert min(cost["inference_ms"], cost["train_step_ms"], cost["flops"], cost["layers"]) > 0

    drawn = pipeline.evaluate("run-1", workspace=root)
    assert drawn.evaluated and drawn.metrics == figures.metrics
    assert "There is no UMAP" in drawn.report.read_text("utf-8")
    before = files(folder)
    again = command("evaluate", "-w", root, "--json")
    assert json.loads(again.stdout)["evaluated"] is False and "up to date" in again.stderr
    assert files(folder) == before

    (folder / "predictions.parquet").unlink()
    pipeline.evaluate(workspace=root, report=False)
    rescored = table(folder, "predictions")
    sure = answers.confidence > 0.55  # training may have answered in bfloat16
    assert rescored.predicted[sure].tolist() == answers.predicted[sure].tolist()
    assert rescored.confidence.tolist() == pytest.approx(answers.confidence.tolist(), abs=0.05)


def test_another_collection_is_scored_on_shared_species_without_what_the_run_has_seen(root, tmp_path):
    snapshot, photos = table(root / "runs/run-1", "dataset"), tmp_path / "photos"
    monarchs, whites = (snapshot[(snapshot.species == name) & (snapshot.split == "train")] for name in SPECIES[:2])
    draw(photos, SPECIES[0], [100, 101])
    draw(photos, SPECIES[1], [102, 103])
    draw(photos, "Aglais io", [104])
    exact, edited, misfiled = monarchs.source_ref[:3]
    shutil.copy(exact, photos / SPECIES[0] / "exact.jpg")
    ImageOps.mirror(Image.open(edited)).resize((300, 240)).save(photos / SPECIES[0] / "edited.jpg", quality=60)
    ImageOps.crop(Image.open(misfiled), 25).save(photos / SPECIES[1] / "misfiled.jpg")
    shutil.copy(snapshot[snapshot.split == "val"].source_ref.iloc[0], photos / SPECIES[0] / "val.jpg")
    number = whites.source_ref.iloc[0][-5]  # 103 shows a trained specimen again
    write_specimens(photos, [(f"{SPECIES[1]}/103.jpg", number)])
    other, before = collect(photos, tmp_path / "elsewhere/dataset"), files(root / "runs/run-1")

    result = pipeline.evaluate(workspace=root, on=other)
    scored = table(result.folder, "predictions").merge(
        table(other / "manifests", "dataset")[["sample_id", "source_ref"]]
    )
    assert sorted(path[-7:] for path in scored.source_ref) == ["100.jpg", "101.jpg", "102.jpg"]
    assert result.metrics["left_out"] == {"unknown_species": 1, "seen_in_training": 5}
    assert result.metrics["top1"] == accuracy_score(scored.species, scored.predicted)
    assert "Left out: 5 crops" in result.report.read_text("utf-8") and files(root / "runs/run-1") == before
    assert not pipeline.evaluate(workspace=root, on=other).evaluated

    draw(photos, SPECIES[2], [105])
    pipeline.ingest(workspace=other)
    grown = pipeline.evaluate(workspace=root, on=other, report=False)
    assert (grown.folder, grown.metrics["test_crops"], grown.report) == (result.folder, 4, None)


def test_a_species_under_another_name_is_shared_and_a_collection_with_none_is_refused(root, tmp_path):
    draw(tmp_path / "photos", SPECIES[1], [100, 101], filed_as="Artogeia rapae")
    other = collect(tmp_path / "photos", tmp_path / "other")
    with pytest.raises(pipeline.UserError, match="knows none of the species"):
        pipeline.evaluate(workspace=root, on=other)
    assert not (root / "runs/run-1/evaluations").exists()
    with pipeline.workspace.open_workspace(root) as opened:
        opened.catalog.execute("INSERT INTO names (given_name, species) VALUES ('Artogeia rapae', 'Pieris rapae')")
    result = pipeline.evaluate(workspace=root, on=other)
    assert table(result.folder, "predictions").species.tolist() == [SPECIES[1]] * 2


def test_a_release_is_scored_without_training_photos_that_a_reshuffle_put_in_its_test_split(root, tmp_path):
    snapshot = table(root / "runs/run-1", "dataset")
    seen = snapshot[snapshot.split != "test"]
    for row in seen.groupby("species").head(4).itertuples():  # larger copies displace them, under new ids
        (tmp_path / "more" / row.species).mkdir(parents=True, exist_ok=True)
        Image.open(row.source_ref).resize((600, 480)).save(tmp_path / "more" / row.species / f"{row.Index}.png")
    pipeline.ingest(tmp_path / "more", workspace=root)
    pipeline.split(workspace=root, ratio=[0.2, 0, 0.8])
    pipeline.release("v1", workspace=root)
    released = table(root / "releases/v1", "dataset").query("split == 'test'")
    fair = released.sample_id[released.sample_id.isin(snapshot.sample_id[snapshot.split == "test"])].tolist()
    assert not released.photo_id.isin(snapshot.photo_id).all()

    result = pipeline.evaluate(workspace=root, release="v1", report=False)
    assert table(result.folder, "predictions").sample_id.tolist() == fair != []
    assert result.metrics["left_out"]["seen_in_training"] == len(released) - len(fair)
    assert "evaluation" not in json.loads((root / "runs/run-1/metrics.json").read_text())


def test_a_run_from_another_workspace_is_not_scored_where_its_copies_cannot_be_found(root, tmp_path):
    draw(tmp_path / "photos", SPECIES[0], [100])
    other = collect(tmp_path / "photos", tmp_path / "other")
    shutil.copytree(root / "runs", other / "runs")
    with pytest.raises(pipeline.UserError, match="where it was trained"):
        pipeline.evaluate(workspace=other, on=root)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"run": "best"}, "Finished: run-1"),
        ({"on": "no/such/folder"}, "--on takes a workspace"),
        ({"on": ""}, "--on needs"),
        ({"release": "../runs"}, "no release"),
        ({"on": "a", "release": "b"}, "not both"),
    ],
)
def test_a_mistake_gets_its_remedy(template, options, message):
    with pytest.raises(pipeline.UserError, match=message):
        pipeline.evaluate(workspace=template, **options)


def test_an_empty_test_split_is_refused(root):
    folder = root / "runs/run-1"
    table(folder, "dataset").assign(split="train").to_parquet(folder / "dataset.parquet")
    with pytest.raises(pipeline.UserError, match="its test split is empty"):
        pipeline.evaluate(workspace=root)
