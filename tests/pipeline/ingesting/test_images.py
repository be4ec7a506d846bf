import io
import random

import numpy as np
import pytest
from PIL import Image, ImageCms

from pipeline.images import UnreadableImage, decode, open_image
from tests.servers.pictures import picture


def encoded(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def difference(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other.resize(one.size), float)).mean()


def test_all_eight_orientations_open_upright_at_any_scale(shared):
    upright = open_image(shared / "formats/exif/Landscape_1.jpg")
    for number in range(1, 9):
        reduced = decode(shared / f"formats/exif/Landscape_{number}.jpg", lambda size: 100)
        assert reduced.size == upright.size
        assert reduced.image.width < upright.width / 4
        assert difference(reduced.image, upright) < 6


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_an_orientation_tag_is_applied_exactly_once(format):
    import pillow_heif

    pillow_heif.register_heif_opener()
    upright, exif = open_image(picture(1)), Image.Exif()
    exif[0x0112] = 6
    found = decode(encoded(upright.rotate(90, expand=True), format, exif=exif.tobytes()), lambda size: None)
    assert found.size == found.image.size == (64, 48)
    assert difference(found.image, upright) < 10
    assert open_image(encoded(found.image, "PNG")).size == (64, 48)


def test_every_valid_png_matches_another_decoder(shared):
    import cv2

    for path in sorted((shared / "formats/png").iterdir()):
        pixels = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        pixels = np.atleast_3d(pixels / np.iinfo(pixels.dtype).max)
        alpha = pixels[..., 3:] if pixels.shape[2] == 4 else 1
        expected = (pixels[..., 2::-1] * alpha + 1 - alpha) * 255
        found = np.asarray(open_image(path))
        if path.name in ("tbbn0g04.png", "tbwn0g16.png"):  # OpenCV ignores a transparent grey
            assert found[0, 0].tolist() == [255, 255, 255], path.name
        else:
            assert np.abs(found - expected).max() <= 2.5, path.name


def test_real_avif_and_heif_files_open(shared):
    opened = {path.name: open_image(path) for path in (shared / "formats/other").iterdir()}
    assert difference(opened["kimono.rotate90.avif"], opened["kimono.avif"]) < 5
    assert difference(opened["fox.profile0.10bpc.yuv420.avif"], opened["fox.profile0.8bpc.yuv420.avif"]) < 5
    assert np.asarray(opened["samplefilehub.heif"]).std() > 10


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_cmyk_keeps_its_colours(format):
    original = open_image(picture(2))
    assert difference(open_image(encoded(original.convert("CMYK"), format)), original) < 6


def test_a_lab_tiff_keeps_its_colours():
    original = open_image(picture(2))
    lab = ImageCms.profileToProfile(original, *map(ImageCms.createProfile, ("sRGB", "LAB")), outputMode="LAB")
    assert difference(open_image(encoded(lab, "TIFF")), original) < 6


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_sixteen_bit_grey_is_scaled_and_not_clipped(format):
    deep = Image.fromarray(np.array([[0, 32896, 65535]], np.uint16))
    assert np.asarray(open_image(encoded(deep, format)))[0, :, 0].tolist() == [0, 128, 255]


def test_transparent_pixels_that_hide_black_become_white():
    assert open_image(encoded(Image.new("RGBA", (4, 4), (0, 0, 0, 0)), "PNG")).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_half_a_file_is_refused_even_at_the_smallest_scale(format):
    data = picture(3, (400, 300), format)
    with pytest.raises(UnreadableImage):
        open_image(data[: len(data) // 2], at_least=1)


def test_too_many_pixels_are_refused_from_the_header():
    with pytest.raises(UnreadableImage, match="over the limit of 1 megapixels"):
        decode(picture(4, (2000, 1000))[:1000], lambda size: None, max_pixels=10**6)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP"])
def test_damaged_bytes_give_a_picture_or_a_reason(format):
    rng = random.Random(0)
    for _ in range(40):
        data = bytearray(picture(5, format=format))
        for _ in range(3):
            data[rng.randrange(200)] = rng.randrange(256)
        try:
            assert decode(bytes(data), lambda size: None, 10**6).image.mode == "RGB"
        except UnreadableImage as error:
            assert str(error)
