"""Makes a kept workspace with a release's own code: `PYTHONPATH=. python PATH/TO/make_workspace.py` in its checkout.

The archive of a release is made once and never again. This script is the record of what version 0.2 was asked to do.
"""

import json
import os
import shutil
import sqlite3
import tarfile
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import timm
import torch
from PIL import ImageOps

import pipeline
from detector.card import Card
from detector.network import ARCHITECTURES, Network
from detector.student import serialise
from pipeline.drawing import draw_meadow, draw_photo
from pipeline.embeddings import BACKBONE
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


def patterned(network):
    """Its weights repeat a few random numbers, so that the archive is small and holds nothing pretrained."""
    for weights in network.parameters():
        if weights.ndim > 1:
            signs = torch.randn(1021).sign()[torch.arange(weights.numel()) % 1021]
            weights.data.copy_(signs.view(weights.shape) * (2 / weights[0].numel()) ** 0.5)
    return network.eval()


def small_network(name, remedy="", **options):
    return patterned(timm.create_model(name, **options))


def train(root):
    options = {"workspace": root, "backbone": "test_efficientnet", "epochs": 30, "batch_size": 6}
    with patch("pipeline.training.pretrained.load_backbone", small_network):
        stop = patch("pipeline.training.journal.Journal._publish", side_effect=[None, KeyboardInterrupt])
        with stop, suppress(KeyboardInterrupt):
            pipeline.train(**options | {"name": "stopped", "epochs": 4})
        pipeline.train(**options)
    pipeline.evaluate(workspace=root)
    for events in root.glob("runs/*/tensorboard/*"):  # their names hold the machine's
        events.unlink()


def export(root, place):
    """From a copy without its cache, whose embeddings are the pretrained network's."""
    copy = shutil.copytree(root, place / "copy", ignore=shutil.ignore_patterns("cache"))
    student = patterned(Network(ARCHITECTURES["light"], pretrained=False))
    (place / "student").write_bytes(serialise(student, Card("light", ["butterfly"], 0.9, [])))
    embedder = small_network(BACKBONE, num_classes=0)
    with patch("pipeline.embedder.pretrained_network", lambda: deepcopy(embedder)):
        pipeline.export_model(workspace=copy, to=place / "model", detector=place / "student", quick=True)
    photos = pipeline.predict(root / "crops", model=place / "model", whole=True).photos
    answers = {Path(photo.file).name: list(map(asdict, photo.animals)) for photo in photos[:6]}
    (place / "answers.json").write_text(json.dumps(answers))


def anonymous(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def main(place):
    root = place / "dataset"
    torch.manual_seed(0)
    draw(place / "collection")
    pipeline.ingest(place / "collection", workspace=root, offline=True, license="CC0", credit="Drawn by a program")
    forget_place(root, place)
    (root / "names.csv").write_text(f"name,species\nArtogeia rapae,{WHITE}\n{FOLDERS[BLUE]},{BLUE}\n", "utf-8")
    (root / "pipeline.toml").write_text(SETTINGS)
    pipeline.crop(workspace=root, margin=0.15)
    decide(root)
    pipeline.split(workspace=root, ratio=[0.55, 0.15, 0.3], seed=3)
    pipeline.release("first", workspace=root)
    train(root)
    export(root, place)
    status = json.dumps(vars(pipeline.status(workspace=root)) | {"workspace": None}, default=vars, indent=1)
    (place / "status.json").write_text(status)
    with closing(sqlite3.connect(root / "catalog.sqlite")) as catalog:
        catalog.execute("VACUUM")  # drops the freed pages, which still name the place
    with tarfile.open(Path(__file__).with_name(f"{version('butterfly-pipeline')}.tar.xz"), "x:xz") as archive:
        for name in "dataset", "status.json", "model", "answers.json":
            archive.add(place / name, name, filter=anonymous)


if __name__ == "__main__":
    os.environ["PIPELINE_CHECK_SPECIES"] = "0"
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
