"""Cuts a box out of a full-resolution photo, and stores it under the hash of its bytes."""

import hashlib
from pathlib import Path

from PIL import Image

from detector.boxes import PixelBox
from manifests.atomic import replacing
from pipeline.images import as_jpeg

JPEG_QUALITY = 95


def with_margin(box: PixelBox, margin: float, size: tuple[int, int]) -> PixelBox:
    """Each side moves out by `margin` times the box's width or height, as far as the photo reaches."""
    x0, y0, x1, y1 = box
    across, down = round((x1 - x0) * margin), round((y1 - y0) * margin)
    return max(0, x0 - across), max(0, y0 - down), min(size[0], x1 + across), min(size[1], y1 + down)


def cut_crop(photo: Image.Image, box: PixelBox, margin: float) -> bytes:
    """The crop's file. Prediction goes through it too, so that a model sees what it saw in training."""
    return as_jpeg(photo.crop(with_margin(box, margin, photo.size)), JPEG_QUALITY)


def save_crop(root: Path, photo: Image.Image, box: PixelBox, margin: float) -> str:
    """Returns the path, relative to the workspace. A crop is never overwritten, since a run may have trained on it."""
    encoded = cut_crop(photo, box, margin)
    name = hashlib.sha256(encoded).hexdigest()
    path = f"crops/{name[:2]}/{name}.jpg"
    with replacing(root / path) as partial:
        partial.write_bytes(encoded)
    return path
