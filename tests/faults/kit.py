"""What the tests of faults share with their benchmark."""

import hashlib
import shutil

import pyarrow.parquet as pq
from PIL import ImageOps

from pipeline.drawing import PATTERNS, draw_photo

SPECIES = list(PATTERNS)[:3]
MANIFESTS = ("photos", "crops", "dataset", "taxa")


def draw_folder(folder, per_species=5):
    """With an exact copy, a mirrored one and a broken file."""
    for species in SPECIES:
        (folder / species).mkdir(parents=True)
        for seed in range(per_species):
            draw_photo(species, seed, (200, 160))[0].save(folder / species / f"{seed}.jpg", quality=90)
    first = folder / SPECIES[0]
    shutil.copy(first / "0.jpg", first / "copy.jpg")
    ImageOps.mirror(draw_photo(SPECIES[0], 1, (200, 160))[0]).save(first / "mirrored.jpg", quality=70)
    (first / "page.jpg").write_text("<html>")
    return folder


def manifests(root, without=()):
    """The rows of all four, but for the time at which a name was resolved."""
    tables = {name: pq.read_table(root / "manifests" / f"{name}.parquet") for name in MANIFESTS}
    return {
        name: table.drop_columns([key for key in ("resolved_at", *without) if key in table.schema.names]).to_pylist()
        for name, table in tables.items()
    }


def files(folder, *below):
    """The hash of each file that is not hidden."""
    paths = (path for part in below or ["."] for path in (folder / part).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}


def spoil(path):
    """Changes one byte of a JPEG's pixels, so that it keeps its size and still opens."""
    contents = bytearray(path.read_bytes())
    contents[-200] = 1 if contents[-200] != 1 else 2
    path.write_bytes(contents)
    return bytes(contents)
