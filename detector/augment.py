"""Makes a few hundred photos look like many: other scales, turns and colours, and the plants without the animal."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageEnhance

from detector.boxes import Box

MOSAIC_SHARE = 0.25
ELSEWHERE_SHARE = 0.12
VISIBLE = 0.35  # of a box, for it to count as an animal
SMALLEST_SIDE = 4


@dataclass(frozen=True)
class Lesson:
    """A photo and every animal in it. With no boxes it teaches what is not one."""

    load: Callable[[int], Image.Image]  # decodes with at least this many pixels a side, where the photo has them
    boxes: tuple[Box, ...]  # as fractions of the photo's width and height
    group: str  # lessons of one group are never on both sides of the held-out check
    weight: int = 1  # times shown per epoch
    has_antennae: bool = False  # the boxes are the teacher's, around butterflies or moths


def training_example(
    lessons: Sequence[Lesson], index: int, side: int, seed: int
) -> tuple[NDArray[np.uint8], list[Box]]:
    """uint8 [side, side, 3], and the boxes in its pixels."""
    rng = random.Random(seed)
    if rng.random() >= MOSAIC_SHARE:
        image, boxes = _piece(lessons[index], (side, side), rng)
    else:  # four photos in one frame: small animals, and several of them
        image, boxes = Image.new("RGB", (side, side)), []
        x, y = (round(side * rng.uniform(0.35, 0.65)) for _ in range(2))
        cells = [(0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)]
        for lesson, (x0, y0, x1, y1) in zip([lessons[index], *rng.choices(lessons, k=3)], cells, strict=True):
            piece, own = _piece(lesson, (x1 - x0, y1 - y0), rng)
            image.paste(piece, (x0, y0))
            boxes += [Box(box.x0 + x0, box.y0 + y0, box.x1 + x0, box.y1 + y0) for box in own]
    pixels = np.asarray(image)
    if rng.random() < 0.5:
        pixels, boxes = pixels[:, ::-1], [Box(side - x1, y0, side - x0, y1) for x0, y0, x1, y1 in boxes]
    if rng.random() < 0.25:
        pixels, boxes = pixels[::-1], [Box(x0, side - y1, x1, side - y0) for x0, y0, x1, y1 in boxes]
    if rng.random() < 0.3:
        pixels, boxes = pixels.transpose(1, 0, 2), [Box(y0, x0, y1, x1) for x0, y0, x1, y1 in boxes]
    return pixels, boxes


def _piece(lesson: Lesson, size: tuple[int, int], rng: random.Random) -> tuple[Image.Image, list[Box]]:
    window = _window(lesson.boxes, rng)
    photo = lesson.load(math.ceil(max(size) / max(window.width, window.height)))
    x0, y0, x1, y1 = (fraction * length for fraction, length in zip(window, photo.size * 2, strict=True))
    piece = photo.resize(size, Image.Resampling.BILINEAR, (x0, y0, x1, y1))
    across, down = size[0] / window.width, size[1] / window.height
    visible = [part for box in lesson.boxes if (part := box.within(window)).area > VISIBLE * box.area]
    boxes = [
        Box((x0 - window.x0) * across, (y0 - window.y0) * down, (x1 - window.x0) * across, (y1 - window.y0) * down)
        for x0, y0, x1, y1 in visible
    ]
    return _recoloured(piece, rng), [box for box in boxes if min(box.width, box.height) >= SMALLEST_SIDE]


def _window(boxes: Sequence[Box], rng: random.Random) -> Box:
    if not boxes:
        return _anywhere(0.5, 1, rng)
    if rng.random() < ELSEWHERE_SHARE:
        for _ in range(10):
            window = _anywhere(0.25, 0.6, rng)
            if all(box.within(window).area < 0.03 * box.area for box in boxes):
                return window
    # Anything from the whole frame to one that the animal fills.
    box, zoom = rng.choice(boxes), rng.random() ** 1.5
    stretch = math.exp(rng.uniform(-0.6, 0.6))  # other species have longer wings
    x0, y0, x1, y1 = (min(1, zoom * axis * rng.uniform(0.6, 1.3)) for axis in [stretch, 1 / stretch] * 2)
    return Box(box.x0 * x0, box.y0 * y0, 1 - (1 - box.x1) * x1, 1 - (1 - box.y1) * y1)


def _anywhere(smallest: float, largest: float, rng: random.Random) -> Box:
    width, height = rng.uniform(smallest, largest), rng.uniform(smallest, largest)
    x, y = rng.uniform(0, 1 - width), rng.uniform(0, 1 - height)
    return Box(x, y, min(x + width, 1), min(y + height, 1))


def _recoloured(image: Image.Image, rng: random.Random) -> Image.Image:
    """The sample's few species must not teach that the animal has one colour, nor that it is the light thing."""
    if rng.random() < 0.25:
        image = Image.merge("RGB", rng.sample(image.split(), 3))
    image = ImageEnhance.Color(image).enhance(rng.uniform(0.5, 1.4))
    gamma, gain = math.exp(rng.uniform(-0.5, 0.5)), rng.uniform(0.75, 1.15)
    curve = (np.linspace(0, 1, 256) ** gamma * gain).clip(max=1) * 255
    return image.point(curve.round().astype(int).tolist() * 3)
