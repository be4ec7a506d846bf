"""Perceptual codes: the low DCT terms of windows of a view. Mirroring or turning a window only permutes and negates."""

from functools import cache
from itertools import groupby

import numpy as np

from pipeline.matching.geometry import Array, Box, centred
from pipeline.matching.views import SIDE

TERMS = 8  # per axis
LENGTH = TERMS * TERMS
TAPER = 0.15  # a window fades towards its edges, where logos and tilted corners are

_TINY = 1e-3  # keeps the code of a flat window short
_V, _U = np.divmod(np.arange(LENGTH), TERMS)
_WEIGHTS = (np.hypot(_U, _V) ** 0.3).astype(np.float32)  # the lowest terms are alike in all photos of a species
_TURNED_TERMS = np.array([_U * TERMS + _V if turn & 4 else _V * TERMS + _U for turn in range(8)])
_TURNED_SIGNS = np.array([(-1) ** (_U * (turn & 1) + _V * (turn >> 1 & 1)) for turn in range(8)], np.float32)

_BLUR = np.exp(-((np.arange(SIDE)[:, None] - np.arange(SIDE)) ** 2) / 8).astype(np.float32)
_BLUR /= _BLUR.sum(1, keepdims=True)


def evened(pixels: Array) -> Array:
    """Views with their local brightness and contrast taken out, so that no one strong edge rules a code."""
    detail = pixels - _BLUR @ pixels @ _BLUR.T
    even: Array = detail / (np.sqrt(_BLUR @ (detail * detail) @ _BLUR.T) + 3)
    return even


def _basis(start: float, end: float) -> Array:
    """(TERMS, SIDE): takes a line of a view to the DCT of this stretch of it."""
    fine = 8
    along = ((np.arange(SIDE * fine) + 0.5) / (SIDE * fine) - start) / (end - start)
    taper = np.clip(np.minimum(along, 1 - along) / TAPER, 0, 1)
    waves = np.cos(np.pi * np.arange(TERMS)[:, None] * along) * taper
    waves[1:] -= waves[1:].sum(1, keepdims=True) * taper / taper.sum()  # blind to brightness
    waves[0] *= 0.5**0.5
    basis: Array = waves.reshape(TERMS, SIDE, fine).mean(2)
    return basis


class Windows:
    """A fixed set of boxes, whose codes two matrix products give."""

    def __init__(self, boxes: list[Box]) -> None:
        self.boxes = np.array(boxes)
        basis = cache(_basis)
        runs = [list(run) for _, run in groupby(boxes, lambda box: box[::2])]  # of boxes with the same left and right
        self._columns = np.array([basis(*run[0][::2]).T for run in runs], np.float32)
        self._rows = [np.concatenate([basis(*box[1::2]) for box in run], dtype=np.float32) for run in runs]

    def codes(self, even: Array) -> Array:
        """Evened views (views, SIDE, SIDE) to codes (views, windows, LENGTH), not of unit length."""
        terms, start = np.empty((len(even), len(self.boxes) * TERMS, TERMS), np.float32), 0
        for rows, columns in zip(self._rows, self._columns, strict=True):
            across = (even.reshape(-1, SIDE) @ columns).reshape(-1, SIDE, TERMS)
            np.matmul(rows, across, out=terms[:, start : start + len(rows)])
            start += len(rows)
        codes = terms.reshape(len(even), -1, LENGTH)
        codes *= _WEIGHTS
        return codes

    def best_cosines(self, even: Array, probes: Array) -> Array:
        """For each view, of any of its windows with any of these unit codes.

        The views run along the last axis, and the codes are never gathered, which makes it quicker than `codes`.
        """
        best, weighted = np.zeros(len(even), np.float32), probes * _WEIGHTS
        across = np.concatenate(self._columns, axis=1).T @ np.ascontiguousarray(even.transpose(1, 2, 0))
        for rows, run in zip(self._rows, across.reshape(SIDE, len(self._rows), -1).swapaxes(0, 1), strict=True):
            terms = (rows @ run).reshape(-1, LENGTH, len(even))
            products = (weighted @ terms).max(1)
            lengths = np.sqrt(_WEIGHTS**2 @ np.square(terms, out=terms)) + _TINY
            np.maximum(best, (products / lengths).max(0), out=best)
        return best


def unit(codes: Array) -> Array:
    scaled: Array = codes / (np.sqrt(np.einsum("...t,...t->...", codes, codes))[..., None] + _TINY)
    return scaled


def turned(codes: Array) -> Array:
    """(..., LENGTH) to (..., 8, LENGTH): the codes of the picture in each of geometry.TURNS."""
    turns: Array = codes[..., _TURNED_TERMS] * _TURNED_SIGNS
    return turns


# A compact code is the signs of a code. A view has one for its whole, and one for each of the usual centre crops.
COMPACT = Windows([centred(1, 1), centred(0.86, 0.86), centred(0.71, 1), centred(1, 0.71)])
KEY_BITS = 21  # a compact code is three keys of the index


def _bit_order() -> Array:
    """Each key holds both (u, v) and (v, u), so whether two codes meet does not depend on which of them is turned."""
    pairs = sorted(((u, v) for u in range(TERMS) for v in range(u)), key=sum)
    diagonals = (4,), (1, 3, 7), (2, 5, 6)
    keys = [
        [term for u, v in pairs[key::3] for term in (v * TERMS + u, u * TERMS + v)]
        + [u * (TERMS + 1) for u in diagonal]
        for key, diagonal in enumerate(diagonals)
    ]
    return np.concatenate([*keys, [0]])


_BIT_ORDER = _bit_order()


def _packed(codes: Array) -> Array:
    return np.packbits((codes > 0).take(_BIT_ORDER, axis=-1) & (_BIT_ORDER > 0), axis=-1, bitorder="little")


def compact_codes(pixels: Array) -> Array:
    """Views to bytes (views, windows, 8)."""
    return _packed(COMPACT.codes(evened(pixels)))


def turned_compact(compact: Array) -> Array:
    """`turned`, for compact codes."""
    bits = np.unpackbits(compact, axis=-1, bitorder="little").take(np.argsort(_BIT_ORDER), axis=-1)
    return _packed(turned(bits - np.float32(0.5)))
