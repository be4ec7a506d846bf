"""The search among photos that are likely to hold copies. It tries hundreds of crops of each, in a dozen poses.

It is an inverted file whose cells are the pairs of signed terms. A host's window lies in the cell of its two strongest
terms, and a guest's probe in the cells where it is strongest itself. Those that meet are compared by their signs, and
then by cosine. Nothing is trained, so no pair depends on the other photos.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from statistics import NormalDist

import numpy as np

from pipeline.matching.code_index import CodeIndex
from pipeline.matching.codes import LENGTH, evened, unit
from pipeline.matching.geometry import POSES, Array
from pipeline.matching.proposals import Shelf, batches, best_hits, hits_of
from pipeline.matching.screening import within_reach
from pipeline.matching.windows import CROP_TIERS, CROPS, POSE_TIERS, TIERS, probes_of
from pipeline.threads import ahead

HOSTS_PER_BATCH = 16
ENTRIES_AT_A_TIME = 16_000_000  # bounds the index's memory
AXES = 2 * LENGTH

# Pairs of places among a probe's terms, strongest first, in the order of their expected sum.
_STRENGTHS = [NormalDist().inv_cdf(1 - (place + 0.5) / AXES) for place in range(LENGTH)]
_PLACES = np.array(sorted(combinations(range(LENGTH), 2), key=lambda two: -_STRENGTHS[two[0]] - _STRENGTHS[two[1]]))


@dataclass(frozen=True)
class Effort:
    cells: int  # that a probe lies in
    furthest: int  # signs that may differ
    least_cosine: float


FULL_EFFORT = Effort(120, 19, 0.7)


def effort_for(photos: int, full_up_to: int = 3000) -> Effort:
    """The more photos, the more look alike by chance. This holds the comparisons per photo about level."""
    doublings = max(math.log2(photos / full_up_to), 0)
    return Effort(
        cells=max(round(FULL_EFFORT.cells * 0.72**doublings), 16),
        furthest=max(round(FULL_EFFORT.furthest - doublings), 15),
        least_cosine=min(FULL_EFFORT.least_cosine + 0.014 * doublings, 0.8),
    )


def wide_search(shelf: Shelf, pixels: Array, effort: Effort) -> Array:
    """Hits, whose windows are those of CROPS."""
    return best_hits(_hits(shelf, pixels, effort), shelf)


def _hits(shelf: Shelf, pixels: Array, effort: Effort) -> Iterator[Array]:
    reached = within_reach(pixels, shelf.new, effort.least_cosine)
    hosts = np.flatnonzero(shelf.hosts() & reached)
    for guests, their_hosts in (shelf.new, hosts), (~shelf.new & reached, hosts[shelf.new[hosts]]):
        for some in batches(np.flatnonzero(guests), ENTRIES_AT_A_TIME // (effort.cells * len(POSES))):
            probes = unit(np.concatenate([probes_of(evened(pixels[few])) for few in batches(some, 256)]))
            search = partial(_search, shelf, pixels, effort, some, probes.reshape(-1, LENGTH), _index(probes, effort))
            yield from ahead(search, batches(their_hosts, HOSTS_PER_BATCH))


def _index(probes: Array, effort: Effort) -> CodeIndex:
    """Within a cell the probes lie tier by tier, so that a window reads them from the first tier to its own."""
    first, second = _PLACES[: effort.cells].T
    # Each term's axis goes into the last bits of its strength, since a plain sort is much quicker than an argsort.
    axes = np.arange(LENGTH, dtype=np.int32) + np.int32(LENGTH) * (probes < 0)
    axes = (np.sort(np.abs(probes).view(np.int32) & -AXES | axes)[..., ::-1] & AXES - 1).astype(np.uint16)
    keys = _cells(axes[..., first], axes[..., second]) + POSE_TIERS[:, None].astype(np.uint16)
    return CodeIndex(keys.reshape(-1, effort.cells), _signs(probes), AXES * AXES * TIERS)


def _search(
    shelf: Shelf, pixels: Array, effort: Effort, guests: Array, probes: Array, index: CodeIndex, hosts: Array
) -> Array:
    windows = CROPS.codes(evened(pixels[hosts])).reshape(-1, LENGTH)
    cells = _cells(*_two_strongest(windows))

    def confirmed(window: Array, probe: Array, _: Array) -> Array:
        host, guest = hosts[window // len(CROPS.boxes)], guests[probe // len(POSES)]
        others = np.flatnonzero(host != guest)
        score = np.vecdot(unit(windows.take(window[others], axis=0)), probes.take(probe[others], axis=0))
        near, score = others[score > effort.least_cosine], score[score > effort.least_cosine]
        return hits_of(
            host[near], guest[near], window[near] % len(CROPS.boxes), probe[near] % len(POSES), score.round(3)
        )

    met = index.near(_signs(windows), cells, cells + np.tile(CROP_TIERS, len(hosts)), effort.furthest)
    return best_hits((confirmed(*piece) for piece in met), shelf)


def _two_strongest(codes: Array) -> Iterator[Array]:
    # Positive floats are in the order of their bits, and integers are quicker to search.
    strengths, row_starts = np.abs(codes).view(np.int32), np.arange(len(codes)) * LENGTH
    for _ in range(2):
        term = strengths.argmax(1)
        strengths.ravel()[row_starts + term] = -1
        yield term + LENGTH * (codes.take(row_starts + term) < 0)


def _cells(one: Array, other: Array) -> Array:
    """The key of each pair of axes, at the first tier."""
    cells: Array = (np.minimum(one, other) * AXES + np.maximum(one, other)) * TIERS
    return cells


def _signs(codes: Array) -> Array:
    return np.packbits(codes > 0).view(np.uint64)
