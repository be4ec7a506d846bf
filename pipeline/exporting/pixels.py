"""The bytes of crops and photos, checked against their hashes and with no tag that tells where they were taken."""

import hashlib
import io
import re
from pathlib import Path

from PIL import ExifTags, Image

from pipeline.cropping.cutting import JPEG_QUALITY
from pipeline.images import open_image
from pipeline.stored_images import damage_error

START, END = b"\xff\xd8", b"\xff\xd9"
# Inside compressed data, 0xFF is followed only by a zero or a restart marker.
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_METADATA = frozenset({*range(0xE0, 0xF0), 0xFE})  # application segments and comments
_ABOUT_COLOUR = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe")


def stored_bytes(root: Path, path: str) -> bytes:
    """Fit to export as they are if they are a crop's, which is stored with no tags."""
    try:
        with open(f"{root}/{path}", "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs as much as the read)
            data = file.readall()
    except FileNotFoundError:
        data = b""
    if hashlib.sha256(data).hexdigest() not in path:
        raise damage_error(root / path, "its bytes have changed" if data else "there is nothing to read")
    return data


def plain_jpeg(photo: bytes) -> bytes:
    """Upright and with no tags. An upright JPEG keeps its pixels exactly; anything else is encoded again."""
    if photo.startswith(START) and _is_upright_rgb(photo) and (bare := _without_metadata(photo)):
        return bare
    encoded = io.BytesIO()
    open_image(photo).save(encoded, "JPEG", quality=JPEG_QUALITY, subsampling=0)
    return encoded.getvalue()


def _is_upright_rgb(jpeg: bytes) -> bool:
    with Image.open(io.BytesIO(jpeg)) as image:
        try:
            return image.mode == "RGB" and image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        except Exception:  # noqa: BLE001 (a damaged tag raises errors of every kind)
            return False


def _without_metadata(jpeg: bytes) -> bytes | None:
    """None if it has no proper end. What follows the end goes too: phones put a video there, with its own position."""
    parts, position = [START], len(START)
    while marker := _MARKER.search(jpeg, position):
        start = marker.start()
        parts.append(jpeg[position:start])
        if marker[0] == END:
            return b"".join([*parts, END])
        position = start + 2 + max(2, int.from_bytes(jpeg[start + 2 : start + 4]))
        if marker[0][1] not in _METADATA or (marker[0][1] != 0xFE and jpeg.startswith(_ABOUT_COLOUR, start + 4)):
            parts.append(jpeg[start:position])
    return None
