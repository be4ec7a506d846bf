"""Pictures that are drawn when the browser asks for them, so that opening a large queue draws none.

Photos are among them: a browser cannot show HEIC or TIFF, and turns only some formats upright.
"""

import io
from collections.abc import Sequence
from math import ceil
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont, ImageOps

from pipeline.reviewing.queue import group_members
from pipeline.stored_images import open_stored
from pipeline.workspace import Workspace, open_workspace

FOLDER = "drawn-on-request"  # no such folder exists
PHOTO_SIDE = 2560
SHEET_SIZE = (1500, 900)
PAIR_SIZE = (1000, 500)
CAPTION_HEIGHT = 36
MOST_COPIES = 12
EXAMPLES = 3

Area = tuple[int, int, int, int]  # left, top, width, height


def address(root: Path, kind: str, key: str) -> str:
    return f"{root}/{FOLDER}/{kind}/{key}.jpg"


def drawn_picture(root: Path, wanted: Path) -> bytes | None:
    """A JPEG, or None if the path is not the address of one."""
    draw = {"photo": _photo, "compare": _compare, "copies": _copies, "pair": _pair}.get(wanted.parent.name)
    if not draw or wanted.parent.parent != root / FOLDER:
        return None
    with open_workspace(root, lock=False) as workspace:
        picture = draw(workspace, wanted.stem)
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=90)
    return encoded.getvalue()


def _photo(workspace: Workspace, photo_id: str) -> Image.Image:
    path = workspace.catalog.value("SELECT path FROM photos WHERE photo_id = ?", [photo_id])
    photo = open_stored(workspace.root / path, at_least=PHOTO_SIDE // 2)
    photo.thumbnail((PHOTO_SIDE, PHOTO_SIDE))
    return photo


def _compare(workspace: Workspace, sample_id: str) -> Image.Image:
    """The crop, beside a row of typical crops for each species that it may be."""
    crop = workspace.catalog.execute("SELECT * FROM crop_state WHERE sample_id = ?", [sample_id]).fetchone()
    candidates = {crop["species"]: "Labelled"}
    for record in _records(workspace, crop["photo_id"]):
        candidates.setdefault(record["species"], "Also filed as")
    if crop["suggested_species"]:
        candidates.setdefault(crop["suggested_species"], "Suggested")
    sheet = Sheet(workspace.root, SHEET_SIZE)
    (width, height), side = SHEET_SIZE, SHEET_SIZE[0] // (EXAMPLES + 2)
    sheet.place((0, 0, 2 * side, height), "This crop", [crop["path"]])
    row_height = min(height // len(candidates), side + 2 * CAPTION_HEIGHT)
    for row, (species, role) in enumerate(candidates.items()):
        area = 2 * side, (height - len(candidates) * row_height) // 2 + row * row_height, width - 2 * side, row_height
        examples = _examples(workspace, species, crop["photo_id"])
        sheet.place(area, f"{role}: {species}" + ("" if examples else " (no other crop)"), examples, EXAMPLES)
    return sheet.image


def _examples(workspace: Workspace, species: str, other_than: str) -> list[str]:
    """Triage's typical crops; without those, any accepted ones."""
    wanted = "species = ? AND status = 'accepted' AND photo_id != ? AND suggested_species IS NULL LIMIT ?"
    for source in "typical_crops CROSS JOIN crop_state USING (sample_id)", "crop_state":
        rows = workspace.catalog.execute(f"SELECT path FROM {source} WHERE {wanted}", [species, other_than, EXAMPLES])
        if paths := [path for (path,) in rows]:
            break
    return paths


def _copies(workspace: Workspace, photo_id: str) -> Image.Image:
    return _side_by_side(workspace, _records(workspace, photo_id)[:MOST_COPIES], SHEET_SIZE)


def _pair(workspace: Workspace, photo_id: str) -> Image.Image:
    kept, *others = _records(workspace, photo_id)
    return _side_by_side(workspace, [kept, *[row for row in others if row["photo_id"] == photo_id][:1]], PAIR_SIZE)


def _records(workspace: Workspace, photo_id: str) -> list[Any]:
    query = "SELECT duplicate_group FROM records JOIN verdicts USING (record_id) WHERE photo_id = ?"
    return group_members(workspace.catalog, workspace.catalog.value(query, [photo_id]))


def _side_by_side(workspace: Workspace, records: Sequence[Any], size: tuple[int, int]) -> Image.Image:
    sheet, columns = Sheet(workspace.root, size), max(2, ceil(len(records) ** 0.5))
    width, height = size[0] // columns, size[1] // ceil(len(records) / columns)
    for index, record in enumerate(records):
        caption = f"{'Kept' if record['kept'] else 'Copy'}: {record['species']}, {record['width']} x {record['height']}"
        sheet.place((index % columns * width, index // columns * height, width, height), caption, [record["path"]])
    return sheet.image


class Sheet:
    def __init__(self, root: Path, size: tuple[int, int]) -> None:
        self._root = root
        self.image = Image.new("RGB", size, "#1a1a1a")

    def place(self, area: Area, caption: str, paths: Sequence[str], places: int = 1) -> None:
        """A captioned row of pictures, in the middle of the area."""
        left, top, width, height = area
        cell = width // places - 12, height - CAPTION_HEIGHT - 12
        images = [ImageOps.contain(open_stored(self._root / path, at_least=max(cell)), cell) for path in paths]
        top += (cell[1] - max((image.height for image in images), default=0)) // 2
        font = ImageFont.load_default(min(26, 1.8 * width / len(caption)))
        ImageDraw.Draw(self.image).text((left + 6, top + 6), caption, "white", font)
        for index, image in enumerate(images):
            self.image.paste(image, (left + 6 + index * (width // places), top + CAPTION_HEIGHT + 6))
