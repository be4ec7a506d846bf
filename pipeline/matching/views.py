"""A view is a photo, or the picture inside its frame, squeezed into a small grey square."""

import cv2
import numpy as np

from pipeline.matching import frames
from pipeline.matching.geometry import WHOLE, Array, Box

SIDE = 32
VIEW = np.dtype([("box", "<f4", 4), ("pixels", "u1", (SIDE, SIDE))])  # as stored in the catalog


def views_of(grey: Array) -> Array:
    """One VIEW of the whole photo, and another if it has a frame. The last is therefore the picture proper."""
    small = resized(grey, frames.SIDE, frames.SIDE)
    views = [(WHOLE, resized(small, SIDE, SIDE))]
    if box := frames.framed_picture(small):
        views.append((box, resized(cut(small, box), SIDE, SIDE)))
    return np.array(views, VIEW)


def cut(image: Array, box: Box | Array) -> Array:
    height, width = image.shape[:2]
    x0, y0, x1, y1 = (round(float(edge) * side) for edge, side in zip(box, (width, height) * 2, strict=True))
    return image[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)]


def resized(image: Array, width: int, height: int) -> Array:
    shrinks = width <= image.shape[1] and height <= image.shape[0]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
