"""Finds the picture inside a border, a caption bar or a screenshot."""

import cv2
import numpy as np

from pipeline.matching.geometry import Array, Box

SIDE = 128
SMALLEST = SIDE // 4
EDGE_STEP = 12  # grey levels between a frame and the picture,
EDGE_SHARE = 0.7  # along this much of a side
# How far a line of a frame strays from its mean level: right beside an edge, where JPEG rings, and further out.
RIPPLE, STILL = 4, 1.2
STILL_SHARE = 0.9  # or so many of its pixels equal their neighbour, as in a line across a page's panels
PAPER_SHARE = 0.35  # of a frame has one level


def framed_picture(grey: Array) -> Box | None:
    """The picture's box in a SIDE x SIDE grey image, or None if it has no frame.

    A frame is drawn, so it is flatter than even a blurred photo, and it ends in a straight edge. As in page layout
    analysis, cut along flat rows and flat columns in turn, and keep the largest piece.
    """
    spans, edged, idle = [(0, SIDE), (0, SIDE)], False, 0
    for axis in (0, 1) * 3:
        piece = grey[slice(*spans[0]), slice(*spans[1])]
        start, end, has_edge = _largest_piece(cv2.transpose(piece) if axis else piece)
        if end - start < SMALLEST:
            return None
        idle = idle + 1 if end - start == piece.shape[axis] else 0
        if idle == 2:
            break
        spans[axis] = spans[axis][0] + start, spans[axis][0] + end
        edged |= has_edge
    (y0, y1), (x0, x1) = spans
    if not edged:
        return None
    levels = np.bincount(grey.ravel(), minlength=256) - np.bincount(grey[y0:y1, x0:x1].ravel(), minlength=256)
    is_paper = np.convolve(levels, np.ones(13)).max() >= PAPER_SHARE * levels.sum()  # and not a stem, or a wall
    return (x0 / SIDE, y0 / SIDE, x1 / SIDE, y1 / SIDE) if is_paper else None


def _largest_piece(lines: Array) -> tuple[int, int, bool]:
    """The longest run of lines between flat ones, and whether a straight edge bounds it."""
    ripple = np.abs(lines - lines.mean(1, dtype=np.float32, keepdims=True)).mean(1)
    still = (ripple < STILL) | ((lines[:, 1:] == lines[:, :-1]).mean(1) > STILL_SHARE)
    calm = still | (ripple < RIPPLE)
    if not calm.any():
        return 0, len(lines), False
    step = (cv2.absdiff(lines[2:], lines[:-2]) > EDGE_STEP).mean(1) > EDGE_SHARE
    edge = np.zeros(len(lines), bool)
    edge[1:-1] = step & (calm[2:] | calm[:-2])  # the line between, which is a blend of both
    cuts = np.flatnonzero(np.concatenate([[True], edge | still, [True]]))
    widest = int(np.diff(cuts).argmax())
    start, end = int(cuts[widest]), int(cuts[widest + 1]) - 1
    return start, end, bool(edge[max(start - 1, 0) : end + 1].any())
