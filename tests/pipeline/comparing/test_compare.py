import json
import shutil

import pandas as pd
import pytest

import pipeline
from pipeline.comparing import running
from pipeline.training.runs import Run
from pipeline.training.snapshot import Snapshot
from tests.browser import reading
from tests.pipeline.training.test_runs import SPECIES, add_crops

STUDENT = "=1+1<img src=x>"
STUDY = f"""
title = "<b>Small</b> study"
seeds = [0, 1]
recipe = "fine-tune"
method = "plain"
backbone = "mobilenetv3_small_100"
side = 64
epochs = 1
batch_size = 6

[models]
"{STUDENT}" = {{ teacher = "Alone" }}
Alone = {{}}
"""


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    """A study that was interrupted before its last run, and then run again."""
    folder = tmp_path_factory.mktemp("comparing")
    for species in SPECIES:
        add_crops(folder / "photos", species, range(7))
    pipeline.ingest(folder / "photos", workspace=folder / "dataset")
    (folder / "dataset/pipeline.toml").write_text("[crop]\nwhole = true\n[train]\nepochs = 500\nlearning_rate = 1e30")
    (folder / "small.toml").write_text(STUDY)

    def until_the_last(**options):
        if options["seed"] == 1 and "teacher" in options:
            raise KeyboardInterrupt
        pipeline.train(**options)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(running, "train", until_the_last)
        pipeline.compare(folder / "small.toml", workspace=folder / "dataset")
    return folder, pipeline.compare(folder / "small.toml", workspace=folder / "dataset")


@pytest.fixture
def root(studied, tmp_path):
    shutil.copy(studied[0] / "small.toml", tmp_path)
    return shutil.copytree(studied[0] / "dataset", tmp_path / "dataset")


def read(root, run, name):
    return json.loads((root / "runs" / run / f"{name}.json").read_text())


def test_a_study_resumes_and_each_student_learns_from_the_teacher_of_its_seed(studied):
    folder, result = studied
    assert result.to_train == result.runs[STUDENT][1:]
    settings = [read(folder / "dataset", run, "settings") for run in result.runs[STUDENT]]
    assert [(its["asked"]["seed"], its["asked"]["teacher"]) for its in settings] == [*enumerate(result.runs["Alone"])]
    assert settings[0]["recipe"]["learning_rate"] < 1  # the workspace's [train] table is not the study's


def test_the_tables_hold_the_mean_and_spread_of_the_runs_and_no_formula(studied):
    folder, result = studied
    models, runs, ranking = (
        pd.read_csv(result.report.with_name(f"{name}.csv"), index_col="model") for name in ("models", "runs", "ranking")
    )
    assert list(models.index) == list(ranking.index) == [f"'{STUDENT}", "Alone"]
    metrics = pd.json_normalize([read(folder / "dataset", run, "metrics") for run in result.runs["Alone"]])
    for column, key in (
        ("top1", "top1"),
        ("silhouette_species", "embeddings.silhouette_species"),
        ("flops", "cost.flops"),
    ):
        assert runs.loc["Alone", column].tolist() == pytest.approx(metrics[key].tolist())
        assert models.loc["Alone", column] == pytest.approx(metrics[key].mean())
        assert models.loc["Alone", f"{column}_sd"] == pytest.approx(metrics[key].std())
    assert ranking.parameters.tolist() == [1, 1]


def test_the_page_reads_in_a_browser_and_markup_stays_text(studied):
    with reading(studied[1].report) as page:
        assert page.locator("h1").text_content() == "<b>Small</b> study"
        assert page.locator("#charts img").count() >= 3 and page.locator("img[src=x]").count() == 0
        student, *_, control, teacher = page.locator("#distillation td").all_text_contents()
        assert STUDENT in student and teacher == control == "Alone"


def test_finished_runs_are_grouped_by_all_but_their_seeds(studied, root, command):
    done = command("compare", "--json")
    assert sorted(json.loads(done.stdout)["runs"].values()) == sorted(studied[1].runs.values())
    assert "Top-1 %" in done.stderr and "Next: pipeline evaluate" in done.stderr

    first, second = studied[1].runs["Alone"]
    shutil.copytree(root / "runs" / first, root / "runs/again")
    result = pipeline.compare(root / "runs" / first, second, "again", first, workspace=root)
    assert result.runs == {f"{first} +1": [first, second], "again": ["again"]}


def test_runs_with_other_test_sets_are_refused_or_named_as_left_out(studied, root):
    older, newer = studied[1].runs["Alone"][0], studied[1].runs[STUDENT][1]
    path = root / "runs" / older / "dataset.parquet"
    crops = pd.read_parquet(path)
    crops.loc[crops.index[crops.split == "test"][0], "species"] = "Aglais io"  # as many crops, one relabelled
    crops.to_parquet(path)
    run = Run(path.parent)
    run.write("settings", run.read("settings") | {"dataset_hash": Snapshot(path).hash})
    with pytest.raises(pipeline.UserError, match=f"(?s)different test sets.*{older}.*{newer}"):
        pipeline.compare(older, newer, workspace=root)
    result = pipeline.compare(workspace=root)
    assert result.notes == [f"Left out, as scored on another test set: {older}."]
    assert result.notes[0] in result.report.read_text("utf-8")


def test_an_edit_or_a_new_photo_calls_for_just_the_runs_that_it_changes(studied, root, tmp_path):
    def missing(text):
        (tmp_path / "small.toml").write_text(text)
        return len(pipeline.compare(tmp_path / "small.toml", workspace=root, dry_run=True).to_train)

    assert missing(STUDY.replace("_100", "_100.lamb_in1k").replace("Alone", "Renamed")) == 0
    assert missing(STUDY.replace('teacher = "Alone"', 'teacher = "Alone", epochs = 2')) == 2
    assert missing(STUDY.replace("Alone = {}", "Alone = { epochs = 2 }")) == 4
    add_crops(tmp_path / "more", SPECIES[0], [20])
    pipeline.ingest(tmp_path / "more", workspace=root)
    assert missing(STUDY) == 4 and len(list((root / "runs").iterdir())) == 4


def test_a_study_stops_when_the_dataset_changes_under_it(root, tmp_path, monkeypatch):
    add_crops(tmp_path / "more", SPECIES[0], [20])
    monkeypatch.setattr(
        running, "train", lambda workspace, **_: pipeline.ingest(tmp_path / "more", workspace=workspace)
    )
    with pytest.raises(pipeline.UserError, match="changed during the study"):
        pipeline.compare(tmp_path / "small.toml", workspace=root, seeds=[5])


def test_nothing_trains_until_every_model_can(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(pipeline.UserError, match=r"(?s)2 models.*T2T-ViT: .*github.*ViTAE: .*github.*--skip"):
        pipeline.compare("paper-b", workspace=root)
    (tmp_path / "half.pth").write_bytes(b"PK")
    (tmp_path / "small.toml").write_text(
        STUDY + 'Half = { weights = "half.pth" }\nLast = { method = "pmg", tuned_blocks = 1 }'
    )
    with pytest.raises(pipeline.UserError, match=r"Half: .*half\.pth cannot be read.*\n  Last: --method pmg"):
        pipeline.compare("small.toml", workspace=root, seeds=[5])
    assert len(list((root / "runs").iterdir())) == 4


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["absent"], {}, "No finished run is named 'absent'"),
        (["absent.toml"], {}, "no study file.*paper-a, paper-b"),
        (["paper-a", "paper-b"], {}, "Give one study"),
        ([], {"epochs": 1}, "need a study"),
        ([], {"name": "../outside"}, "cannot name"),
        (["paper-a"], {"on": "absent"}, "--on takes a workspace"),
    ],
)
def test_a_mistaken_command_says_what_to_do(studied, arguments, options, message):
    with pytest.raises(pipeline.UserError, match=message):
        pipeline.compare(*arguments, workspace=studied[0] / "dataset", **options)
