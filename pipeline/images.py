"""The one function that opens images, for every stage."""

import io
from pathlib import Path

from PIL import Image, ImageOps


class UnreadableImage(Exception):
    """Its message is the reason, fit for a manifest row."""


def open_image(source: Path | bytes, *, at_least: int | None = None) -> Image.Image:
    """Upright RGB, with transparency on white.

    With `at_least`, a JPEG is decoded at a reduced scale that leaves both sides at least that many pixels.
    """
    try:
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as image:
            if at_least:
                image.draft("RGB", (at_least, at_least))
            upright = ImageOps.exif_transpose(image)
    except (OSError, SyntaxError, ValueError) as error:
        raise UnreadableImage(str(error)) from error
    if upright.has_transparency_data:
        upright = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright.convert("RGBA"))
    return upright.convert("RGB")
