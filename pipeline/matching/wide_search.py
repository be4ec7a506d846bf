"""The search among photos that are likely to hold copies. It tries hundreds of crops of each, in a dozen poses."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import cv2
import numpy as np

from pipeline.matching.codes import LENGTH, Windows, evened, turned
from pipeline.matching.geometry import POSES, TURNS, WHOLE, Array, Box, onto, pixels_of
from pipeline.matching.proposals import Proposal, Shelf, batches, best_hits, hits_of
from pipeline.matching.views import SIDE
from pipeline.threads import ahead

LEAST_COSINE = 0.71
SHARES = (1, 0.92, 0.84, 0.76, 0.69, 0.63, 0.57, 0.52)  # of a side, that a crop keeps
ANY_SHAPE_DOWN_TO = 0.69  # smaller crops keep the photo's shape, or one whole side
STRIDE = 0.1  # of a window's side

# An inverted file whose cells are the signed axes. A window lies in the cell of its strongest term, and a guest looks
# only in the cells where it is strong itself: few of them. Nothing is trained, so no pair depends on the others.
STRONG_TERM = 0.19
HOSTS_PER_BATCH = 128
GUESTS_PER_BATCH = 4096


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


CROPS, UNCROPPED = Windows(_crops()), Windows([WHOLE])

# Rare edits seldom come together. Any crop is tried upright and mirrored, most crops turned, and light ones tilted.
POSES_PER_TIER = (2, len(TURNS), len(POSES))
_KEPT = (CROPS.boxes[:, 2:] - CROPS.boxes[:, :2]).min(1).round(2)
_OFF_CENTRE = np.abs(CROPS.boxes[:, 2:] + CROPS.boxes[:, :2] - 1).max(1) / 2
_TIERS = np.where((_KEPT >= 0.84) | (_OFF_CENTRE < 0.035), 2, _KEPT >= ANY_SHAPE_DOWN_TO)

Cell = tuple[Array, Array]  # the numbers of its probes, and their codes


def wide_search(shelf: Shelf, pixels: Array) -> Iterator[Proposal]:
    hosts = np.flatnonzero(shelf.hosts())
    parts: list[Array] = []
    for guests, their_hosts in (shelf.new, hosts), (~shelf.new, hosts[shelf.new[hosts]]):
        for some_guests in batches(np.flatnonzero(guests), GUESTS_PER_BATCH):
            search = partial(_search, shelf, pixels, some_guests, _cells(evened(pixels[some_guests])))
            parts.append(best_hits(list(ahead(search, batches(their_hosts, HOSTS_PER_BATCH))), shelf))
    for host, guest, window, pose, score in best_hits(parts, shelf).tolist():
        yield Proposal(host, guest, onto(CROPS.boxes[window]) @ np.linalg.inv(POSES[pose]), score)


def _cells(even: Array) -> list[Cell]:
    """The guests' codes in every pose, listed under each cell that they look in."""
    to_unit = pixels_of((SIDE, SIDE))
    poses = [turned(UNCROPPED.codes(even)[:, 0])]
    for pose in POSES[len(TURNS) :]:
        warp = (np.linalg.inv(to_unit) @ np.linalg.inv(pose) @ to_unit)[:2]
        poses.append(UNCROPPED.codes(np.array([cv2.warpAffine(view, warp, (SIDE, SIDE)) for view in even])))
    probes = np.concatenate(poses, axis=1).swapaxes(0, 1).reshape(-1, LENGTH)
    cells = []
    for strong in np.concatenate([probes.T > STRONG_TERM, probes.T < -STRONG_TERM]):
        numbers = np.flatnonzero(strong)
        codes = probes[numbers]
        cells += [(numbers[:end], codes[:end]) for end in numbers.searchsorted(np.multiply(POSES_PER_TIER, len(even)))]
    return cells


def _search(shelf: Shelf, pixels: Array, guests: Array, cells: list[Cell], hosts: Array) -> Array:
    windows = CROPS.codes(evened(pixels[hosts])).reshape(-1, LENGTH)
    strongest = np.abs(windows).argmax(1)
    axis = strongest + LENGTH * (windows[np.arange(len(windows)), strongest] < 0)
    cell_of = (axis * len(POSES_PER_TIER) + np.tile(_TIERS, len(hosts))).astype(np.uint16)
    members = np.split(np.argsort(cell_of, kind="stable"), np.bincount(cell_of, minlength=len(cells)).cumsum()[:-1])
    found = [(np.empty(0, int), np.empty(0, int), np.empty(0, np.float32))]
    for rows, (numbers, probes) in zip(members, cells, strict=True):
        cosines = (windows.take(rows, axis=0) @ probes.T).ravel()
        near = np.flatnonzero(cosines > LEAST_COSINE)
        if len(near):
            row, column = np.divmod(near, len(numbers))
            found.append((rows[row], numbers[column], cosines[near]))
    window, probe, score = map(np.concatenate, zip(*found, strict=True))
    host, window = np.divmod(window, len(CROPS.boxes))
    pose, guest = np.divmod(probe, len(guests))
    return best_hits([hits_of(hosts[host], guests[guest], window, pose, score.round(3))], shelf)
