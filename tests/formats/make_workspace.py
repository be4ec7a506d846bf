"""Makes a kept workspace with a release's own code: `PYTHONPATH=. python PATH/TO/make_workspace.py` in its checkout.

The archive of a release is made once and never again. This script is the record of what version 0.1 was asked to do.
"""

import json
import os
import sqlite3
import tarfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import timm
from PIL import ImageOps

import pipeline
from pipeline.drawing import draw_meadow, draw_photo
from pipeline.reviewing.decisions import Change, deciding
from pipeline.workspace import open_workspace

MONARCH, WHITE, BLUE = "Danaus plexippus", "Pieris rapae", "Polyommatus icarus"
FOLDERS = {MONARCH: MONARCH, WHITE: "Artogeia rapae", BLUE: "Argus bleu céleste"}
SIZE = (240, 192)
SETTINGS = "[train]\nside = 64\nlearning_rate = 0.02\n"


def draw(folder):
    for species, name in FOLDERS.items():
        (folder / name).mkdir(parents=True)
        for seed in range(7):
            draw_photo(species, seed, SIZE)[0].save(folder / name / f"{seed}.jpg", quality=75)
    (folder / MONARCH / "copy.jpg").write_bytes((folder / MONARCH / "0.jpg").read_bytes())
    for seed in 1, 2:
        ImageOps.mirror(draw_photo(MONARCH, seed, SIZE)[0]).save(folder / MONARCH / f"mirror {seed}.jpg", quality=50)
    draw_meadow(1, SIZE).save(folder / MONARCH / "meadow.jpg", quality=50)
    (folder / MONARCH / "page.jpg").write_text("<html>")


def forget_place(root, place):
    """As if the photos had been in /collection."""
    with closing(sqlite3.connect(root / "catalog.sqlite")) as catalog, catalog:
        for (table,) in catalog.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
            for (column,) in catalog.execute("SELECT name FROM pragma_table_info(?)", [table]).fetchall():
                edit = f"UPDATE {table} SET [{column}] = replace([{column}], ?1, '') WHERE instr([{column}], ?1)"
                catalog.execute(edit, [str(place)])


def decide(root):
    with open_workspace(root) as ws:
        crops = ws.catalog.mapping(
            "SELECT source_ref, min(sample_id) FROM crop_state JOIN records USING (record_id) GROUP BY 1"
        )
        monarch, white = (
            [crops[f"/collection/{FOLDERS[one]}/{n}.jpg"] for n in range(3, 7)] for one in (MONARCH, WHITE)
        )
        copy = ws.catalog.value(
            "SELECT photo_id FROM record_state WHERE status = 'duplicate' AND source_ref LIKE '%mirror 1.jpg'"
        )
        with deciding(ws, "first") as step:
            step.change(Change(monarch[0], "reject"))
            step.change(Change(monarch[1], "unidentifiable"))
            step.change(Change(monarch[2], "accept", sex="female", life_stage="adult"))
            step.change(Change(white[0], "accept", given_name=MONARCH))
            step.change(Change(white[1], "accept", box=(30, 20, 210, 170)))
            step.change(Change(white[2], "reject"))
            step.draw(white[3], (10, 10, 150, 130))
            step.separate([copy])
        with deciding(ws, "second") as step:
            step.undo(white[2])


def small_network(name, remedy, **options):
    """Random, frozen, and of one bit a weight, so that the archive is small."""
    network = timm.create_model(name, **options).requires_grad_(False)
    for weights in network.parameters():
        if weights.ndim > 1:
            weights.copy_(weights.sign() * weights.std())
    return network


def anonymous(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def main(place):
    root = place / "dataset"
    draw(place / "collection")
    pipeline.ingest(place / "collection", workspace=root, offline=True, license="CC0", credit="Drawn by a program")
    forget_place(root, place)
    (root / "names.csv").write_text(f"name,species\nArtogeia rapae,{WHITE}\n{FOLDERS[BLUE]},{BLUE}\n", "utf-8")
    (root / "pipeline.toml").write_text(SETTINGS)
    pipeline.crop(workspace=root, margin=0.15)
    decide(root)
    pipeline.split(workspace=root, ratio=[0.55, 0.15, 0.3], seed=3)
    with patch("pipeline.training.experiment.load_backbone", small_network):
        pipeline.train(workspace=root, backbone="test_efficientnet", epochs=30, batch_size=6)
    status = json.dumps(vars(pipeline.status(workspace=root)) | {"workspace": None}, default=vars, indent=1)
    (place / "status.json").write_text(status)
    with closing(sqlite3.connect(root / "catalog.sqlite")) as catalog:
        catalog.execute("VACUUM")  # drops the freed pages, which still name the place
    with tarfile.open(Path(__file__).with_name(f"{version('butterfly-pipeline')}.tar.xz"), "x:xz") as archive:
        for name in "dataset", "status.json":
            archive.add(place / name, name, filter=anonymous)


if __name__ == "__main__":
    os.environ["PIPELINE_CHECK_SPECIES"] = "0"
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
