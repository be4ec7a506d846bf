"""Opening a photo or crop of the workspace, which was sound when it was stored."""

from pathlib import Path

from PIL import Image

from pipeline.images import UnreadableImage, open_image
from taxonomy.errors import UserError


def open_stored(path: Path, *, at_least: int | None = None) -> Image.Image:
    try:
        return open_image(path, at_least=at_least)
    except (UnreadableImage, FileNotFoundError) as error:
        raise UserError(
            f"{path} has gone missing or is damaged ({error}). Restore it; `pipeline verify` lists all such files."
        ) from error
