"""Opening a photo or crop of the workspace, which was sound when it was stored."""

import hashlib
import re
from pathlib import Path

from PIL import Image

from pipeline.images import UnreadableImage, open_image
from taxonomy.errors import UserError

_HASH = re.compile(r"[0-9a-f]{64}")


def open_stored(path: Path, *, at_least: int | None = None) -> Image.Image:
    try:
        return open_image(checked_bytes(path), at_least=at_least)
    except UnreadableImage as error:
        raise damage_error(path, str(error)) from error


def checked_bytes(path: Path) -> bytes:
    """Raises `UnreadableImage` if the file is not what its name says: most damage to a JPEG still gives a picture."""
    try:
        contents = path.read_bytes()
    except OSError as error:
        raise UnreadableImage(f"cannot be read: {error.strerror}") from error
    is_filed_by_hash = _HASH.fullmatch(path.stem) and path.parent.name == path.stem[:2]
    if is_filed_by_hash and hashlib.sha256(contents).hexdigest() != path.stem:
        raise UnreadableImage("its bytes have changed")
    return contents


def damage_error(path: Path, why: str) -> UserError:
    return UserError(f"{path} has gone missing or is damaged ({why}). Run `pipeline verify --repair`.")
