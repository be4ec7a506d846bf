"""The crops of a host that the wide search tries, and the poses of a guest."""

from functools import cache
from itertools import product

import numpy as np

from pipeline.matching.codes import LENGTH, Windows, turned
from pipeline.matching.geometry import (
    MIDDLE,
    OTHER_TURNS,
    POSES,
    TILTS,
    TURNS,
    UPRIGHT,
    WHOLE,
    Array,
    Box,
    inverse,
    pixels_of,
)
from pipeline.matching.views import SIDE

SHARES = (1, 0.92, 0.84, 0.76, 0.69, 0.63, 0.57, 0.52)  # of a side, that a crop keeps
ANY_SHAPE_DOWN_TO = 0.69  # smaller crops keep the photo's shape, or one whole side
STRIDE = 0.1  # of a window's side


def _crops() -> list[Box]:
    def spans(share: float) -> list[tuple[float, float]]:
        count = 1 if share == 1 else max(2, round((1 - share) / (share * STRIDE)) + 1)
        return [(start, start + share) for start in np.linspace(0, 1 - share, count)]

    return [
        (x0, y0, x1, y1)
        for across, down in product(SHARES, repeat=2)
        if across == down or 1 in (across, down) or min(across, down) >= ANY_SHAPE_DOWN_TO
        for (x0, x1), (y0, y1) in product(spans(across), spans(down))
    ]


CROPS = Windows(sorted(_crops(), key=lambda box: box[::2]))

# Rare edits seldom come together, so hard crops (tier 0) are tried in fewer poses than light or centred ones (tier 2).
_KEPT = (CROPS.boxes[:, 2:] - CROPS.boxes[:, :2]).min(1).round(2)
_OFF_CENTRE = np.abs(CROPS.boxes[:, 2:] + CROPS.boxes[:, :2] - 1).max(1) / 2
CROP_TIERS = np.where((_KEPT >= 0.84) | (_OFF_CENTRE < 0.035), 2, _KEPT >= ANY_SHAPE_DOWN_TO)
POSE_TIERS = np.empty(len(POSES), int)  # a pose is tried on the crops of its tier and above
POSE_TIERS[[*UPRIGHT, MIDDLE]], POSE_TIERS[OTHER_TURNS], POSE_TIERS[TILTS] = 0, 1, 2
TIERS = 3


def probes_of(even: Array) -> Array:
    """The codes of whole evened views in every pose: (views, POSES, LENGTH)."""
    codes = (even.reshape(len(even), -1) @ _posing()).reshape(len(even), -1, LENGTH)
    return np.concatenate([turned(codes[:, 0]), codes[:, 1:]], axis=1)


@cache
def _posing() -> Array:
    """Warping a view and taking its code are both linear, so one matrix does both, for each pose that is no turn."""
    coding = Windows([WHOLE]).codes(np.eye(SIDE * SIDE, dtype=np.float32).reshape(-1, SIDE, SIDE))[:, 0]
    to_unit, (y, x) = pixels_of((SIDE, SIDE)), np.indices((SIDE, SIDE)).reshape(2, -1)
    matrices = [coding]
    for pose in POSES[len(TURNS) :]:
        sources = (inverse(to_unit) @ pose @ to_unit @ [x, y, np.ones_like(x)])[:2, :, None]
        across, down = np.maximum(1 - np.abs(sources - np.arange(SIDE)), 0).astype(np.float32)  # bilinear weights
        matrices.append((down[:, :, None] * across[:, None]).reshape(SIDE * SIDE, -1).T @ coding)
    return np.concatenate(matrices, axis=1)
