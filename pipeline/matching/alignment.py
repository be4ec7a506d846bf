"""Lays one picture over another, starting from a search's guess."""

import math

import cv2
import numpy as np

from pipeline.matching.geometry import Array, area, distance, inverse, pixels_of
from pipeline.matching.views import resized

_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.003)


def blurred(image: Array, sigma: float) -> Array:
    side = 2 * math.ceil(2 * sigma) + 1
    return cv2.GaussianBlur(image, (side, side), sigma)


def at_one_scale(host: Array, guest: Array, guest_to_host: Array, side: int) -> tuple[Array, Array]:
    """The host with pixels as large as the guest's, and the guest as a square of this side."""
    width, height = (min(max(round(side / math.hypot(*axis)), 8), 8 * side) for axis in guest_to_host[:2, :2])
    return resized(host, width, height), resized(guest, side, side)


def warp_between(host: Array, guest: Array, guest_to_host: Array) -> Array:
    """The same map as OpenCV wants it: 2 x 3, and in pixels."""
    warp: Array = inverse(pixels_of(host.shape)) @ guest_to_host @ pixels_of(guest.shape)
    return warp[:2].astype(np.float32)


def refine(host: Array, guest: Array, guest_to_host: Array, side: int) -> tuple[float, Array]:
    """The affine map that makes two grey pictures most alike at this size, and their correlation under it.

    Direct alignment (Evangelidis and Psarakis's ECC) needs no corners, so it also holds on blurred and tiny copies.
    """
    host, guest = at_one_scale(host, guest, guest_to_host, side)
    start = warp_between(host, guest, guest_to_host)
    everywhere = np.ones(host.shape, np.uint8)
    try:
        likeness, warp = cv2.findTransformECC(
            _evened(guest), _evened(host), start, cv2.MOTION_AFFINE, _STOP, everywhere, 3
        )
    except cv2.error:  # how OpenCV says that they do not converge
        return 0, guest_to_host
    refined = pixels_of(host.shape) @ np.array([*warp, (0, 0, 1)]) @ inverse(pixels_of(guest.shape))
    sound = distance(refined, guest_to_host) < 0.25 and area(refined) > area(guest_to_host) / 2
    return (likeness, refined) if sound else (0, guest_to_host)


def _evened(image: Array) -> Array:
    levels = image.astype(np.float32)
    detail = levels - blurred(levels, 2)
    even: Array = detail / (np.sqrt(blurred(detail * detail, 2)) + 3)
    return even
