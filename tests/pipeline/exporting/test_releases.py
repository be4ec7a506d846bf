import json

import pytest

import pipeline
from pipeline import UserError
from pipeline.releases import file_hash, release_dataset
from pipeline.reviewing.decisions import Change, deciding
from pipeline.workspace import open_workspace
from tests.pipeline.exporting.kit import add_photo, noise, rows_of


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def change_much(root, original):
    """Rejects one sample, relabels one, moves one box, and adds a species."""
    first, second = [row for row in original.rows if row["source_ref"].endswith(("/P3.jpg", "/P4.jpg"))]
    with open_workspace(root) as ws, deciding(ws, "a test") as step:
        step.change(Change(first["sample_id"], "reject"))
        step.change(Change(second["sample_id"], "accept", given_name="Vanessa cardui"))
        step.change(Change(original.two_animals, box=(1, 1, 30, 30)))
    add_photo(root, "Danaus plexippus", noise("monarch"))


def test_a_release_exports_the_same_bytes_after_the_workspace_has_changed(root, original, tmp_path):
    made = pipeline.release("v1", workspace=root)
    assert (made.sha256, made.samples, made.changes) == (
        file_hash(release_dataset(root, "v1")),
        len(original.rows),
        None,
    )
    before = {
        format: contents(pipeline.export(format, workspace=root, release="v1").folder) for format in ("parquet", "coco")
    }
    change_much(root, original)
    pipeline.crop(workspace=root, margin=0)
    pipeline.split(workspace=root, reshuffle=True, seed=5)
    moved = root.rename(tmp_path / "moved")
    for format, files in before.items():
        assert contents(pipeline.export(format, workspace=moved, release="v1").folder) == files
    assert pipeline.verify(workspace=moved).ok


def test_it_shows_what_changed_since_the_last_or_another(root, original, command):
    pipeline.release("v1", workspace=root)
    change_much(root, original)
    pipeline.ingest(original.folder / "unlicensed", workspace=root, credit="Jane")
    changes = pipeline.release("v2", workspace=root).changes
    assert (changes.added, changes.removed, changes.relabelled, changes.recropped) == (1, 1, 1, 1)
    assert (changes.recredited, changes.reclassified, changes.new_species) == (1, 0, ["Danaus plexippus"])
    pipeline.split(workspace=root, ratio=(1, 0, 0))
    third = pipeline.release("a3", workspace=root)
    held_out = [row["split"] for row in rows_of(root / "releases" / "v2")]
    assert (third.since, third.changes.moved) == (
        "v2",
        {f"{one} to train": held_out.count(one) for one in ("test", "val")},
    )
    compared = command("release", "v1", "--since", "v2", "--json")
    assert json.loads(compared.stdout)["changes"]["lost_species"] == ["Danaus plexippus"]
    assert "Samples since v2: 1 added, 1 removed, 1 given another species" in compared.stderr
    assert [one["name"] for one in json.loads(command("release", "--json").stdout)["releases"]] == ["v1", "v2", "a3"]


def test_a_release_is_never_made_again(root):
    made = pipeline.release("v1", workspace=root)
    files = contents(made.folder)
    assert not pipeline.release("v1", workspace=root).new
    add_photo(root, "Aglais io", noise("another"))
    for name, message in {
        "v1": "never changes",
        "V1": "cannot tell",
        "../v1": "cannot name",
        "": "cannot name",
    }.items():
        with pytest.raises(UserError, match=message):
            pipeline.release(name, workspace=root)
    with pytest.raises(UserError, match="The releases here: v1"):
        pipeline.release("v2", workspace=root, since="v0")
    assert contents(root / "releases") == {"v1" / path: data for path, data in files.items()}


@pytest.mark.parametrize("name", ["dataset.parquet", "release.json"])
def test_an_altered_release_is_refused_and_reported_and_holds_up_no_other(root, name):
    path = pipeline.release("v1", workspace=root).folder / name
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(UserError, match="has been altered"):
        pipeline.export(workspace=root, release="v1")
    assert [(fault.check, fault.items) for fault in pipeline.verify(workspace=root).faults] == [
        ("releases", ["releases/v1"])
    ]
    assert pipeline.release("v2", workspace=root).changes is None


def test_verify_finds_a_lost_crop_that_only_a_release_has_and_a_leak_found_since(root, original):
    pipeline.release("v1", workspace=root)
    change_much(root, original)
    old = next(row["path"] for row in original.rows if row["sample_id"] == original.two_animals)
    (root / old).unlink()
    linked = {row["split"]: row for row in original.rows if row["source"] == "table"}
    bridge = (root / linked["test"]["photo_path"]).read_bytes()
    add_photo(root, linked["test"]["species"], bridge, specimen=linked["train"]["observation_id"].removeprefix("own:"))
    pipeline.split(workspace=root)
    files, leak = pipeline.verify(workspace=root).faults
    assert (files.problem, files.items) == ("Crops of releases are missing", [old])
    assert leak.check == "releases" and linked["test"]["sample_id"] in leak.items


def test_a_licence_that_has_narrowed_since_withholds_a_releases_pixels(root, original):
    pipeline.release("v1", workspace=root)
    pipeline.ingest(original.folder / "own", workspace=root, license="all rights reserved")
    result = pipeline.export(workspace=root, release="v1")
    assert result.withheld["all-rights-reserved"] == 3 and "narrowed" in result.summary()
    assert not list(result.folder.glob("*/Aglais io/*.jpg"))
