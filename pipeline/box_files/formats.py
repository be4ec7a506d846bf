"""One reader per format. Each gives the boxes as the file states them."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path
from xml.etree import ElementTree

from detector.boxes import Box
from taxonomy.errors import UserError
from taxonomy.tables import read_table

FILE_HEADINGS = ("file", "filename", "image", "image name", "image path", "file path", "path", "photo")
CATEGORY_HEADINGS = ("category", "class", "label", "species")
CORNER_HEADINGS = [
    ("x0", "y0", "x1", "y1"),
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("left", "top", "right", "bottom"),
]
EXTENT_HEADINGS = [("x", "y", "width", "height"), ("x", "y", "w", "h"), ("left", "top", "width", "height")]
DECIMAL_COMMA = re.compile(r",(?!\d{3}$)")  # 1,234 could be either, and is refused
NOT_YOLO_LABELS = {"classes.txt", "labels.txt", "train.txt", "val.txt", "valid.txt", "test.txt"}


@dataclass
class Entry:
    """One photo of a box file."""

    name: str
    size: tuple[float, float] | None = None  # the width and height that the boxes refer to, where the file says
    boxes: list[tuple[str, Box]] = field(default_factory=list)  # with their categories


def read_entries(path: Path) -> list[Entry]:
    if not path.exists():
        raise UserError(f"There is no {path}. Name a COCO .json, a table of boxes, or a folder of VOC or YOLO files.")
    if path.is_file():
        return {".json": _coco, ".xml": lambda file: [_voc(file)]}.get(path.suffix.lower(), _table)(path)
    if xml_files := _files(path, "*.xml"):
        return [_voc(file) for file in xml_files]
    labels = [file for file in _files(path, "*.txt") if file.name not in NOT_YOLO_LABELS and "README" not in file.name]
    return [_yolo(file, path) for file in labels]


def _files(folder: Path, pattern: str) -> list[Path]:
    return sorted(file for file in folder.rglob(pattern) if not file.name.startswith("."))


def _coco(path: Path) -> list[Entry]:
    try:
        document = json.loads(path.read_bytes())
        categories = {category["id"]: category["name"] for category in document.get("categories", [])}
        entries = {
            image["id"]: Entry(image["file_name"], _size(image.get("width"), image.get("height"), str(path)))
            for image in document["images"]
        }
        crowds = set()
        for note in document["annotations"]:
            x, y, width, height = _numbers(note["bbox"], f"{path}, annotation {note.get('id')}")
            category = categories.get(note.get("category_id"), "")
            entries[note["image_id"]].boxes.append((category, Box(x, y, x + width, y + height)))
            if note.get("iscrowd") in (1, "1"):
                crowds.add(note["image_id"])
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is not a COCO file with images and annotations ({error!r}).") from error
    # A crowd's one box around many animals is neither an animal nor background.
    return [entry for key, entry in entries.items() if key not in crowds]


def _voc(path: Path) -> Entry:
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, ValueError) as error:
        raise UserError(f"{path} is not a Pascal VOC file ({error}).") from error
    size = _size(root.findtext("size/width"), root.findtext("size/height"), str(path))
    entry = Entry(root.findtext("filename", "").strip() or path.stem, size)
    for animal in root.findall("object"):
        x0, y0, x1, y1 = _numbers([animal.findtext(f"bndbox/{name}") for name in CORNER_HEADINGS[1]], str(path))
        entry.boxes.append((animal.findtext("name", "").strip(), Box(x0 - 1, y0 - 1, x1, y1)))  # VOC counts from 1
    return entry


def _yolo(path: Path, folder: Path) -> Entry:
    parts = ("images" if part == "labels" else part for part in path.relative_to(folder).parts)
    entry = Entry(Path(*parts).as_posix(), (1, 1))
    for number, line in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
        if cells := line.split():
            if len(cells) not in (5, 6):  # a sixth is a detector's confidence
                raise UserError(f"{path}, line {number}: a YOLO box is 'class x-centre y-centre width height'.")
            x, y, width, height = _numbers(cells[1:5], f"{path}, line {number}")
            entry.boxes.append((cells[0], Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)))
    return entry


def _table(path: Path) -> list[Entry]:
    layouts = CORNER_HEADINGS + EXTENT_HEADINGS
    table = read_table(path, [*FILE_HEADINGS, *(heading for layout in layouts for heading in layout)])
    file, category = table.find(*FILE_HEADINGS), table.find(*CATEGORY_HEADINGS)
    layout = next((layout for layout in layouts if all(table.find(name) is not None for name in layout)), None)
    if file is None or layout is None:
        raise UserError(f"{path} needs the columns file, x0, y0, x1, y1 (or file, x, y, width, height), in pixels.")
    columns = [column for name in layout if (column := table.find(name)) is not None]
    entries: dict[str, Entry] = {}
    for line, cells in table.rows():
        if not cells[file]:
            raise UserError(f"{path}, line {line}, names no photo.")
        entry = entries.setdefault(cells[file], Entry(cells[file]))
        if any(values := [cells[column] for column in columns]):  # a row with no numbers: a photo with no animal
            x0, y0, x1, y1 = _numbers(values, f"{path}, line {line}")
            box = Box(x0, y0, x1, y1) if layout in CORNER_HEADINGS else Box(x0, y0, x0 + x1, y0 + y1)
            entry.boxes.append(("" if category is None else cells[category], box))
    if (corners := [max(box) for entry in entries.values() for _, box in entry.boxes]) and max(corners) <= 1:
        raise UserError(f"The boxes in {path} look like fractions of the photo. Give them in pixels.")
    return list(entries.values())


def _size(width: object, height: object, where: str) -> tuple[float, float] | None:
    across, down = _numbers([width or 0, height or 0], where)
    return (across, down) if across > 0 and down > 0 else None


def _numbers(values: Sequence[object], where: str) -> Iterator[float]:
    for value in values:
        try:
            number = float(DECIMAL_COMMA.sub(".", str(value)))
        except ValueError:
            number = float("nan")
        if not isfinite(number):
            raise UserError(f"{where}: '{value}' is not a number. Write it with digits and a decimal point, as 12.5.")
        yield number
