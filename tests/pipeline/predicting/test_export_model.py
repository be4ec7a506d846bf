import json
import shutil
import sys

import numpy as np
import onnxruntime
import pytest
import torch

import pipeline
from detector.card import Card
from detector.network import ARCHITECTURES, Network
from detector.student import serialise
from pipeline.training.classifier import load_classifier
from tests.pipeline.predicting.kit import CREDIT, MONARCH, SPECIES, has_tags, jpeg, new_crop, pair


@pytest.fixture(scope="module")
def exported(of_crops, tmp_path_factory):
    """With ONNX, and a Faster R-CNN that has learnt nothing."""
    folder = tmp_path_factory.mktemp("export")
    root = shutil.copytree(of_crops, folder / "dataset")
    settings = json.loads((root / "runs/small/settings.json").read_text())
    settings["asked"]["weights"] = str(folder / "my weights/start.safetensors")
    (root / "runs/small/settings.json").write_text(json.dumps(settings))
    torch.manual_seed(0)
    detector = serialise(Network(ARCHITECTURES["light"], pretrained=True), Card("light", ["butterfly"], 0.9, []))
    (folder / "detector").write_bytes(detector)
    return pipeline.export_model(workspace=root, detector=folder / "detector", quick=True, onnx=True)


def test_a_moved_folder_answers_as_its_workspace_did_with_nothing_to_download(root, tmp_path, command, monkeypatch):
    (tmp_path / "pair.jpg").write_bytes(jpeg(pair()[0]))
    before = pipeline.predict(tmp_path / "pair.jpg", workspace=root, output=tmp_path / "before.json")
    pipeline.export_model(workspace=root).folder.rename(tmp_path / "model")
    shutil.rmtree(root)
    for name in "HF_HOME", "HF_HUB_CACHE":
        monkeypatch.setenv(name, str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = command("predict", tmp_path / "pair.jpg", "--model", "model", "--json")
    shutil.rmtree(tmp_path / "model")  # it is large
    (photo,) = json.loads(done.stdout)["photos"]
    assert len(photo["animals"]) == 2
    for animal, expected in zip(photo["animals"], before.photos[0].animals, strict=True):
        assert (animal["name"], tuple(animal["box"])) == (expected.name, expected.box)
        assert animal["probability"] == pytest.approx(expected.probability, abs=1e-4)


def test_it_holds_no_local_path_no_tags_and_only_crops_that_may_be_shared(exported, tmp_path_factory):
    private = [str(place).encode() for place in (tmp_path_factory.getbasetemp(), sys.prefix, pipeline.__path__[0])]
    for file in exported.folder.rglob("*.*"):
        assert not any(place in file.read_bytes() for place in private), file
    examples = json.loads((exported.folder / "model.json").read_text())["examples"]
    assert list(examples) == [MONARCH] and exported.species_without_examples == 2
    assert all(one["license"] == "CC-BY-4.0" and CREDIT in one["attribution"] for one in examples[MONARCH])
    assert [has_tags(file.read_bytes()) for file in exported.folder.rglob("*.jpg")] == [False] * 3


def test_the_card_states_the_terms_and_the_species(exported):
    card = (exported.folder / "README.md").read_text()
    assert "CC-BY-ND-4.0" in card and "No licence is known for 10 photos" in card
    assert all(species in card for species in SPECIES)


def test_onnx_runtime_agrees_with_torch(exported, of_crops):
    assert set(exported.onnx) == {"classifier.onnx", "likeness.onnx", "detector.onnx"}
    assert max(exported.onnx.values()) < 1e-3
    classifier = load_classifier(of_crops / "runs/small")
    session = onnxruntime.InferenceSession(exported.folder / "onnx/classifier.onnx")
    for count in 1, 3:
        pixels = np.stack([classifier.preprocessing.pixels(new_crop(species)) for species in SPECIES[:count]])
        expected = (classifier(torch.from_numpy(pixels)).logits / classifier.temperature).softmax(1).detach()
        np.testing.assert_allclose(session.run(["probabilities"], {"pixels": pixels})[0], expected, atol=1e-4)


def test_a_folder_in_use_is_left_alone(of_crops, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(pipeline.UserError, match="overwrites nothing"):
        pipeline.export_model(workspace=of_crops, to=tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("model.json", lambda old: old[:100], "damaged"),
        ("model.json", lambda old: old.replace(b'"format": 1', b'"format": 2'), "newer release"),
        ("model.json", lambda old: old.replace(b'"examples/0-0.jpg', b'"../crop.jpg'), "lacks"),
        ("classifier/settings.json", lambda old: old[:100], "damaged"),
        ("classifier/weights.safetensors", lambda old: old[:100], "damaged"),
        ("likeness/references.safetensors", lambda old: b"", "damaged"),
    ],
)
def test_a_damaged_folder_is_refused(exported, tmp_path, file, damage, message):
    folder = shutil.copytree(exported.folder, tmp_path / "model", ignore=shutil.ignore_patterns("onnx"))
    (folder / file).write_bytes(damage((folder / file).read_bytes()))
    (tmp_path / "crop.jpg").write_bytes(jpeg(new_crop(MONARCH)))
    with pytest.raises(pipeline.UserError, match=message):
        pipeline.predict(tmp_path / "crop.jpg", model=folder)
