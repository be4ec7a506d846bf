"""One box per animal, from a detector's overlapping guesses."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from detector.boxes import Box, Find

SAME_ANIMAL = 0.6  # the share of the smaller box inside the larger; by IoU, one wing would pass for a second animal
VOTING_IOU = 0.6


def distinct(finds: Iterable[Find]) -> list[Find]:
    """Best first. Each box that stays is the mean of those that nearly coincide with it, weighted by score."""
    remaining = sorted((find for find in finds if find.box.area), key=lambda find: -find.score)
    kept = []
    while remaining:
        best = remaining[0]
        voters = [find for find in remaining if find.box.iou(best.box) >= VOTING_IOU]
        corners = np.average([find.box for find in voters], axis=0, weights=[find.score for find in voters])
        kept.append(replace(best, box=Box(*corners.tolist())))
        remaining = [find for find in remaining if find.box.overlap(best.box) < SAME_ANIMAL]
    return kept
