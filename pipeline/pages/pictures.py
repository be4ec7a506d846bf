"""Photos inside a page, as data URIs."""

import io
from base64 import b64encode
from pathlib import Path

from PIL import Image, ImageOps

from pipeline.stored_images import open_stored

SIDE = 200  # about 7 kB


def data_uri(contents: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(contents).decode()}"


def thumbnail(photo: Image.Image | Path, side: int = SIDE) -> str:
    """The whole picture, at most `side` pixels long. A path is that of a stored photo or crop."""
    image = open_stored(photo, at_least=side) if isinstance(photo, Path) else photo
    if max(image.size) > side:
        image = ImageOps.contain(image, (side, side), Image.Resampling.LANCZOS)
    encoded = io.BytesIO()
    image.save(encoded, "WEBP", quality=75, method=2)
    return data_uri(encoded.getvalue(), "image/webp")
