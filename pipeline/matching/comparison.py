"""Confirms or dismisses a proposed pair: first on the stored views, then on the photos themselves."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from pipeline.images import UnreadableImage, open_image
from pipeline.matching import likeness, views
from pipeline.matching.alignment import at_one_scale, refine, warp_between
from pipeline.matching.geometry import Array, area, holds_centre, onto

# Correlations after alignment. Distinct specimens of one species reach about 0.55 in bold detail, copies 0.95 or more.
WORTH_DECODING = 0.78
SURELY_ALIGNED = 0.93
SAME_SCENE = 0.8
COPY = 0.88
COPY_IN_DOUBT = 0.92  # on a plain ground, or shifted as by a hand-held burst
LINK_ON_PLAIN_GROUND = 0.86
MOST_REPLACED = 0.35
SAME_HUE = 0.8
GREY_LOSS = 0.55  # over a half, so that a grey copy never joins two pictures that differ in colour


@dataclass(frozen=True)
class Photo:
    key: str
    path: Path
    views: Array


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
    a, b = sorted((guesses[0].host.key, guesses[0].guest.key))
    rough, host, guest, guest_to_host = _align_views(guesses)
    if rough < WORTH_DECODING:
        return Match(a, b, None)
    pictures = []
    for photo in host, guest:
        try:
            pictures.append(_picture(photo, math.sqrt(area(guest_to_host)) if photo is host else 1))
        except UnreadableImage as error:  # keep the two in one split if their views alone are convincing
            return Match(a, b, "burst" if rough >= SURELY_ALIGNED else None, unreadable=(photo.key, str(error)))
    kind, loss, guest_to_host = _judge(pictures[0], pictures[1], guest_to_host)
    whole = _frame(host) @ guest_to_host @ np.linalg.inv(_frame(guest))
    return Match(a, b, kind, loss, whole if host.key == a else np.linalg.inv(whole))


def _frame(photo: Photo, view: int = -1) -> Array:
    return onto(photo.views["box"][view])


def _align_views(guesses: list[Guess]) -> tuple[float, Photo, Photo, Array]:
    """The best correlation, the wider photo, the narrower, and the map between the pictures inside their frames."""
    best = 0.0, guesses[0], guesses[0].guest_to_host
    for guess in guesses:
        side = round(views.SIDE * math.sqrt(area(guess.guest_to_host)))
        pixels = guess.host.views["pixels"][guess.host_view], guess.guest.views["pixels"][guess.guest_view]
        correlation, refined = refine(*pixels, guess.guest_to_host, side)
        if correlation > best[0]:
            best = correlation, guess, refined
        if correlation >= SURELY_ALIGNED:
            break
    correlation, (host, host_view, guest, guest_view, _), refined = best
    whole = _frame(host, host_view) @ refined @ np.linalg.inv(_frame(guest, guest_view))
    inside = np.linalg.inv(_frame(host)) @ whole @ _frame(guest)
    return (
        (correlation, host, guest, inside) if area(inside) <= 1 else (correlation, guest, host, np.linalg.inv(inside))
    )


def _picture(photo: Photo, share: float) -> Array:
    """What is inside the frame, decoded just large enough to compare this share of each side."""
    share *= math.sqrt(area(_frame(photo)))
    image = open_image(photo.path, at_least=round(0.85 * likeness.SIDE / share))
    return views.cut(np.asarray(image), photo.views["box"][-1])


def _judge(host: Array, guest: Array, guest_to_host: Array) -> tuple[str | None, float | None, Array]:
    size = likeness.SIDE, likeness.SIDE
    host, guest = at_one_scale(host, guest, guest_to_host, likeness.SIDE)
    greys = cv2.cvtColor(host, cv2.COLOR_RGB2GRAY), cv2.cvtColor(guest, cv2.COLOR_RGB2GRAY)
    overall, guest_to_host = refine(*greys, guest_to_host, likeness.SIDE // 2)
    if overall < 0.65:
        return None, None, guest_to_host
    warp = warp_between(host, guest, guest_to_host)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    shared = cv2.warpAffine(np.ones(host.shape[:2], np.uint8), warp, size, flags=flags)
    found = likeness.likeness(
        cv2.warpAffine(host, warp, size, flags=flags, borderMode=cv2.BORDER_REPLICATE), guest, shared
    )
    overlap = float(shared.mean())
    if overlap < 0.3:
        return None, None, guest_to_host
    if (
        found.bold_detail >= (COPY_IN_DOUBT if found.plain_ground or overlap < 0.93 else COPY)
        and found.replaced <= MOST_REPLACED
        and (found.hue is None or found.hue >= SAME_HUE)
        and overlap >= 0.6
        and holds_centre(np.linalg.inv(guest_to_host), 0.02)  # or two halves of a collage would both be its copies
    ):
        loss = max((1 - found.bold_detail) / (1 - COPY), GREY_LOSS if found.hue is None else 0)
        return "copy", round(min(loss, 1), 3), guest_to_host
    if found.plain_ground:
        linked = found.bold_detail >= LINK_ON_PLAIN_GROUND
    else:
        linked = found.detail >= SAME_SCENE or (overall >= SAME_SCENE and found.bold_detail >= 0.5)
    return "burst" if linked else None, None, guest_to_host
