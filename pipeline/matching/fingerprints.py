"""All that dedup keeps of a photo, from one decoding."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from imagehash import ImageHash
from PIL import Image

from manifests.catalog import Catalog
from pipeline.images import open_image
from pipeline.matching.codes import compact_codes
from pipeline.matching.views import views_of

DECODED_WHOLE_UP_TO = 1024  # pixels on the longer side
REDUCED_SIDE = 128
BLANK_RANGE = 8  # levels between a blank frame's darkest and lightest parts
GREY_RANGE = 6  # levels between the channels of a grey picture

# The first eight rows of a 32-point DCT-II.
_PHASH_WAVES = np.cos(np.pi * np.arange(8)[:, None] * (np.arange(32) + 0.5) / 32)


@dataclass(frozen=True)
class Fingerprint:
    phash: str
    look: str
    codes: bytes
    views: bytes


def decode_side(size: tuple[int, int]) -> int | None:
    """The `at_least` with which to open a photo of this size."""
    return None if max(size) <= DECODED_WHOLE_UP_TO else REDUCED_SIDE


def fingerprint_of(source: Path | bytes, size: tuple[int, int]) -> Fingerprint:
    return fingerprint(open_image(source, at_least=decode_side(size)))


def fingerprint(image: Image.Image) -> Fingerprint:
    grey = image.convert("L")
    views = views_of(np.asarray(grey.reduce(_whole_factors(grey.size))))
    return Fingerprint(phash(grey), _look(image, grey), compact_codes(views["pixels"]).tobytes(), views.tobytes())


def _whole_factors(size: tuple[int, int]) -> tuple[int, int]:
    """Shrinking by a whole factor is several times as quick as by any other, so it goes first."""
    return max(1, size[0] // REDUCED_SIDE), max(1, size[1] // REDUCED_SIDE)


def phash(grey: Image.Image) -> str:
    """What `str(imagehash.phash(image))` gives, without the half second that importing SciPy takes."""
    pixels = np.asarray(grey.resize((32, 32), Image.Resampling.LANCZOS))
    terms = (_PHASH_WAVES @ pixels @ _PHASH_WAVES.T).round(6)  # rounded, so that a term that is zero is exactly so
    return str(ImageHash(terms > np.median(terms)))


def _look(image: Image.Image, grey: Image.Image) -> str:
    sample = np.asarray(image.resize((48, 48), Image.Resampling.NEAREST), np.int16)
    red, green, blue = sample.reshape(-1, 3).T
    if max(np.ptp(red), np.ptp(green), np.ptp(blue)) <= 4 * BLANK_RANGE:  # else plainly not blank
        smooth = np.asarray(image.reduce(max(1, min(grey.size) // 64)))
        if np.ptp(smooth, axis=(0, 1)).max() <= BLANK_RANGE:
            return "blank"
    return "colour" if (np.abs(red - green) + np.abs(blue - green) > GREY_RANGE).mean() > 0.01 else "grey"


def store_fingerprints(catalog: Catalog, found: Mapping[str, Fingerprint]) -> None:
    with catalog.transaction():
        catalog.execute_many(
            "INSERT OR IGNORE INTO fingerprints VALUES (?, ?, ?, ?)",
            [(photo_id, one.phash, one.look, one.codes) for photo_id, one in found.items()],
        )
        catalog.execute_many(
            "INSERT OR IGNORE INTO sketches VALUES (?, ?)", [(photo_id, one.views) for photo_id, one in found.items()]
        )
