"""Measures how alike two pictures are once one lies over the other."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from pipeline.matching.alignment import blurred
from pipeline.matching.geometry import Array
from pipeline.matching.views import resized

SIDE = 128
TILES = 16  # per side
FAINT = 2  # the energy of detail that JPEG noise can hide
BOLD = 40
GROUND_SHARE = 0.18  # of a picture is one plain level: a specimen, or a cut-out


@dataclass(frozen=True)
class Likeness:
    overlap: float  # the share of the guest that the host covers
    detail: float  # the correlation of fine detail in the median tile
    bold_detail: float  # the same in the poorer quarter of the tiles with strong contrast
    replaced: float  # 0.5 or so if, in some place, each has detail that the other lacks. A watermark only adds.
    moved: float  # how far some place is darker, and another lighter, than all else explains
    hue: float | None  # the correlation of colours; None if one picture has colours and the other none
    plain_ground: bool  # so there is no background to tell one animal from another of its species


def likeness(host: Array, guest: Array, warp: Array) -> Likeness:
    """Takes two RGB pictures at one scale, the guest SIDE x SIDE, and the map from its pixels to the host's."""
    size, flags = (SIDE, SIDE), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    a, b = cv2.warpAffine(host, warp, size, flags=flags, borderMode=cv2.BORDER_REPLICATE), guest
    shared = cv2.warpAffine(np.ones(host.shape[:2], np.uint8), warp, size, flags=flags)
    inside = cv2.erode(shared, np.ones((5, 5), np.uint8), borderValue=0).astype(np.float32)
    greys = [cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in (a, b)]
    one, other = _equally_sharp(*(_detail(grey) * inside for grey in greys))
    first, second, both = _tiles(one * one), _tiles(other * other), _tiles(one * other)
    correlation = both / np.sqrt(first * second + 1e-6)
    weights = (first * second) ** 0.25 + 1e-6
    gain = math.exp(float((weights * np.log((first + 0.05) / (second + 0.05))).sum() / weights.sum()) / 2)
    first, second = first / gain, second * gain
    energy = (first + second) / 2
    # Each picture in turn says where to look, so that a watermark over the other's smooth parts does not count.
    bold_detail = max(_quantile(correlation, own / (own + BOLD), 0.25) for own in (first, second))
    # Over 2 x 2 tiles, leaving out the rim, where signatures and tilted corners hide what was there.
    first, second, both = (cv2.blur(tiles, (2, 2))[3:-2, 2:-1] for tiles in (first, second, both))
    return Likeness(
        overlap=float(shared.mean()),
        detail=_quantile(correlation, energy / (energy + FAINT), 0.5),
        bold_detail=bold_detail,
        replaced=min(float(((0.5 * own - both) / (own + 2 * FAINT)).max()) for own in (first, second)),
        moved=_moved(greys[0], greys[1], inside),
        hue=_hue_correlation(a, b, _tiles(inside) > 0.9),
        plain_ground=any(map(_has_plain_ground, greys)),
    )


def _detail(grey: Array) -> Array:
    levels = grey.astype(np.float32)
    detail: Array = blurred(levels, 0.7) - blurred(levels, 1.8)
    return detail


def _tiles(values: Array) -> Array:
    return resized(values, TILES, TILES)


def _cosine(a: Array, b: Array) -> float:
    return float(np.vdot(a, b) / np.sqrt(np.vdot(a, a) * np.vdot(b, b) + 1e-6))


def _equally_sharp(a: Array, b: Array) -> tuple[Array, Array]:
    """Blurs the sharper one for as long as that brings the two closer."""
    best = _cosine(a, b)
    if best > 0.99:
        return a, b
    sharp, soft = sorted((a, b), key=lambda detail: _cosine(detail, blurred(detail, 1.5)))
    matched = sharp
    for sigma in (0.55, 0.85, 1.2, 1.7):
        trial = blurred(sharp, sigma)
        if (cosine := _cosine(trial, soft)) <= best:
            break
        matched, best = trial, cosine
    return matched, soft


def _quantile(values: Array, weights: Array, share: float) -> float:
    order = values.argsort(axis=None)
    running = weights.ravel()[order].cumsum()
    return float(values.ravel()[order[running.searchsorted(share * running[-1])]])


def _moved(a: Array, b: Array, inside: Array) -> float:
    """Catches a small animal that has moved before a fixed camera. A watermark changes the levels one way only."""
    side = SIDE // 2
    middle = slice(side // 8, -side // 8)
    use = resized(inside, side, side)[middle, middle] > 0.99
    if not use.any():
        return 0
    one, other = (blurred(resized(grey, side, side).astype(np.float32), 0.7)[middle, middle][use] for grey in (a, b))
    tones = np.stack([np.ones_like(one), one / 255, (one / 255) ** 2])
    change = np.sort(other - np.linalg.solve(tones @ tones.T + 1e-3 * np.eye(3), tones @ other) @ tones)
    low, high = change[[len(change) // 20, -1 - len(change) // 20]]
    return float(min(-change[0], change[-1]) / ((high - low) / 2 + 2))


def _hue_correlation(a: Array, b: Array, inside: Array) -> float | None:
    """Of each tile's colour against the picture's mean, which a change of white balance or saturation leaves alone."""
    if not inside.any():
        return 0
    colours = [cv2.cvtColor(_tiles(picture), cv2.COLOR_RGB2YCrCb)[inside][:, 1:] for picture in (a, b)]
    one, other = (colour - colour.mean(0) for colour in colours)
    paler, richer = sorted((float(one.std()), float(other.std())))
    if richer < 3:
        return 1
    return None if paler < 0.25 * richer else _cosine(one, other)


def _has_plain_ground(grey: Array) -> bool:
    still = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) <= 3
    levels = np.bincount(grey[still], minlength=256)
    return bool(np.convolve(levels, np.ones(7)).max() > GROUND_SHARE * grey.size)
