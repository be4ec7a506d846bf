import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from PIL import Image

import pipeline
from benchmarks.split_catalog import FULL_SIZE, add_samples, add_species
from pipeline.demo_collection import draw_collection
from pipeline.reporting.species import wants
from pipeline.stages.split import split_crops
from pipeline.workspace import open_workspace
from tests.browser import reading

MARKUP = "<img src=x onerror=alert(1)><b>Jane</b>"


@pytest.fixture(scope="module")
def ingested(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    draw_collection(folder / "photos", 4)
    pipeline.ingest(folder / "photos", workspace=folder / "dataset")
    (folder / "dataset/pipeline.toml").write_text("[crop]\nwhole = true")
    return folder / "dataset"


@pytest.fixture(scope="module")
def finished(ingested, tmp_path_factory):
    root = shutil.copytree(ingested, tmp_path_factory.mktemp("report") / "dataset")
    pipeline.split(workspace=root)
    return root


@pytest.fixture
def root(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "dataset")


def steps(result):
    for earlier, step in zip(result.funnel, result.funnel[1:], strict=False):
        assert earlier.count + sum(step.changes.values()) == step.count
    return {step.name: step for step in result.funnel}


def test_the_funnel_agrees_with_the_manifests(root, command):
    done = command("report", "--json")
    result = json.loads(done.stdout)
    photos, crops, dataset = (
        pd.read_parquet(root / f"manifests/{name}.parquet") for name in ("photos", "crops", "dataset")
    )
    usable, accepted = (~photos.status.isin(["failed", "rejected"])).sum(), (crops.status == "accepted").sum()
    counts = [len(photos), usable, len(crops), len(crops), accepted, len(dataset)]
    assert [step["count"] for step in result["funnel"]] == counts
    assert result["funnel"][2]["changes"] == {"copy of another photo": -4, "copy filed under another species": -1}
    assert result["funnel"][4]["changes"] == {"pending, label conflict": -1}
    assert {want["species"]: want["has"] for want in result["need_photos"]} == dataset.species.value_counts().to_dict()
    assert "Next: pipeline review" in done.stderr


def test_it_is_of_use_straight_after_ingest_and_runs_no_stage(ingested, tmp_path):
    result = pipeline.report(workspace=ingested, output=tmp_path)
    funnel = steps(result)
    assert funnel["Crops"].changes == {"not cropped yet": -funnel["Usable photos"].count}
    assert (result.species, result.next_command) == (6, "split")
    page = BeautifulSoup(result.report.read_text("utf-8"), "html.parser")
    assert "32 photos of 6 species" in page.select_one(".lede").text
    assert len(page.select("#sheet img")) == 32 and "pipeline dedup has work" in page.select_one(".warning").text
    assert pipeline.status(workspace=ingested).next_command == "dedup"


def test_species_and_names_with_no_photo_are_shown(workspace):
    with pytest.raises(pipeline.UserError, match="pipeline ingest"):
        pipeline.report(workspace=workspace)
    workspace.catalog.execute("INSERT INTO taxa (species, label, resolved_by, resolved_at) VALUES ('A b', 0, '', '')")
    workspace.catalog.execute("INSERT INTO names (given_name, species) VALUES ('A b', 'A b'), ('Mistyped nmae', NULL)")
    result = pipeline.report(workspace=workspace)
    assert [(want.species, want.reasons) for want in result.need_photos] == [("A b", ["no usable photo"])]
    assert "Mistyped nmae" in result.report.read_text("utf-8") and result.next_command == "ingest"


def test_a_species_can_be_plentiful_and_still_need_photos():
    columns = ["species", "usable", "pending", "specimens", "train", "val", "test", "groups"]
    rows = [("Fine", 30, 0, 0, 18, 3, 9, 30), ("Pinned", 50, 0, 50, 30, 5, 15, 50), ("Burst", 40, 2, 0, 40, 0, 0, 1)]
    assert {want.species: want.reasons for want in wants(pd.DataFrame(rows, columns=columns))} == {
        "Burst": ["not in val or test", "only 1 independent"],
        "Pinned": ["only specimens"],
    }


def test_a_lost_file_costs_one_picture_and_a_users_page_is_kept(root):
    (root / pd.read_parquet(root / "manifests/dataset.parquet").path[0]).unlink()
    assert "1 picture could not be opened" in pipeline.report(workspace=root).notes[0]
    assert pipeline.report(workspace=root).report == root / "report.html"
    (root / "report.html").write_text("my own")
    with pytest.raises(pipeline.UserError, match="left as it is"):
        pipeline.report(workspace=root)
    assert (root / "report.html").read_text() == "my own"


def test_a_page_is_made_again_only_if_it_would_differ(root, tmp_path):
    def is_made_again():
        before = (root / "report.html").stat().st_ino if (root / "report.html").exists() else None
        result = pipeline.report(workspace=root)
        with open_workspace(shutil.copytree(root, tmp_path / "afresh" / root.name, dirs_exist_ok=True)) as ws:
            ws.catalog.execute("DELETE FROM memory WHERE key = 'report'")
            afresh = pipeline.report(workspace=ws)
        assert result == replace(afresh, report=result.report)
        return result.report.stat().st_ino != before

    assert is_made_again() and not is_made_again()
    (root / "pipeline.toml").write_text("[crop]\nwhole = true\n[dedup]\nplaceholder_species = 9")
    assert is_made_again()
    with open_workspace(root) as ws:
        ws.catalog.execute("UPDATE records SET license = 'CC0'")
    assert is_made_again()
    (root / pd.read_parquet(root / "manifests/dataset.parquet").path[0]).write_bytes(b"damaged")
    assert is_made_again()


def test_markup_stays_text_in_a_browser(root):
    with open_workspace(root) as ws:
        ws.catalog.execute("UPDATE records SET attribution = ?1, license = ?1, source = ?1, label_basis = ?1", [MARKUP])
        for table in "taxa", "names", "samples":
            ws.catalog.execute(f"UPDATE {table} SET species = ? WHERE species = 'Aglais io'", [MARKUP])
        ws.catalog.execute("UPDATE taxa SET family = ?1, genus = ?1 WHERE species = ?1", [MARKUP])
    with reading(pipeline.report(workspace=root).report) as page:
        assert page.locator("img[src=x], b:text-is('Jane')").count() == 0
        for section in "wants", "taxonomy", "sources", "sheet":
            assert MARKUP in page.locator(f"#{section}").text_content()


def test_three_thousand_species_of_the_heaviest_pictures_fit_in_twenty_megabytes(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (104, 104, 3), np.uint8)).save(tmp_path / "noise.png")
    with open_workspace(tmp_path / "dataset", create=True) as ws:
        add_species(ws.catalog, FULL_SIZE)
        add_samples(ws.catalog, 3000, seed=0)
        ws.catalog.execute("UPDATE crops SET path = ?", [str(tmp_path / "noise.png")])
        split_crops(ws)
        ws.catalog.execute(
            """UPDATE records SET attribution = ?,
                   given_name = (SELECT species FROM taxa WHERE label = records.rowid % 3087)""",
            ["<é>" * 200],
        )
    result = pipeline.report(workspace=tmp_path / "dataset")
    assert result.species > 2800 and len(result.need_photos) == 3087
    assert 10e6 < result.report.stat().st_size < 20e6
