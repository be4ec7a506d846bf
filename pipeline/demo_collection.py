"""A small drawn collection, with the faults of a scraped one planted in it."""

import io
from pathlib import Path

from PIL import Image, ImageOps

from manifests.atomic import replacing
from pipeline.drawing import PATTERNS, draw_meadow, draw_photo

PLANTED = "4 copies, 2 broken files, a blank frame, 2 meadows with no butterfly, and one picture under two species"


def draw_collection(folder: Path, per_species: int) -> int:
    """One folder per species, the same bytes each time. Returns the number of files."""
    files = {
        f"{species}/{number:02}.jpg": _jpeg(draw_photo(species, number)[0])
        for species in PATTERNS
        for number in range(per_species)
    }
    monarch, admiral, white, peacock, blue, swallowtail = PATTERNS
    files |= {
        f"{monarch}/exact copy.jpg": files[f"{monarch}/00.jpg"],
        f"{admiral}/smaller copy.jpg": _jpeg(draw_photo(admiral, 0)[0].resize((300, 240)), quality=60),
        f"{white}/mirrored copy.jpg": _jpeg(ImageOps.mirror(draw_photo(white, 0)[0])),
        f"{peacock}/framed copy.jpg": _jpeg(ImageOps.expand(draw_photo(peacock, 0)[0], 24, "white")),
        f"{monarch}/half a file.jpg": _jpeg(draw_photo(monarch, per_species)[0])[:6000],
        f"{admiral}/web page.jpg": b"<!doctype html><title>Not found</title>",
        f"{white}/blank.jpg": _jpeg(Image.new("RGB", (400, 320), "white")),
        f"{blue}/meadow.jpg": _jpeg(draw_meadow(1)),
        f"{swallowtail}/meadow.jpg": _jpeg(draw_meadow(2)),
        f"{swallowtail}/misfiled blue.jpg": files[f"{blue}/00.jpg"],
    }
    for name, contents in files.items():
        if not (folder / name).exists():
            with replacing(folder / name) as partial:
                partial.write_bytes(contents)
    return len(files)


def _jpeg(image: Image.Image, quality: int = 90) -> bytes:
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=quality)
    return encoded.getvalue()
