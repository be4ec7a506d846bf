import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

import pipeline
from detector.boxes import TEACHER_NAME, Box
from pipeline.cli import app
from pipeline.drawing import draw_meadow, draw_photo
from pipeline.images import open_image
from pipeline.predicting.model import open_model
from pipeline.predicting.predictor import Predictor
from pipeline.predicting.tables import percent
from pipeline.training.classifier import load_classifier
from tests.pipeline.predicting.kit import BLUE, MARGIN, MONARCH, SureOfEverything, jpeg, new_crop, pair


def scored_crops(root):
    """The test split, with each photo's file, and the classifier's confidence on the crop that is stored."""
    run, photos = root / "runs/small", pd.read_parquet(root / "manifests/photos.parquet").set_index("photo_id")
    crops = pd.read_parquet(run / "predictions.parquet").merge(pd.read_parquet(run / "dataset.parquet"), on="sample_id")
    classifier = load_classifier(run)
    preparing = classifier.preprocessing
    pixels = [preparing.pixels(open_image(root / path, at_least=preparing.decoded_side)) for path in crops.path]
    logits = classifier(torch.from_numpy(np.stack(pixels))).logits.detach()
    exact = (logits / classifier.temperature).softmax(1).amax(1).tolist()
    assert exact == pytest.approx(crops.confidence.tolist(), abs=0.05)  # training may score in bfloat16
    return crops.assign(exact=exact, photo=[root / path for path in crops.photo_id.map(photos.path)])


def test_a_boxed_photo_gets_the_probability_of_its_stored_crop(of_scenes):
    predictor = Predictor(open_model(of_scenes, None, None))
    for crop in scored_crops(of_scenes).itertuples():
        predictor.finder.student = SureOfEverything((crop.x0, crop.y0, crop.x1, crop.y1))
        (animal,) = predictor.name_photo(open_image(crop.photo)).animals
        assert animal.candidates[0].name == crop.predicted
        assert animal.candidates[0].probability == pytest.approx(crop.exact, abs=1e-4)


def test_so_does_a_photo_that_was_taken_whole(of_crops):
    crops = scored_crops(of_crops)
    named = pd.DataFrame(pipeline.predict(crops.photo, workspace=of_crops).rows())
    assert set(named.detector) == {"whole"}
    assert [own[0] for own in named.top5_probabilities] == pytest.approx(crops.exact.tolist(), abs=1e-4)


def test_a_run_keeps_its_margin_when_the_workspace_is_cut_again(of_scenes, tmp_path):
    root = shutil.copytree(of_scenes, tmp_path / "dataset")
    pipeline.crop(workspace=root, margin=0.3)
    cutting = open_model(root, None, None).cutting
    assert cutting.margin == pytest.approx(MARGIN, abs=0.001) and cutting.whole_up_to is None


def test_a_detector_that_is_sure_of_a_meadow_is_not_believed(of_scenes):
    model = open_model(of_scenes, None, None)
    predictor = Predictor(replace(model, with_teacher=False))
    photo, box = draw_photo(MONARCH, 100)
    predictor.finder.student = SureOfEverything(box)
    assert predictor.name_photo(photo).status == "named"
    assert {predictor.name_photo(draw_meadow(seed)).status for seed in range(3)} == {"no animal"}


def test_with_no_faster_rcnn_the_teacher_finds_each_animal_of_a_turned_photo_and_none_in_a_meadow(
    of_crops, tmp_path, capsys
):
    photo, boxes = pair()
    (tmp_path / "a.jpg").write_bytes(jpeg(photo.rotate(90, expand=True), orientation=6))
    draw_meadow(1).save(tmp_path / "b.png")
    both, meadow = pipeline.predict(tmp_path, workspace=of_crops).photos
    animals = sorted(both.animals, key=lambda animal: animal.box)
    assert [animal.lineage["species"].name for animal in animals] == [MONARCH, BLUE]
    assert all(Box(*animal.box).iou(box) > 0.6 for animal, box in zip(animals, boxes, strict=True))
    assert {animal.detector for animal in animals} == {TEACHER_NAME}
    assert (meadow.status, meadow.animals) == ("no animal", [])
    assert "--detector FILE" in capsys.readouterr().err


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "new").mkdir()
    (folder / "=cmd.jpg").write_bytes(jpeg(new_crop(MONARCH)))
    (folder / "half.jpg").write_bytes(jpeg(new_crop(BLUE))[:2000])
    (folder / "meadow.jpg").write_bytes(jpeg(draw_meadow(3).resize((40, 32))))
    return folder


def test_every_photo_has_a_row_in_each_format(of_crops, photos, monkeypatch):
    monkeypatch.chdir(photos)
    for suffix in "csv", "parquet", "json":
        pipeline.predict(".", workspace=of_crops, whole=True, output=f"../named.{suffix}")
    csv, parquet = pd.read_csv("../named.csv"), pd.read_parquet("../named.parquet")
    statuses = [photo["status"] for photo in json.loads((photos.parent / "named.json").read_text())]
    assert statuses == list(csv.status) == list(parquet.status) == ["named", "unreadable", "no animal"]
    assert list(csv.columns) == list(parquet.columns)
    assert (csv.file[0], parquet.file[0], parquet.reason[1]) == ("'=cmd.jpg", "=cmd.jpg", "truncated")
    assert (parquet.family[0], parquet.subfamily[0], parquet.species[0]) == ("Nymphalidae", "Danainae", MONARCH)


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet"])
def test_a_table_is_the_same_when_the_answers_are_not_kept(of_crops, photos, tmp_path, monkeypatch, suffix):
    read = getattr(pd, f"read_{suffix}")
    kept = pipeline.predict(photos, workspace=of_crops, whole=True, output=tmp_path / f"kept.{suffix}")
    monkeypatch.setattr("pipeline.predicting.tables.ROW_GROUP", 2)
    result = pipeline.predict(photos, workspace=of_crops, whole=True, output=tmp_path / f"only.{suffix}", keep=False)
    assert result.photos == [] and len(read(result.output)) == len(kept.photos) == 3
    assert read(result.output).to_json() == read(kept.output).to_json()
    assert result.summary().startswith("predict: 1 animal in 3 photos, by small. Named: 1 to ")


def test_a_shown_percentage_has_been_reached():
    assert [percent(value) for value in (0.799, 0.8, 0.29, 0.995)] == ["79%", "80%", "29%", ">99%"]


def test_the_command_prints_a_table(of_crops, photos):
    done = CliRunner().invoke(app, ["predict", str(photos), "--whole", "-w", str(of_crops)])
    header, monarch, half, meadow = done.stdout.splitlines()
    assert header.index("Family") == monarch.index("Nymphalidae")
    assert half.endswith("unreadable: truncated") and meadow.endswith("no animal")
    assert "Next: pipeline serve" in done.stderr


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("gone.jpg", {}, "no file or folder"),
        ("half.jpg", {"whole": True}, "cannot be read as a photo .truncated"),
        (".", {"sure": 80}, "--sure is a probability"),
        (".", {"output": "half.jpg"}, "ends in one of"),
        (".", {"output": "notes.csv"}, "exists"),
        (".", {"run": "other"}, "Finished: small"),
        (".", {"quick": True}, "needs a Faster R-CNN"),
        (".", {"detector": "half.jpg"}, "not a detector"),
        (".", {"model": "."}, "no model.json"),
    ],
)
def test_a_mistake_names_its_cause(of_crops, photos, monkeypatch, path, options, message):
    monkeypatch.chdir(photos)
    (photos / "notes.csv").write_text("mine")
    with pytest.raises(pipeline.UserError, match=message):
        pipeline.predict(path, workspace=of_crops, **options)
    assert (photos / "notes.csv").read_text() == "mine"
