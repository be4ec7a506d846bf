import json
import os
import shutil
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

import pipeline
from manifests.schemas import LATER_COLUMNS
from pipeline import UserError
from pipeline.settings.train import TrainSettings
from pipeline.training.migration import RUN_FORMAT
from pipeline.training.runs import Run
from pipeline.training.snapshot import Snapshot
from tests.faults.kit import SPECIES, files, manifests, spoil
from tests.servers.loopback import Loopback
from tests.servers.pictures import picture

STORED = ("photos", "crops")


def sample(root, name="2.jpg"):
    return next(row for row in manifests(root)["dataset"] if row["source_ref"].endswith(name))


def problems(result):
    return {fault.problem: fault.items for fault in result.faults}


def split_whole(root, *inputs, **options):
    pipeline.ingest(*inputs, workspace=root, **options)
    pipeline.crop(workspace=root, whole=True)
    pipeline.split(workspace=root)


@pytest.fixture
def own(built, tmp_path):
    """Like `root`, with originals in tmp_path/photos that a test may change."""
    split_whole(tmp_path / "dataset", shutil.copytree(built / "photos", tmp_path / "photos"))
    return tmp_path / "dataset"


def test_everything_but_the_catalog_comes_back_byte_for_byte(root, command):
    before, outdated = files(root, *STORED, "manifests"), pipeline.status(workspace=root).outdated
    for folder in *STORED, "manifests":
        shutil.rmtree(root / folder)
    checked = command("verify")
    assert checked.returncode == 1 and checked.stderr.endswith("Next: pipeline verify --repair\n")
    repaired = command("verify", "--repair", "--json")
    assert repaired.returncode == 0, repaired.stderr
    assert {done: len(paths) for done, paths in json.loads(repaired.stdout)["repairs"]["mended"].items()} == {
        "Manifests written again": 4,
        "Photos copied from their originals": 16,
        "Crops cut again": 15,
    }
    assert files(root, *STORED, "manifests") == before
    assert pipeline.status(workspace=root).outdated == outdated


def test_a_sound_workspace_is_left_as_it_is(root):
    before = files(root)
    assert "Nothing was repaired" in pipeline.verify(workspace=root, repair=True).summary()
    assert files(root) == before


def test_what_is_replaced_is_kept_each_time(root):
    before, row = files(root, *STORED, "manifests"), sample(root)
    kept = []
    for _ in range(2):
        kept += [spoil(root / row["photo_path"]), spoil(root / row["path"])]
        pq.write_table(pq.read_table(path := root / "manifests/dataset.parquet").slice(1), path)
        kept.append(path.read_bytes())
        assert pipeline.verify(workspace=root, repair=True).ok
    assert files(root, *STORED, "manifests") == before
    assert sorted(path.read_bytes() for path in root.glob("damaged/**/*.*")) == sorted(kept)


def test_an_exact_copy_stands_in_for_the_original_and_an_edited_one_does_not(own, tmp_path):
    folder = tmp_path / "photos" / SPECIES[0]
    stored = {row["source_ref"]: row["path"] for row in manifests(own)["photos"]}
    paths = {name: stored[str(folder / name)] for name in ("0.jpg", "2.jpg")}
    for name in paths:
        (own / paths[name]).unlink()
        spoil(folder / name)
    result = pipeline.verify(workspace=own, repair=True)
    assert problems(result) == {"Photos are missing": [paths["2.jpg"]]}
    assert f"its original has changed: {folder / '2.jpg'}" in result.summary()


def test_a_lost_photo_is_named_can_be_dropped_and_returns_to_its_split_when_found(own, tmp_path):
    before, row = manifests(own), sample(own)
    damaged = spoil(own / row["photo_path"])
    (own / row["path"]).unlink()
    moved = (tmp_path / "photos").rename(tmp_path / "vieux clichés")

    result = pipeline.verify(workspace=own, repair=True)
    assert result.repairs.unmended == {
        row["photo_path"]: f"its original is gone: {row['source_ref']}",
        row["path"]: "its photo is lost too",
    }
    assert "--drop-lost" in result.summary() and result.next_command is None
    assert (own / row["photo_path"]).read_bytes() == damaged and manifests(own) == before

    assert pipeline.verify(workspace=own, drop_lost=True).next_command == "split"
    pipeline.split(workspace=own)
    assert manifests(own)["dataset"] == [other for other in before["dataset"] if other != row]
    assert pipeline.verify(workspace=own).ok

    assert pipeline.verify(workspace=own, search=moved).ok
    pipeline.split(workspace=own)
    assert manifests(own) == before and pipeline.verify(workspace=own).ok


def test_a_download_is_taken_only_with_the_right_hash_and_from_any_of_its_links(tmp_path, monkeypatch):
    root = tmp_path / "dataset"
    monkeypatch.delenv("PIPELINE_OFFLINE")
    monkeypatch.setenv("PIPELINE_QUOTA_FILE", str(tmp_path / "quotas.sqlite"))
    with Loopback() as server:
        server.routes = {f"/{name}.jpg": picture(name[0]) for name in ("a1", "a2", "b1", "b2", "c", "d")}
        lines = [f"{server.url}{path},{SPECIES[0]},CC0" for path in server.routes]
        (tmp_path / "links.csv").write_text("\n".join(["url,species,license", *lines]))
        pipeline.ingest(tmp_path / "links.csv", workspace=root, allow_private_hosts=True)
        before = files(root, "photos")
        shutil.rmtree(root / "photos")
        server.routes["/a1.jpg"] = server.routes["/c.jpg"] = picture("another")
        del server.routes["/b2.jpg"], server.routes["/d.jpg"]
        server.requests.clear()

        assert "--allow-private-hosts" in pipeline.verify(workspace=root, repair=True).summary()
        monkeypatch.setenv("PIPELINE_OFFLINE", "1")
        assert "(offline)" in pipeline.verify(workspace=root, repair=True, allow_private_hosts=True).summary()
        assert not server.requests
        monkeypatch.delenv("PIPELINE_OFFLINE")
        result = pipeline.verify(workspace=root, repair=True, allow_private_hosts=True)
    assert set(result.repairs.unmended.values()) == {
        f"its link failed (it gives another file now): {server.url}/c.jpg",
        f"its link failed (HTTP 404): {server.url}/d.jpg",
    }
    assert files(root, "photos") == {path: name for path, name in before.items() if path not in result.repairs.unmended}


@pytest.fixture
def with_old_run(root):
    """The snapshot of a run of version 0.1, whose crops the catalog has since replaced."""
    with pipeline.workspace.open_workspace(root) as ws:
        ws.catalog.execute("UPDATE crops SET x0 = 50, y0 = 40, x1 = 150, y1 = 120")
    pipeline.crop(workspace=root, margin=0.25)
    pipeline.release("v1", workspace=root)
    (run := root / "runs" / "old").mkdir(parents=True)
    table = pq.read_table(root / "manifests/dataset.parquet").drop_columns(list(LATER_COLUMNS))
    pq.write_table(table, run / "dataset.parquet")
    settings = {"format": RUN_FORMAT, "asked": TrainSettings().model_dump()}
    Run(run).write("settings", settings | {"dataset_hash": Snapshot(run / "dataset.parquet").hash})
    return root


def test_crops_that_only_a_run_or_a_release_has_are_cut_with_the_margin_that_they_had(with_old_run):
    root, old = with_old_run, sample(with_old_run)["path"]
    pipeline.crop(workspace=root, margin=0)
    for kind in "releases", "runs":
        (root / old).unlink()
        assert problems(pipeline.verify(workspace=root)) == {f"Crops of {kind} are missing": [old]}
        assert pipeline.verify(workspace=root, repair=True).ok and (root / old).exists()
        shutil.rmtree(root / kind)


def test_the_table_of_a_run_or_a_release_is_copied_only_from_an_equal_one(with_old_run):
    root = with_old_run
    for equal in True, False:
        for folder in "runs/old", "releases/v1":
            (root / folder / "dataset.parquet").write_text("half a file")
        assert pipeline.verify(workspace=root, repair=True).ok == equal
        assert ((root / "runs/old/dataset.parquet").read_bytes() == b"half a file") != equal
        pipeline.split(workspace=root, reshuffle=True, seed=1)


def test_a_runs_lost_weights_and_damaged_settings_are_named(with_old_run):
    (with_old_run / "runs/old/metrics.json").write_text("{}")
    (with_old_run / "runs/old/settings.json").write_text('{"form')
    assert problems(pipeline.verify(workspace=with_old_run, repair=True)) == {
        "Files of runs are missing or damaged": ["runs/old/settings.json", "runs/old/weights.safetensors"]
    }


def test_with_another_encoder_the_dataset_takes_a_new_crop_and_a_release_does_not(root, monkeypatch):
    pipeline.release("v1", workspace=root)
    row = sample(root)
    (root / row["path"]).unlink()
    monkeypatch.setattr("pipeline.cropping.cutting.JPEG_QUALITY", 94)
    result = pipeline.verify(workspace=root, repair=True)
    assert problems(result) == {"Crops of releases are missing": [row["path"]]} and "other bytes" in result.summary()
    pipeline.split(workspace=root)
    assert sample(root) | {"path": row["path"]} == row and (root / sample(root)["path"]).exists()


def test_a_dead_writers_files_and_damaged_caches_go_and_nothing_else(root):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    stay = [root / "manifests/.notes.partial", root / f"cache/.weights.{os.getpid()}-1.partial"]
    left = [root / f"{folder}/.file.{ended.pid}-1.partial" for folder in (".", "manifests", "cache")]
    for path in *stay, *left:
        path.write_text("half")
    (root / "cache/sharpness.sqlite").write_text("not a database, but long enough to be read as one")
    with pytest.raises(UserError, match="verify --repair"):
        pipeline.crop(workspace=root, margin=0.2)
    assert problems(pipeline.verify(workspace=root)) == {"Caches are damaged": ["cache/sharpness.sqlite"]}
    assert pipeline.verify(workspace=root, repair=True).ok
    assert [path.exists() for path in stay + left] == [True, True, False, False, False]
    assert pipeline.crop(workspace=root, margin=0.2).accepted == 15


def test_a_manifest_that_was_cut_short_is_written_again_by_whatever_needs_it(root):
    before = manifests(root)
    for path in root.glob("manifests/*.parquet"):
        path.write_bytes(b"")
    pipeline.release("v1", workspace=root)
    assert manifests(root) == before


def test_an_emptied_catalog_is_not_taken_for_a_new_one(root):
    (root / "catalog.sqlite").write_bytes(b"")
    before = files(root)
    with pytest.raises(UserError, match="emptied"):
        pipeline.verify(workspace=root, repair=True)
    assert files(root) == before
