"""Confirms or dismisses a proposed pair: first on the stored views, then on the photos themselves."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from pipeline.images import UnreadableImage, open_image
from pipeline.matching import views
from pipeline.matching.alignment import at_one_scale, refine, warp_between
from pipeline.matching.geometry import Array, area, distance, holds_centre, inverse, onto
from pipeline.matching.likeness import SIDE, Likeness, likeness
from pipeline.stored_images import checked_bytes

# Correlations after alignment. In bold detail, distinct specimens of one species reach about 0.55 and copies 0.95.
WORTH_DECODING = 0.78
CONVINCING_VIEWS = 0.93
SAME_SCENE = 0.8
FIXED_CAMERA = 0.9
COPY = 0.88
COPY_IN_DOUBT = 0.93  # on a plain ground, or shifted as in a hand-held burst
LINK_ON_PLAIN_GROUND = 0.86
WORTH_REALIGNING = 0.6
MOST_REPLACED = 0.35
MOST_REPLACED_IN_A_SCENE = 0.45
MOST_MOVED = 4
SAME_HUE = 0.8
GREY_LOSS = 0.55  # over a half, so that a grey copy never joins two pictures that differ in colour


@dataclass(frozen=True)
class Photo:
    key: str
    path: str  # a Path for every photo of a scope would take longer to make than the search takes
    views: Array

    def frame(self, view: int = -1) -> Array:
        """The map from a view, by default the picture inside any frame, to the whole photo."""
        return onto(self.views["box"][view])


class Guess(NamedTuple):
    host: Photo
    host_view: int
    guest: Photo
    guest_view: int
    guest_to_host: Array


@dataclass(frozen=True)
class Match:
    a: str  # the lesser key
    b: str
    kind: str | None  # 'copy', 'burst', or None for distinct pictures
    loss: float | None = None
    b_to_a: Array | None = None
    unreadable: tuple[str, str] | None = None  # the key of a photo that could not be opened, and why


def compare(guesses: list[Guess]) -> Match:
    """All guesses are about one pair of photos, the likeliest first."""
    a, b = sorted((guesses[0].host, guesses[0].guest), key=lambda photo: photo.key)
    best = Match(a.key, b.key, None)
    pictures: dict[str, Array] = {}
    for rough, b_to_a in _alignments(guesses, a):
        inside = inverse(a.frame()) @ b_to_a @ b.frame()
        host, guest, inside = (a, b, inside) if area(inside) <= 1 else (b, a, inverse(inside))
        for photo, share in (host, math.sqrt(area(inside))), (guest, 1):
            try:
                if photo.key not in pictures:
                    pictures[photo.key] = _picture(photo, share)
            except UnreadableImage as error:  # the views alone can still keep the two in one split
                kind = "burst" if rough >= CONVINCING_VIEWS else None
                return Match(a.key, b.key, kind, unreadable=(photo.key, str(error)))
        kind, loss, inside = _judge(pictures[host.key], pictures[guest.key], inside)
        if kind:
            whole = host.frame() @ inside @ inverse(guest.frame())
            best = Match(a.key, b.key, kind, loss, whole if host is a else inverse(whole))
        if kind == "copy":
            break
    return best


def _alignments(guesses: list[Guess], a: Photo) -> Iterator[tuple[float, Array]]:
    """Each distinct way in which the views fit: its correlation, and the map from the other photo to `a`."""
    tried: list[Array] = []
    for host, host_view, guest, guest_view, guess in guesses:
        side = round(views.SIDE * math.sqrt(min(area(guess), 1)))
        rough, refined = refine(host.views["pixels"][host_view], guest.views["pixels"][guest_view], guess, side)
        if rough >= WORTH_DECODING:
            whole = host.frame(host_view) @ refined @ inverse(guest.frame(guest_view))
            to_a = whole if host is a else inverse(whole)
            if all(distance(to_a, earlier) > 0.05 for earlier in tried):
                tried.append(to_a)
                yield rough, to_a


def _picture(photo: Photo, share: float) -> Array:
    """What is inside the frame, decoded just large enough to compare this share of each side."""
    share *= math.sqrt(area(photo.frame()))
    image = open_image(checked_bytes(Path(photo.path)), at_least=round(0.85 * SIDE / share))
    return views.cut(np.asarray(image), photo.views["box"][-1])


def _judge(host: Array, guest: Array, guest_to_host: Array) -> tuple[str | None, float | None, Array]:
    """The kind of link, its loss, and the refined map."""
    host, guest = at_one_scale(host, guest, guest_to_host, SIDE)
    greys = cv2.cvtColor(host, cv2.COLOR_RGB2GRAY), cv2.cvtColor(guest, cv2.COLOR_RGB2GRAY)
    linked = False
    for side in SIDE // 2, SIDE:  # the second, slow alignment is for near misses only
        overall, guest_to_host = refine(*greys, guest_to_host, side)
        if overall < WORTH_REALIGNING:
            break
        found = likeness(host, guest, warp_between(host, guest, guest_to_host))
        # Without the larger picture's centre, the two halves of a collage would both be its copies.
        if _is_copy(found) and holds_centre(inverse(guest_to_host), 0.02):
            loss = max(((1 - found.bold_detail) / (1 - COPY)) ** 2, GREY_LOSS if found.hue is None else 0)
            return "copy", round(min(loss, 1), 3), guest_to_host
        linked = linked or _is_same_scene(found, overall)
        if not WORTH_REALIGNING <= found.bold_detail < COPY_IN_DOUBT:
            break
    return "burst" if linked else None, None, guest_to_host


def _is_copy(found: Likeness) -> bool:
    return (
        found.bold_detail >= (COPY_IN_DOUBT if found.plain_ground or found.overlap < 0.93 else COPY)
        and found.overlap >= 0.6
        and found.replaced <= MOST_REPLACED
        and found.moved <= MOST_MOVED
        and (found.hue is None or found.hue >= SAME_HUE)
    )


def _is_same_scene(found: Likeness, overall: float) -> bool:
    if found.overlap < 0.3:
        return False
    if found.plain_ground:
        # A museum's ruler and colour chart are the same in every photo.
        return found.bold_detail >= LINK_ON_PLAIN_GROUND and found.replaced <= MOST_REPLACED
    if found.replaced > MOST_REPLACED_IN_A_SCENE:  # an animal has moved, or these are close-ups of two animals
        return found.detail >= FIXED_CAMERA
    return found.detail >= SAME_SCENE or (overall >= SAME_SCENE and found.bold_detail >= 0.5)
