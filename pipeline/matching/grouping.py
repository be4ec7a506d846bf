"""From pairs of copies to groups, each around its best copy."""

import heapq
import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from pipeline.matching.geometry import WHOLE, Array, Box, area, holds_centre, inverse, onto

# A copy with under this share of the largest copy's pixels is never the best, however complete it is.
LARGE_ENOUGH = 0.4
SAME_SIZE = 0.9  # sizes and extents this close count as equal


@dataclass(frozen=True)
class Copy:
    """What decides which copy of a picture is the best."""

    pixels: int
    box: Box  # of the picture inside its frame
    colour: bool
    licence_rank: int
    bytes: int
    reviewed: bool
    sighting: bool = False  # pending until reviewed, so it must not displace a copy that is in the dataset


@dataclass(frozen=True)
class Pair:
    a: str
    b: str
    loss: float
    b_to_a: Array


Graph = Mapping[str, list[tuple[str, float, Array]]]  # each neighbour, its loss, and the map from it


def group_copies(
    copies: Mapping[str, Copy], pairs: Iterable[Pair], apart: Container[tuple[str, str]] = ()
) -> Iterator[list[str]]:
    """Each group starts with its best copy.

    A photo joins through other copies only while the losses on the way add up to no more than one weak match, and
    it still shows the same part of the scene. So a chain of weak matches never fuses its two ends. Nor does any chain
    fuse two photos that were compared and told `apart`, as the thumbnails of two burst shots could.
    """
    graph = defaultdict(list)
    for pair in pairs:
        graph[pair.a].append((pair.b, pair.loss, pair.b_to_a))
        graph[pair.b].append((pair.a, pair.loss, inverse(pair.b_to_a)))
    placed: set[str] = set()
    for start in sorted(graph):
        if start in placed:
            continue
        for best in _best_first(copies, _reach(graph, start, math.inf, placed)):
            if best not in placed:
                near = _reach(graph, best, 1, placed)
                direct = {best} | {other for other, _, _ in graph[best]}
                group = [
                    one
                    for one, to_best in near.items()
                    if (min(one, best), max(one, best)) not in apart
                    and (one in direct or _same_part(copies[best], copies[one], to_best))
                ]
                placed.update(group)
                yield group


def _reach(graph: Graph, start: str, most_loss: float, placed: set[str]) -> dict[str, Array]:
    """Dijkstra's search. Gives each photo's map to `start`."""
    reached: dict[str, Array] = {}
    queue = [(0.0, start, "", np.eye(3))]
    while queue:
        loss, photo, _, to_start = heapq.heappop(queue)
        if photo not in reached:
            reached[photo] = to_start
            for other, step, to_photo in graph[photo]:
                if other not in reached and other not in placed and loss + step <= most_loss:
                    heapq.heappush(queue, (loss + step, other, photo, to_start @ to_photo))
    return reached


def _same_part(a: Copy, b: Copy, b_to_a: Array) -> bool:
    inside = inverse(onto(a.box)) @ b_to_a @ onto(b.box)
    return holds_centre(inside) and holds_centre(inverse(inside))


def _best_first(copies: Mapping[str, Copy], to_common: Mapping[str, Array]) -> list[str]:
    extent = {photo: area(to_common[photo] @ onto(copies[photo].box)) for photo in to_common}
    size = {photo: copies[photo].pixels * area(onto(copies[photo].box)) for photo in to_common}
    least_size = LARGE_ENOUGH * max(size.values())
    widest = max(extent[photo] for photo in size if size[photo] >= least_size)
    largest = max(size[photo] for photo in size if extent[photo] >= SAME_SIZE * widest)

    def merit(photo: str) -> tuple[float, ...]:
        copy = copies[photo]
        return (
            copy.reviewed,
            not copy.sighting,
            size[photo] >= least_size,
            copy.colour,
            min(extent[photo] / widest, SAME_SIZE),
            min(size[photo] / largest, SAME_SIZE),
            copy.box == WHOLE,
            -copy.licence_rank,
            copy.pixels,
            copy.bytes,
        )

    return sorted(sorted(to_common), key=merit, reverse=True)
