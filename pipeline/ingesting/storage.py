"""Checks a photo's bytes and files them in photos/, named by their content. Safe for threads."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from manifests.atomic import replacing
from pipeline.images import Size, decode
from pipeline.threads import cores

FOLDER = "photos"
UNFINISHED = ".unfinished"

_decoders = threading.Semaphore(cores())  # bounds the memory that many downloads could take at once


class Photo(NamedTuple):
    """A row of the catalog's `photos` table."""

    photo_id: str
    path: str
    width: int
    height: int
    bytes: int


class Storage:
    def __init__(self, root: Path, max_pixels: int) -> None:
        self._root = root
        self._max_pixels = max_pixels

    def store(self, data: bytes, at_least: Callable[[Size], int | None] | None = None) -> tuple[Photo, Image.Image]:
        """Raises `UnreadableImage`. With no `at_least` the image is tiny and grey, but all its bytes are decoded."""
        with _decoders:
            decoded = decode(data, at_least or (lambda size: 1), self._max_pixels, colour=bool(at_least))
        photo_id = hashlib.sha256(data).hexdigest()
        path = f"{FOLDER}/{photo_id[:2]}/{photo_id}{decoded.suffix}"
        with replacing(self._root / path) as partial:
            partial.write_bytes(data)
        return Photo(photo_id, path, *decoded.size, len(data)), decoded.image


@contextmanager
def storing(root: Path, max_pixels: int) -> Iterator[Storage]:
    """First clears away the half-written files of a run that was killed."""
    marker = root / FOLDER / UNFINISHED
    if marker.exists():
        for partial in marker.parent.glob("*/.*.partial"):
            partial.unlink()
    marker.parent.mkdir(exist_ok=True)
    marker.touch()
    yield Storage(root, max_pixels)
    marker.unlink()
