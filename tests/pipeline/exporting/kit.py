import csv
import io
import random

import pyarrow.parquet as pq
from PIL import Image

import pipeline

FORMULA = '=HYPERLINK("x");=1+1'
KEYS = ("11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222")
PRIVATE = r"C:\Users\jane\drawer 1"


def noise(seed, size=(96, 72), **options):
    """A JPEG that dedup takes for no other."""
    image = Image.frombytes("RGB", (24, 18), random.Random(seed).randbytes(24 * 18 * 3))
    encoded = io.BytesIO()
    image.resize(size, Image.Resampling.BICUBIC).save(encoded, "JPEG", **options)
    return encoded.getvalue()


def rows_of(folder):
    """Of a workspace, a release or an export."""
    path = folder / "dataset.parquet"
    return pq.read_table(path if path.exists() else folder / "manifests" / path.name).to_pylist()


def csv_rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def add_photo(root, species, data, **options):
    """Ingests one photo from a new folder beside the workspace."""
    folder = root.parent / f"added {len(list(root.parent.iterdir()))}"
    folder.mkdir()
    (folder / "1.jpg").write_bytes(data)
    if specimen := options.pop("specimen", None):
        (folder / "metadata.csv").write_text(f"file,specimen\n1.jpg,{specimen}\n")
    pipeline.ingest(folder, workspace=root, species=species, offline=True, **options)
