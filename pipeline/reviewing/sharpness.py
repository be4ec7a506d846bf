"""How sharp a crop is, whatever its size and contrast. Cached by the crop's name."""

import sqlite3
from collections.abc import Collection
from contextlib import closing
from itertools import islice

from pipeline.console import progress
from pipeline.threads import ahead
from pipeline.workspace import Workspace

SIDE = 128


def sharpness_of(workspace: Workspace, paths: Collection[str]) -> dict[str, float]:
    workspace.cache.mkdir(exist_ok=True)
    with closing(sqlite3.connect(workspace.cache / "sharpness.sqlite")) as cache:
        cache.execute("CREATE TABLE IF NOT EXISTS sharpness (path TEXT PRIMARY KEY, value REAL NOT NULL)")
        known = dict(cache.execute("SELECT path, value FROM sharpness"))
        missing = set(paths) - set(known)
        measured = ahead(lambda path: (path, _measure(workspace, path)), missing)
        with progress("Measuring sharpness", len(missing)) as advance:
            while rows := list(islice(measured, 1000)):
                with cache:
                    cache.executemany("INSERT OR REPLACE INTO sharpness VALUES (?, ?)", rows)
                known.update(rows)
                advance(len(rows))
    return known


def _measure(workspace: Workspace, path: str) -> float:
    """The strongest fine detail over the strongest coarse detail: about 0.8 if sharp, 0.3 if blurred by 1% of a side.

    Only the strongest counts, so a sharp animal before a soft background is sharp.
    """
    import cv2
    import numpy as np
    from PIL import Image

    from pipeline.stored_images import open_stored

    crop = open_stored(workspace.root / path, at_least=SIDE).convert("L")
    grey = np.asarray(crop.resize((min(crop.width, SIDE), min(crop.height, SIDE)), Image.Resampling.BILINEAR), "f4")
    soft, softer = cv2.GaussianBlur(grey, (0, 0), 1), cv2.GaussianBlur(grey, (0, 0), 3)
    middle = tuple(slice(side // 8, side - side // 8) for side in grey.shape)
    details = np.abs([(grey - soft)[middle].ravel(), (soft - softer)[middle].ravel()])
    rank = details.shape[1] * 99 // 100
    fine, coarse = np.partition(details, rank)[:, rank]
    return float(fine / (coarse + 1))
