"""Inputs that have tripped up similar tools, and that no stage's own tests take from end to end."""

import random

import pyarrow.parquet as pq
from PIL import ExifTags, Image, ImageDraw, ImageFont

import pipeline
from pipeline.drawing import draw_photo
from tests.faults.kit import SPECIES, files
from tests.servers import FakeServices
from tests.servers.pictures import picture

# What a camera does to the upright picture, for the tags 2 to 8.
TURNS = ["FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_90", "TRANSVERSE", "ROTATE_270"]


def specimen_label():
    label = Image.new("RGB", (480, 320), "#dcdcdc")
    pen, font = ImageDraw.Draw(label), ImageFont.load_default(24)
    pen.rectangle((60, 50, 420, 200), "#f3ead0", "#6b6350", 2)
    pen.multiline_text(
        (80, 62), f"{SPECIES[0]}\nMEXICO, Michoacan\n12.xi.1968  leg. A. Ruiz\nNo. 1041", "black", font, spacing=10
    )
    for step in range(12):
        pen.rectangle((60 + 30 * step, 250, 90 + 30 * step, 270), "black" if step % 2 else "white", "black")
    return label


def range_map():
    chart, rng = Image.new("RGB", (480, 320), "#b5d5ea"), random.Random(0)
    pen = ImageDraw.Draw(chart)
    coast = [(90, 20), (250, 10), (400, 50), (370, 110), (420, 170), (330, 200), (280, 300), (220, 220), (120, 190)]
    pen.polygon(coast, "#e9e4c8", "#555555", 2)
    for line in range(0, 480, 80):
        pen.line((line, 0, line, 320), "#8fa5b3")
        pen.line((0, line, 480, line), "#8fa5b3")
    for _ in range(40):
        pen.circle((rng.uniform(140, 350), rng.uniform(40, 190)), 4, "#c62828")
    pen.text((15, 285), "Records, 1950-2020", "black", ImageFont.load_default(18))
    return chart


def test_all_eight_exif_orientations_give_the_same_crop_byte_for_byte(tmp_path):
    upright, crops = draw_photo(SPECIES[0], 0, (200, 160))[0], []
    for tag, turn in enumerate([None, *TURNS], 1):
        (folder := tmp_path / f"photos{tag}" / SPECIES[0]).mkdir(parents=True)
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = tag
        (upright.transpose(Image.Transpose[turn]) if turn else upright).save(folder / "photo.png", exif=exif)
        pipeline.ingest(folder, workspace=(root := tmp_path / f"dataset{tag}"))
        pipeline.crop(workspace=root, whole=True)
        crops += files(root, "crops")
    assert len(crops) == 8 and len(set(crops)) == 1
    assert Image.open(root / crops[0]).size == upright.size


def test_a_specimen_label_and_a_map_are_sent_to_review(tmp_path):
    (folder := tmp_path / "photos" / SPECIES[0]).mkdir(parents=True)
    pictures = {"label": specimen_label(), "map": range_map(), "adult": draw_photo(SPECIES[0], 0)[0]}
    for name, image in pictures.items():
        image.save(folder / f"{name}.jpg", quality=90)
    pipeline.ingest(folder, workspace=(root := tmp_path / "dataset"))
    pipeline.split(workspace=root)
    crops = pq.read_table(root / "manifests/crops.parquet").to_pylist()
    assert [row["queued"] for row in crops if row["status"] == "pending"] == [True, True]
    assert pq.read_table(root / "manifests/dataset.parquet")["source_ref"].to_pylist() == [str(folder / "adult.jpg")]


def test_an_old_and_a_new_name_are_one_class_and_the_manifests_record_both(monkeypatch, tmp_path):
    for name in "Aglais io", "Inachis io":
        (folder := tmp_path / "photos" / name).mkdir(parents=True)
        (folder / "photo.jpg").write_bytes(picture(name))
    with FakeServices() as services:
        services.add_species("Aglais io", synonyms=["Inachis io"])
        for variable, value in services.environment.items():
            monkeypatch.setenv(variable, value)
        pipeline.ingest(tmp_path / "photos", workspace=(root := tmp_path / "dataset"))
    [taxon] = pq.read_table(root / "manifests/taxa.parquet").to_pylist()
    assert (taxon["species"], taxon["given_names"]) == ("Aglais io", ["Aglais io", "Inachis io"])
    photos = pq.read_table(root / "manifests/photos.parquet").to_pylist()
    assert sorted((row["species"], row["given_name"]) for row in photos) == [
        ("Aglais io", name) for name in taxon["given_names"]
    ]
