"""The search among photos that are likely to hold copies. It tries hundreds of crops of each, in a dozen poses.

It is an inverted file whose cells are the signed axes. A window lies in the cell of its strongest term, and a guest
looks only in the few cells where it is strong itself. Nothing is trained, so no pair depends on the other photos.
"""

import math
from dataclasses import dataclass
from functools import partial
from itertools import product

import cv2
import numpy as np

from pipeline.matching.codes import LENGTH, Windows, evened, turned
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
from pipeline.matching.proposals import Shelf, batches, best_hits, hits_of
from pipeline.matching.views import SIDE
from pipeline.threads import ahead

LEAST_COSINE = 0.7
SHARES = (1, 0.92, 0.84, 0.76, 0.69, 0.63, 0.57, 0.52)  # of a side, that a crop keeps
ANY_SHAPE_DOWN_TO = 0.69  # smaller crops keep the photo's shape, or one whole side
STRIDE = 0.1  # of a window's side
HOSTS_PER_BATCH = 128
WINDOWS_PER_PROBE = 12
FULL_EFFORT_UP_TO = 3000  # photos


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


CROPS, UNCROPPED = Windows(sorted(_crops(), key=lambda box: box[::2])), Windows([WHOLE])

# Rare edits seldom come together, so hard crops (tier 0) are tried in fewer poses than light or centred ones (tier 2).
_KEPT = (CROPS.boxes[:, 2:] - CROPS.boxes[:, :2]).min(1).round(2)
_OFF_CENTRE = np.abs(CROPS.boxes[:, 2:] + CROPS.boxes[:, :2] - 1).max(1) / 2
_TIERS = np.where((_KEPT >= 0.84) | (_OFF_CENTRE < 0.035), 2, _KEPT >= ANY_SHAPE_DOWN_TO)


@dataclass(frozen=True)
class Effort:
    poses: tuple[int, ...]  # of geometry.POSES
    poses_per_tier: tuple[int, int, int]  # each tier takes the first so many
    strong_term: float
    guests_per_batch: int


FULL_EFFORT = Effort((*UPRIGHT, MIDDLE, *OTHER_TURNS, *TILTS), (3, 9, 13), 0.17, 4096)

Cell = tuple[Array, Array]  # the numbers of its probes, and their codes


def effort_for(photos: int) -> Effort:
    """Holds the time per photo level in a large scope: no turned crops, and half as many cells for twice the photos."""
    if photos <= FULL_EFFORT_UP_TO:
        return FULL_EFFORT
    doublings = math.log2(photos / FULL_EFFORT_UP_TO)
    return Effort((*UPRIGHT, MIDDLE, *TILTS), (2, 3, 7), 0.19 + 0.035 * doublings, 65536)


def wide_search(shelf: Shelf, pixels: Array, effort: Effort) -> Array:
    """Hits, whose windows are those of CROPS."""
    hosts = np.flatnonzero(shelf.hosts())
    parts: list[Array] = []
    for guests, their_hosts in (shelf.new, hosts), (~shelf.new, hosts[shelf.new[hosts]]):
        for some in batches(np.flatnonzero(guests), effort.guests_per_batch):
            probes = np.concatenate([_probes(pixels[few]) for few in batches(some, 256)])
            search = partial(_search, shelf, pixels, effort, some, _cells(probes, effort))
            parts.append(best_hits(list(ahead(search, batches(their_hosts, HOSTS_PER_BATCH))), shelf))
    return best_hits(parts, shelf)


def _probes(pixels: Array) -> Array:
    """(views, POSES, LENGTH)."""
    even, to_unit = evened(pixels), pixels_of((SIDE, SIDE))
    poses = [turned(UNCROPPED.codes(even)[:, 0])]
    for pose in POSES[len(TURNS) :]:
        warp = (inverse(to_unit) @ inverse(pose) @ to_unit)[:2]
        poses.append(UNCROPPED.codes(np.array([cv2.warpAffine(view, warp, (SIDE, SIDE)) for view in even])))
    return np.concatenate(poses, axis=1)


def _cells(probes: Array, effort: Effort) -> list[Cell]:
    """The probes, numbered pose by pose, under each axis and tier that they look in."""
    tier_ends = np.multiply(effort.poses_per_tier, len(probes))
    probes = probes.swapaxes(0, 1)[list(effort.poses)].reshape(-1, LENGTH)
    cells = []
    for strong in np.concatenate([effort.strong_term < probes.T, -effort.strong_term > probes.T]):
        numbers = np.flatnonzero(strong)
        codes = probes[numbers]
        cells += [(numbers[:end], codes[:end]) for end in numbers.searchsorted(tier_ends)]
    return cells


def _search(shelf: Shelf, pixels: Array, effort: Effort, guests: Array, cells: list[Cell], hosts: Array) -> Array:
    windows = CROPS.codes(evened(pixels[hosts])).reshape(-1, LENGTH)
    strongest = np.concatenate([np.abs(few).argmax(1) for few in batches(windows, 2048)])  # within the CPU's cache
    axis = strongest + LENGTH * (windows[np.arange(len(windows)), strongest] < 0)
    cell_of = (axis * len(effort.poses_per_tier) + np.tile(_TIERS, len(hosts))).astype(np.uint16)
    members = np.split(np.argsort(cell_of, kind="stable"), np.bincount(cell_of, minlength=len(cells)).cumsum()[:-1])
    found = [(np.empty(0, int), np.empty(0, int), np.empty(0, np.float32))]
    for rows, (numbers, probes) in zip(members, cells, strict=True):
        if len(rows) and len(numbers):
            cosines = probes @ windows.take(rows, axis=0).T
            if len(near := _near(cosines)):
                probe, row = np.divmod(near, len(rows))
                found.append((rows[row], numbers[probe], cosines.ravel()[near]))
    window, probe, score = map(np.concatenate, zip(*found, strict=True))
    host, window = np.divmod(window, len(CROPS.boxes))
    pose, guest = np.divmod(probe, len(guests))
    hits = hits_of(hosts[host], guests[guest], window, np.take(effort.poses, pose), score.round(3))
    return best_hits([hits], shelf)


def _near(cosines: Array) -> Array:
    """Flat indices into (probes, windows). Where all photos look alike, as from one museum's stage, only the best."""
    near = np.flatnonzero(cosines > LEAST_COSINE)
    if len(near) > WINDOWS_PER_PROBE * len(cosines):
        floor = np.partition(cosines, -WINDOWS_PER_PROBE, axis=1)[:, -WINDOWS_PER_PROBE, None]
        near = np.flatnonzero(cosines >= np.maximum(floor, LEAST_COSINE))
    return near
