"""Checks a photo's bytes and files them in photos/, named by their content. Safe for threads."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from manifests.atomic import replacing
from pipeline.images import Size, decode
from pipeline.threads import cores

FOLDER = "photos"
UNFINISHED = ".unfinished"

_decoders = cache(threading.Semaphore)  # one for each core bounds the memory that many downloads could take at once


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
        with _decoders(cores()):
            decoded = decode(data, at_least or (lambda size: 1), self._max_pixels, colour=bool(at_least))
        photo_id = hashlib.sha256(data).hexdigest()
        path = f"{FOLDER}/{photo_id[:2]}/{photo_id}{decoded.suffix}"
        with replacing(self._root / path) as partial:
            partial.write_bytes(data)
        return Photo(photo_id, path, *decoded.size, len(data)), decoded.image

    def sweep(self) -> None:
        """Clears away the half-written files of a process that was killed."""
        for partial in (self._root / FOLDER).glob("*/.*.partial"):
            partial.unlink(missing_ok=True)


@contextmanager
def storing(root: Path, max_pixels: int) -> Iterator[Storage]:
    """First sweeps, if the last run was killed."""
    storage, marker = Storage(root, max_pixels), root / FOLDER / UNFINISHED
    if marker.exists():
        storage.sweep()
    marker.parent.mkdir(exist_ok=True)
    marker.touch()
    yield storage
    marker.unlink()
