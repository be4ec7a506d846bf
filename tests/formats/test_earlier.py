"""What a release stored opens whole. If one of these fails, write a migration: the archives never change."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import timm

import pipeline
from pipeline.reviewing.decisions import deciding
from pipeline.workspace import open_workspace
from tests.faults.kit import files, manifests


def within(now, before):
    """`now`, without the keys and columns that have been added since."""
    if isinstance(before, dict):
        return {key: within(now[key], value) for key, value in before.items()}
    return [within(*pair) for pair in zip(now, before, strict=True)] if isinstance(before, list) else now


def decisions(root):
    with closing(sqlite3.connect(root / "catalog.sqlite")) as catalog:
        catalog.row_factory = sqlite3.Row
        tables = "decisions", "duplicate_decisions"
        return [dict(row) for table in tables for row in catalog.execute(f"SELECT * FROM {table}")]


def test_status_says_what_it_said_and_verify_finds_no_fault(kept):
    said = json.loads((kept.parent / "status.json").read_text())
    assert within(asdict(pipeline.status(workspace=kept)) | {"workspace": None}, said) == said
    verified = pipeline.verify(workspace=kept)
    assert (verified.faults, verified.notes, verified.samples, verified.runs) == ([], [], 21, len(said["runs"]))


def test_no_stage_does_its_work_again_and_the_catalog_gives_the_same_manifests(kept):
    rows, stored = manifests(kept), files(kept, "photos", "crops", "runs")
    shutil.rmtree(kept / "manifests")
    assert pipeline.dedup(workspace=kept).searched == 0
    assert pipeline.crop(workspace=kept).searched == {}
    assert pipeline.split(workspace=kept).moved == {}
    trained = pipeline.train(workspace=kept, backbone="test_efficientnet", epochs=30, batch_size=6)
    assert (trained.name, trained.trained) == ("run-1", False)
    assert within(manifests(kept), rows) == rows
    assert files(kept, "photos", "crops", "runs") == stored


def test_the_decisions_hold_and_can_be_taken_back(kept):
    logged, rows = decisions(kept), manifests(kept)
    decided = {row["sample_id"]: row for row in rows["crops"] if row["decision"]}
    assert sorted(row["decision"] for row in decided.values()) == ["accept"] * 4 + ["reject", "unidentifiable"]
    rejected = next(key for key, row in decided.items() if row["decision"] == "reject")
    with open_workspace(kept) as ws, deciding(ws, "later") as step:
        step.undo(rejected)
    pipeline.split(workspace=kept)
    dataset = manifests(kept)["dataset"]
    others = [row for row in dataset if row["sample_id"] != rejected]
    assert len(dataset) == len(others) + 1 and within(others, rows["dataset"]) == rows["dataset"]
    assert within([row for row in decisions(kept) if row["decided_by"] != "later"], logged) == logged


def test_the_run_gives_the_answers_that_it_gave(kept):
    run = kept / "runs" / "run-1"
    gave, scores = pq.read_table(run / "predictions.parquet").to_pydict(), (run / "metrics.json").read_text()
    (run / "predictions.parquet").unlink()
    metrics = pipeline.evaluate(workspace=kept, report=False).metrics
    gives = pq.read_table(run / "predictions.parquet").to_pydict()
    headline = {key: value for key, value in json.loads(scores).items() if not isinstance(value, dict | list)}
    assert within(metrics, headline) == pytest.approx(headline)
    assert gives["confidence"] == pytest.approx(gave["confidence"], abs=0.03)  # training may have used bfloat16
    for column in "sample_id", "species", "predicted", "top5", "peer1", "peer2":
        assert gives[column] == gave[column]


def test_it_can_be_released_exported_and_repaired(kept):
    shutil.rmtree(kept / "crops")
    assert pipeline.verify(workspace=kept, repair=True).repairs.mended
    assert pipeline.release("v1", workspace=kept).samples == 21
    pipeline.export(workspace=kept, release="v1", to=kept.parent / "export")
    assert len(list(kept.parent.glob("export/*/*/*.jpg"))) == 21


def test_its_evaluation_stands_and_its_release_is_still_the_dataset(full):
    stored = files(full, "runs", "releases")
    assert not pipeline.evaluate(workspace=full).evaluated
    assert not pipeline.release("first", workspace=full).new
    assert pipeline.compare(workspace=full).models[0]["top1"] == pytest.approx(5 / 6)
    assert files(full, "runs", "releases") == stored


def test_its_unfinished_run_goes_on_from_the_checkpoint(full, monkeypatch, capsys):
    def random_network(name, remedy, **options):
        return timm.create_model(name, **options)

    monkeypatch.setattr("pipeline.training.pretrained.load_backbone", random_network)
    result = pipeline.train(workspace=full, name="stopped", backbone="test_efficientnet", epochs=4, batch_size=6)
    said = capsys.readouterr().err
    assert "Resuming after epoch 2" in said and "epoch 2/4" not in said and "epoch 4/4" in said
    assert result.metrics["test_crops"] == 6


def test_its_exported_model_gives_the_answers_that_it_gave(full):
    gave, model = json.loads((full.parent / "answers.json").read_text()), full.parent / "model"
    crops = [full / "crops" / name[:2] / name for name in gave]
    for photo in pipeline.predict(crops, model=model, whole=True).photos:
        (now,), (before,) = photo.animals, gave[Path(photo.file).name]
        assert (now.name, now.rank, list(now.box)) == (before["name"], before["rank"], before["box"])
        expected = {taxon["name"]: taxon["probability"] for taxon in before["candidates"]}
        assert {taxon.name: taxon.probability for taxon in now.candidates} == pytest.approx(expected, abs=0.005)
    assert pipeline.predict(full / "photos", model=model).statuses.keys() <= {"named", "no animal"}  # by its detector
