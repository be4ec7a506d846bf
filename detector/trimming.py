"""The teacher's box takes in a butterfly's antennae, and with them a strip of background. This cuts that strip off.

It is right on average, not on each photo, so it shapes the lessons and never a crop.
"""

from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from detector.augment import Lesson
from detector.boxes import Box

SIDE = 80  # the box is shrunk to this many pixels, at which antennae vanish
RIM = 16  # pixels around it, which show what the background looks like
SLACK = 0.08  # of the box, left beyond the outline, since a dark wing edge is easily taken for background
MOST = 0.25


def trimmed(lesson: Lesson) -> Lesson:
    if not (lesson.has_antennae and lesson.boxes):
        return lesson
    photo = lesson.load(round(SIDE / min(min(box.width, box.height) for box in lesson.boxes)))
    return replace(lesson, boxes=tuple(_without_emptiest_side(photo, box) for box in lesson.boxes), has_antennae=False)


def _without_emptiest_side(photo: Image.Image, box: Box) -> Box:
    extents, inwards = np.array([box.width, box.height] * 2), np.array([1, 1, -1, -1])
    surroundings = (np.array(box) - inwards * extents * RIM / SIDE) * (photo.size * 2)
    patch = photo.transform(
        (SIDE + 2 * RIM,) * 2, Image.Transform.EXTENT, tuple(surroundings), Image.Resampling.BILINEAR
    )
    colours = cv2.cvtColor(cv2.GaussianBlur(np.asarray(patch), (0, 0), 0.7), cv2.COLOR_RGB2LAB)

    labels = np.pad(np.full((SIDE, SIDE), cv2.GC_PR_BGD, np.uint8), RIM, constant_values=cv2.GC_BGD)
    for radius, label in (0.42, cv2.GC_PR_FGD), (0.1, cv2.GC_FGD):
        cv2.circle(labels, (RIM + SIDE // 2,) * 2, int(radius * SIDE), [label], cv2.FILLED)
    cv2.setRNGSeed(0)
    cv2.grabCut(colours, labels, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK)
    animal = np.isin(labels[RIM:-RIM, RIM:-RIM], (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.uint8)
    x, y, width, height = cv2.boundingRect(cv2.morphologyEx(animal, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)))

    gaps = np.array([x, y, SIDE - x - width, SIDE - y - height]) / SIDE
    cuts = np.where(np.arange(4) == gaps.argmax(), np.clip(gaps - SLACK, 0, MOST), 0)
    return Box(*(np.array(box) + inwards * extents * cuts).tolist())
