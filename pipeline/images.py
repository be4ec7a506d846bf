"""The one function that opens images, for every stage."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, NamedTuple

from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

MAX_PIXELS = 175_000_000  # just under the size that Pillow itself refuses
SUFFIXES = {"JPEG": ".jpg", "MPO": ".jpg", "TIFF": ".tif", "HEIF": ".heic"}  # where not the format's own name
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "AVIF")  # not every parser that Pillow has
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# The size is checked below, and a damaged tag does no harm to the pixels.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(TiffImagePlugin|JpegImagePlugin)")

Size = tuple[int, int]


class UnreadableImage(Exception):
    """Its message is the reason, fit for a manifest row."""


class Decoded(NamedTuple):
    image: Image.Image
    size: Size  # upright and at full scale, whatever the scale of `image`
    suffix: str  # of the true format


def open_image(source: Path | bytes, *, at_least: int | None = None) -> Image.Image:
    """Upright RGB, with transparency on white.

    With `at_least`, a JPEG is decoded at a reduced scale that leaves both sides at least that many pixels.
    """
    return decode(source, lambda size: at_least).image


def decode(
    source: Path | bytes, at_least: Callable[[Size], int | None], max_pixels: int = MAX_PIXELS, *, colour: bool = True
) -> Decoded:
    """`open_image`, for a caller that needs the file's facts too, or picks the scale by the size in the header.

    Without `colour`, a reduced JPEG comes out grey, which is quicker.
    """
    with _opened(lambda: io.BytesIO(source) if isinstance(source, bytes) else source.open("rb"), max_pixels) as image:
        width, height = image.size
        if side := at_least(image.size):
            image.draft("RGB" if colour else "L", (side, side))
        reduced = image.size != (width, height)
        image.decodermaxblock = 1 << 22  # few calls of the decoder, which runs beside other threads
        image.load()
        orientation = _orientation(image)
        upright = _as_rgb(image)
    if orientation in TURNS:
        upright = upright.transpose(TURNS[orientation])
    upright.info = {}  # or a saved crop could be turned a second time
    size = upright.size if not reduced else (height, width) if orientation in (5, 6, 7, 8) else (width, height)
    return Decoded(upright, size, SUFFIXES.get(str(image.format), f".{image.format}".lower()))


def check_header(file: IO[bytes], max_pixels: int) -> None:
    """Raises `UnreadableImage` for what can be refused without decoding. Leaves the file open, at its start."""
    with _opened(lambda: nullcontext(file), max_pixels):
        file.seek(0)


def as_jpeg(image: Image.Image, quality: int) -> bytes:
    """An image from `open_image` has lost its tags, so the file holds none: no GPS, no camera, no date."""
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=quality)
    return encoded.getvalue()


@contextmanager
def _opened(opening: Callable[[], AbstractContextManager[IO[bytes]]], max_pixels: int) -> Iterator[ImageFile.ImageFile]:
    """Whatever goes wrong in the block becomes an `UnreadableImage`."""
    try:
        with opening() as file:
            image = _identify(file)
            if image.width * image.height > max_pixels:
                raise UnreadableImage(f"over the limit of {max_pixels / 1e6:g} megapixels")
            yield image
    except UnreadableImage:
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableImage(f"over the limit of {max_pixels / 1e6:g} megapixels") from error
    except Exception as error:  # on damaged bytes, the decoders raise errors of every kind
        if isinstance(error, OSError) and error.strerror:
            raise UnreadableImage(f"cannot be read: {error.strerror}") from error
        raise UnreadableImage("truncated" if "truncated" in str(error).lower() else f"damaged: {error}") from error


def _identify(file: IO[bytes]) -> ImageFile.ImageFile:
    with suppress(UnidentifiedImageError):
        return Image.open(file, formats=FORMATS)
    file.seek(0)
    start = file.read(64)
    if start[4:8] == b"ftyp":
        import pillow_heif

        pillow_heif.register_heif_opener()
        with suppress(UnidentifiedImageError):
            return Image.open(file, formats=["HEIF"])
    if not start:
        raise UnreadableImage("not an image: an empty file")
    raise UnreadableImage("not an image: a web page or other markup" if b"<" in start.lstrip()[:4] else "not an image")


def _orientation(image: Image.Image) -> int:
    """What remains to be applied after loading, which itself turns TIFF and HEIF files."""
    with suppress(Exception):  # a damaged tag
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        image = _as_8_bit(image)
    elif image.mode == "LAB" or (image.mode == "CMYK" and image.info.get("icc_profile")):
        from PIL import ImageCms

        with suppress(ImageCms.PyCMSError):
            profile = ImageCms.createProfile("LAB") if image.mode == "LAB" else io.BytesIO(image.info["icc_profile"])
            image = ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _as_8_bit(image: Image.Image) -> Image.Image:
    """Deep grey, which Pillow would clip to white instead of scaling."""
    import numpy as np

    deep = np.nan_to_num(np.asarray(image))
    top = float(deep.max())
    white = max(top, 65535) if image.mode != "F" else 1 if top <= 1 else 255 if top <= 255 else max(top, 65535)
    grey = (deep.astype(np.float32) * (255 / white)).round().clip(0, 255).astype(np.uint8)
    if "transparency" in image.info:
        grey[deep == image.info["transparency"]] = 255
    return Image.fromarray(grey)
