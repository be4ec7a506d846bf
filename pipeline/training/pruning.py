"""Bounds what cache/features/ keeps of other runs' settings and crops."""

# Paths are plain text here, since a million `Path`s are slow and large.
# ruff: noqa: PTH107, PTH116, PTH118, PTH120

import os
import shutil
import time
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

FEATURES = "features"
SPARE_SHARE = 0.1  # of the disk's free space, counting theirs as free
SPARE_DAYS = 30


def prune_features(cache: Path, needed: Container[str]) -> None:
    """Those that have gone unused for longest go first. No other run may be training."""
    files = (os.path.join(folder, name) for folder, _, names in os.walk(cache / FEATURES) for name in names)
    spare = sorted(((facts := os.stat(file)).st_mtime, facts.st_size, file) for file in files if file not in needed)
    if not spare:
        return
    held = sum(size for _, size, _ in spare)
    most, oldest = SPARE_SHARE * (held + shutil.disk_usage(cache).free), time.time() - SPARE_DAYS * 86400
    thinned = set()
    for used, size, file in spare:
        if held <= most and used >= oldest:
            break
        os.remove(file)
        thinned.add(os.path.dirname(file))
        held -= size
    for folder in thinned:
        with suppress(OSError):  # it is not empty
            os.removedirs(folder)
