"""Boxes and affine maps. Every picture is taken as the unit square; a map is a 3 x 3 matrix on (x, y, 1)."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Box: TypeAlias = tuple[float, float, float, float]  # x0, y0, x1, y1

WHOLE: Box = (0.0, 0.0, 1.0, 1.0)

_CORNERS = np.array([[0.0, 0, 1, 1], [0, 1, 0, 1], [1, 1, 1, 1]])
_MIRROR = np.array([[-1.0, 0, 1], [0, 1, 0], [0, 0, 1]])
_FLIP = np.array([[1.0, 0, 0], [0, -1, 1], [0, 0, 1]])
_TRANSPOSE = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, 1]])
# The eight ways to mirror and turn a picture: each maps the turned picture to the given one.
TURNS = np.array([a @ b @ c for a in (np.eye(3), _TRANSPOSE) for b in (np.eye(3), _FLIP) for c in (np.eye(3), _MIRROR)])


def onto(box: Box | Array) -> Array:
    """The map from the unit square to the box."""
    x0, y0, x1, y1 = box
    return np.array([[x1 - x0, 0, x0], [0, y1 - y0, y0], [0, 0, 1]], float)


def centred(width: float, height: float) -> Box:
    return (1 - width) / 2, (1 - height) / 2, (1 + width) / 2, (1 + height) / 2


def pixels_of(shape: tuple[int, ...]) -> Array:
    """The map from an array's pixel positions, as OpenCV counts them, to the unit square."""
    height, width = shape[:2]
    return np.array([[1 / width, 0, 0.5 / width], [0, 1 / height, 0.5 / height], [0, 0, 1]])


def inverse(transform: Array) -> Array:
    """Written out, since `np.linalg.inv` takes longer to start than this to finish."""
    (a, b, x), (c, d, y), _ = transform.tolist()
    det = a * d - b * c
    return np.array([[d / det, -b / det, (b * y - d * x) / det], [-c / det, a / det, (c * x - a * y) / det], [0, 0, 1]])


def area(transform: Array) -> float:
    """Of the unit square's image."""
    return abs(float(transform[0, 0] * transform[1, 1] - transform[0, 1] * transform[1, 0]))


def distance(one: Array, other: Array) -> float:
    """How far apart two maps put a corner of the unit square, at most."""
    return float(np.abs((one - other) @ _CORNERS).max())


def holds_centre(transform: Array, margin: float = 0.04) -> bool:
    """Whether the centre of the map's source lands well inside its target."""
    return bool(np.abs((transform @ (0.5, 0.5, 1))[:2] - 0.5).max() < 0.5 - margin)


def tilt(degrees: float) -> Array:
    """About the centre."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin, (1 - cos + sin) / 2], [sin, cos, (1 - cos - sin) / 2], [0, 0, 1]])


# How a guest may lie in its host. Its middle alone finds two shots, or two crops, of which neither holds the other.
POSES = np.concatenate([TURNS, [onto(centred(0.76, 0.76))], [tilt(degrees) for degrees in (-14, -7, 7, 14)]])
UPRIGHT, OTHER_TURNS, MIDDLE, TILTS = (0, 1), range(2, 8), 8, range(9, 13)  # upright includes mirrored
