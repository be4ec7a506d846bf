import random

import imagehash
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from benchmarks.dedup_edits import EDITS
from pipeline.drawing import PATTERNS, draw_meadow
from pipeline.images import open_image
from pipeline.matching.fingerprints import fingerprint_of


def test_every_edit_of_a_drawing_is_grouped_with_it(album, drawn):
    for seed, (name, edit) in enumerate(EDITS.items()):
        album.add(f"{name} of", drawn(seed))
        album.add(name, edit(drawn(seed), random.Random(seed)), quality=70)
    album.dedup()
    assert album.groups() == sorted([name, f"{name} of"] for name in EDITS)


def test_edited_real_photos_are_grouped_and_distinct_ones_are_not(album, shared):
    photos = sorted(shared.glob("photos/field/*/*.jpg"))[::6][:96]
    for number, (path, edit) in enumerate(zip(photos, [*EDITS.values()] * 4, strict=True)):
        album.add(f"{number}", path.read_bytes())
        album.add(f"{number}-copy", edit(open_image(path), random.Random(number)), quality=70)
    album.dedup()
    assert all(len({name.partition("-")[0] for name in group}) == 1 for group in album.groups())
    assert sum(len(group) == 2 for group in album.groups()) >= 94


def test_distinct_drawings_are_neither_merged_nor_linked(album, drawn):
    for species in PATTERNS:
        for seed in range(10):
            album.add(f"{species} {seed}", drawn(seed, species), species)
    assert album.dedup().kept == 60
    assert album.links() == {}


def _on_a_museum_stage(specimen):
    stage = Image.new("RGB", (500, 380), "white")
    stage.paste(specimen, (138, 40))
    pen = ImageDraw.Draw(stage)
    for mark in range(20, 480, 12):
        pen.rectangle((mark, 330, mark + 3, 345 if mark % 60 != 20 else 365), "black")
    for patch, colour in enumerate(["red", "green", "blue", "yellow", "grey", "black"]):
        pen.rectangle((20, 30 + 45 * patch, 70, 68 + 45 * patch), colour)
    pen.text((380, 120), "Museum\nof Natural\nHistory", "black", font_size=22)
    return stage


@pytest.mark.parametrize("staged", [lambda specimen: specimen, _on_a_museum_stage], ids=["alone", "beside one ruler"])
def test_different_pinned_specimens_in_one_pose_are_all_kept_and_not_linked(album, shared, staged):
    for species in "Danaus plexippus", "Hypolimnas misippus", "Papilio indra":
        for path in (shared / "photos/longtail" / species).glob("*.jpg"):
            corners = np.asarray(open_image(path))[::223, ::223]
            if corners.min() > 225:
                album.add(f"{species} {path.stem}", staged(open_image(path)), species)
    result = album.dedup()
    assert result.kept == result.photos >= 12
    assert album.links() == {}


def _outline(colour, ground="white", mode="RGB"):
    picture = Image.new(mode, (300, 240), ground)
    pen = ImageDraw.Draw(picture)
    pen.polygon([(150, 110), (30, 25), (55, 130), (85, 215), (150, 150), (230, 205), (240, 120), (280, 45)], colour)
    pen.circle((85, 85), 14, "black")
    return picture


def test_one_outline_in_two_colours_is_not_merged_even_through_a_grey_copy(album):
    album.add("red", _outline("#c83232"))
    album.add("blue", _outline("#3250dc"))
    album.add("grey", _outline("#c83232").convert("L"))
    album.dedup()
    assert [album.statuses()[name] for name in ("red", "blue")] == ["kept", "kept"]


def test_blank_frames_are_rejected_and_not_grouped(album):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 7, (300, 400), np.uint8))
    for name, frame in {"white": Image.new("RGB", (400, 300), "white"), "lens cap": noise}.items():
        album.add(name, frame)
    speck = Image.new("RGB", (400, 300), "white")
    ImageDraw.Draw(speck).circle((200, 150), 3, "brown")
    album.add("tiny beetle", speck)
    album.dedup()
    assert album.statuses() == {"white": "rejected", "lens cap": "rejected", "tiny beetle": "kept"}
    assert album.records()["white"]["reason"] == "blank frame"
    assert len(album.groups()) == 3


def test_a_cut_out_whose_transparent_pixels_hide_black_is_a_copy_of_the_one_on_white(album):
    album.add("cut-out", _outline("orange", (0, 0, 0, 0), "RGBA"), suffix=".png")
    album.add("on white", _outline("orange"))
    album.dedup()
    assert album.groups() == [["cut-out", "on white"]]


def test_a_copy_rotated_by_tag_and_one_rotated_in_pixels_are_one_group(album, drawn):
    exif = Image.Exif()
    exif[0x0112] = 6
    album.add("upright", drawn(0))
    album.add("by tag", drawn(0), exif=exif)
    album.add("in pixels", drawn(0).rotate(-90, expand=True))
    album.dedup()
    assert album.groups() == [["by tag", "in pixels", "upright"]]


def test_one_picture_in_all_eight_exif_orientations_is_one_group(album, shared):
    for path in shared.glob("formats/exif/*.jpg"):
        album.add(path.stem, path.read_bytes())
    album.dedup()
    assert len({link for pair in album.links() for link in pair}) == 8


@pytest.mark.parametrize("shift", [(0, 0), (14, 9)], ids=["on a tripod", "hand-held"])
def test_burst_shots_are_all_kept_and_linked(album, shift):
    for shot in range(3):
        scene = draw_meadow(5, (460, 360))
        animal = _outline("orange", (0, 0, 0, 0), "RGBA").resize((110, 90 - 15 * shot)).rotate(12 * shot)
        scene.paste(animal, (170 + 12 * shot, 130), animal)
        left, top = shot * shift[0], shot * shift[1]
        album.add(f"shot {shot}", scene.crop((left, top, left + 420, top + 330)))
    result = album.dedup()
    assert result.kept == 3
    assert result.bursts >= 2
    assert set(album.links().values()) == {"burst"}


def test_a_collage_does_not_fuse_the_photos_in_it(album, drawn):
    collage = Image.new("RGB", (800, 320))
    for place in range(2):
        album.add(f"photo {place}", drawn(place))
        collage.paste(drawn(place), (400 * place, 0))
    album.add("collage", collage)
    assert album.dedup().kept == 3


def test_a_pan_across_one_scene_does_not_fuse_its_ends(album):
    scene = draw_meadow(3, (1000, 320))
    for step in range(11):
        album.add(f"{step}", scene.crop((60 * step, 0, 60 * step + 400, 320)))
    album.dedup()
    assert len(album.links()) >= 10
    assert all(max(map(int, group)) - min(map(int, group)) <= 6 for group in album.groups())


def test_tiny_and_very_long_pictures_go_through(album, drawn):
    for width, height in (1, 1), (2, 3), (9, 7), (3000, 4), (3, 1500), (40, 32):
        album.add(f"{width}x{height}", drawn(0).resize((width, height)))
    album.add("whole", drawn(0))
    result = album.dedup()
    assert result.photos == result.kept + result.duplicates + result.rejected
    assert album.statuses()["whole"] == "kept"


def test_phash_is_what_imagehash_prints(album, drawn):
    pictures = [drawn(0), drawn(1).resize((1024, 700)), drawn(2).convert("L"), _outline("red")]
    pictures += [Image.new("RGB", (64, 64), "grey"), ImageOps.mirror(drawn(3)).resize((31, 20))]
    paths = [album.add(f"{number}", picture) for number, picture in enumerate(pictures)]
    album.dedup()
    for path in paths:
        with Image.open(path) as image:
            assert album.records()[path.stem]["phash"] == str(imagehash.phash(image))


def test_phash_of_real_photos_agrees_with_imagehash_and_nearly_so_when_decoded_reduced(shared, tmp_path):
    for number, path in enumerate(sorted(shared.glob("photos/leeds/*/*.jpg"))[::8]):
        image = open_image(path)
        assert fingerprint_of(path, image.size).phash == str(imagehash.phash(image))
        if number % 8 == 0:
            large = tmp_path / "large.jpg"
            image.resize((2048, 1536)).save(large)
            ours = imagehash.hex_to_hash(fingerprint_of(large, (2048, 1536)).phash)
            assert ours - imagehash.phash(open_image(large)) <= 2
