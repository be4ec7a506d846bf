"""Each format, loaded by its own ecosystem's reader."""

import io
import json
import re
import tarfile
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

import pipeline
from pipeline.exporting import published
from pipeline.exporting.formats import WRITERS, hugging_face, writer
from pipeline.images import open_image
from pipeline.sources import licenses
from tests.pipeline.exporting.kit import add_photo, csv_rows, noise, rows_of

SPECIES = ["Aglais io", "Pieris rapae", "Vanessa cardui"]
SPLITS = ("train", "val", "test")


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch, tmp_path):
    """So that shards, row groups and batches all end within the collection, and a batch within a photo."""
    monkeypatch.setattr(writer, "SHARD_BYTES", 20_000)
    monkeypatch.setattr(hugging_face, "GROUP_BYTES", 8_000)
    monkeypatch.setattr(published, "BATCH_ROWS", 1)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)


def exported(original, tmp_path, format):
    return pipeline.export(format, workspace=original.root, to=tmp_path / "out", allow_licenses="any").folder


def expected(original, split):
    """Each sample's class number and pixels."""
    return {
        row["sample_id"]: (SPECIES.index(row["species"]), open_image(original.root / row["path"]).tobytes())
        for row in original.rows
        if row["split"] == split
    }


def test_image_folder_numbers_the_classes_alike_though_a_split_lacks_one(original, tmp_path):
    from torchvision.datasets import ImageFolder

    folder = exported(original, tmp_path, "folders")
    assert not list((folder / "test" / "Aglais io").glob("*.jpg"))
    for split in SPLITS:
        images = ImageFolder(folder / split, allow_empty=True)
        assert images.classes == SPECIES == [row["species"] for row in csv_rows(folder / "classes.csv")]
        ids = [path.rpartition("/")[2].removesuffix(".jpg") for path, _ in images.samples]
        found = {key: (label, image.tobytes()) for key, (image, label) in zip(ids, images, strict=True)}
        assert found == expected(original, split)


@pytest.mark.parametrize("format", ["parquet", "folders"])
def test_hugging_face_reads_images_and_class_names(original, tmp_path, format):
    import datasets

    loaded = datasets.load_dataset(str(exported(original, tmp_path, format)))
    assert list(loaded) == ["train", "validation", "test"]
    for split, part in zip(SPLITS, loaded.values(), strict=True):
        assert part.features["label"].names == SPECIES
        assert Counter((row["label"], row["image"].tobytes()) for row in part) == Counter(
            expected(original, split).values()
        )
    if format == "parquet":
        assert len(list((tmp_path / "out" / "data").glob("train-*"))) > 1
        assert set(loaded["train"]["family"]) == {"Pieridae", "Nymphalidae"}


def test_webdataset_reads_every_shard(original, tmp_path):
    import webdataset

    folder = exported(original, tmp_path, "webdataset")
    assert len(list(folder.glob("train/*.tar"))) > 1
    for split in SPLITS:
        shards = webdataset.WebDataset(sorted(map(str, folder.glob(f"{split}/*.tar"))), shardshuffle=False)
        samples = list(shards.decode("pil"))
        assert {one["__key__"]: (one["cls"], one["jpg"].tobytes()) for one in samples} == expected(original, split)
        assert all(SPECIES[one["cls"]] == one["json"]["species"] for one in samples)
    for row in rows_of(folder):
        with tarfile.open(folder / row["path"]) as shard:
            assert f"{row['sample_id']}.jpg" in shard.getnames()


def test_pycocotools_finds_each_box_on_its_upright_photo(original, tmp_path):
    from pycocotools.coco import COCO

    folder, boxes, image_ids = exported(original, tmp_path, "coco"), {}, []
    by_id = {row["sample_id"]: row for row in original.rows}
    for split in SPLITS:
        coco = COCO(folder / "annotations" / f"instances_{split}.json")
        assert {key: one["name"] for key, one in coco.cats.items()} == dict(enumerate(SPECIES, 1))
        image_ids += coco.getImgIds()
        for box in coco.loadAnns(coco.getAnnIds()):
            entry, row = coco.imgs[box["image_id"]], by_id[box["sample_id"]]
            image = Image.open(folder / "images" / split / entry["file_name"])
            assert image.size == (entry["width"], entry["height"])
            upright = np.asarray(open_image(original.root / row["photo_path"]), float)
            assert np.abs(np.asarray(image) - upright).mean() <= (5 if row["source"] == "local" else 0)
            names = {one["id"]: one["name"] for one in coco.dataset["licenses"]}
            assert names[entry["license"]] == (row["license"] or "unknown")
            x, y, width, height = box["bbox"]
            boxes[box["sample_id"]] = (x, y, x + width, y + height, coco.cats[box["category_id"]]["name"], split)
    assert boxes == {
        key: tuple(map(row.get, ("x0", "y0", "x1", "y1", "species", "split"))) for key, row in by_id.items()
    }
    assert len(image_ids) == len(set(image_ids)) == len({row["photo_id"] for row in original.rows})


@pytest.mark.parametrize("format", WRITERS)
def test_the_cards_example_runs_and_its_header_is_the_hubs(original, tmp_path, monkeypatch, format):
    from huggingface_hub import DatasetCard

    monkeypatch.chdir(pipeline.export(format, workspace=original.root, to=tmp_path / "out").folder)
    card, scope = DatasetCard.load("README.md"), {}
    assert card.data.pretty_name == "Images of 3 species"
    exec(re.search(r"```python\n(.*?)```", card.text, re.DOTALL)[1], scope)
    assert isinstance(scope["image"], Image.Image) and scope["class_index"] in range(3)


@pytest.mark.parametrize("format", WRITERS)
def test_by_default_no_path_no_position_and_no_forbidden_pixels_leave(original, tmp_path, format):
    result = pipeline.export(format, workspace=original.root, to=tmp_path / "out")
    assert result.withheld == {"unknown": 3, "cc-by-nd": 2, "all-rights-reserved": 2}
    assert (result.links, result.restricted, sum(result.included.values())) == (6, {}, len(original.rows) - 7)
    files = [path for path in result.folder.rglob("*") if path.is_file()]
    everything = b"".join(path.read_bytes() for path in files)

    for path in result.folder.rglob("*.parquet"):
        table = pq.read_table(path)
        everything += json.dumps(
            table.select([name for name in table.column_names if name != "image"]).to_pylist()
        ).encode()
    assert not re.search(
        rb"(?i)private place|\\jane|drawer|crops/|photos/|Exif\0|GPS 59N|GPS DATUM|GPSLatitude", everything
    )
    for row, theirs in zip(original.rows, rows_of(result.folder), strict=True):
        allowed = licenses.family(row["license"]) in licenses.OPEN
        assert (theirs["path"] is not None) == allowed
        if format != "coco" or not allowed:
            stored = (original.root / row["photo_path" if format == "coco" else "path"]).read_bytes()
            assert (stored[-1500:-500] in everything) == allowed
    links = csv_rows(result.folder / "links.csv")
    assert len(links) == 7 and sum(row["source_ref"].startswith("http") for row in links) == 6


def test_labels_that_no_folder_can_bear_stay_apart_and_inside(root, tmp_path):
    from torchvision.datasets import ImageFolder

    labels = ["..", "a\\b", "a:b", "A_B", "CON", "=1+1"]
    for label in labels:
        add_photo(root, label, noise(label), own_labels=True, license="CC0")
    folder = pipeline.export(workspace=root, to=tmp_path / "out").folder
    images = ImageFolder(folder / "train", allow_empty=True)
    assert len({name.casefold() for name in images.classes}) == len(labels) + len(SPECIES)
    rows = [row for row in rows_of(folder) if row["split"] == "train" and row["path"]]
    assert dict(images.samples) == {str(folder / row["path"]): row["class_index"] for row in rows}
    assert {row["species"] for row in rows} == {*labels, *SPECIES}


def test_real_photos_of_every_format_and_orientation_come_out_upright_and_bare(shared):
    from pipeline.exporting.pixels import plain_jpeg

    paths = [*(shared / "formats").glob("exif/*.jpg"), *sorted((shared / "formats").glob("png/*.png"))[::20]]
    paths += sorted((shared / "formats" / "other").iterdir(), key=lambda path: path.stat().st_size)[:3]
    paths = [path for path in paths if path.suffix.lower() in (".jpg", ".png", ".avif", ".heic", ".heif")]
    assert len(paths) > 12
    for path in paths:
        image, upright = Image.open(io.BytesIO(plain_jpeg(path.read_bytes()))), open_image(path)
        assert (image.format, image.size, dict(image.getexif())) == ("JPEG", upright.size, {})
        small = [np.asarray(one.resize((8, 8), Image.Resampling.BOX), float) for one in (image, upright)]
        assert np.abs(small[0] - small[1]).mean() < 8
