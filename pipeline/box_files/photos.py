"""Matches the entries of a box file with their photos."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from detector.boxes import Box
from pipeline.box_files.formats import Entry, read_entries
from pipeline.console import counted, progress, say, warn
from pipeline.images import UnreadableImage, open_image
from pipeline.sources.walking import PHOTO_SUFFIXES
from pipeline.threads import ahead
from taxonomy.errors import UserError

OVERHANG = 0.1  # of the photo's side: drawing tools let a box stick out a little


@dataclass(frozen=True)
class BoxedPhoto:
    path: Path
    photo_id: str
    boxes: tuple[Box, ...]  # as fractions of the upright photo


class _Unusable(Exception):
    pass


def read_boxed_photos(
    path: Path, folder: Path | None, ingested: Iterable[tuple[str, Path]], categories: Collection[str] = ()
) -> list[BoxedPhoto]:
    """Looks for the photos in `folder`; or else beside the boxes, then among the (original name, file) `ingested`."""
    entries = _of_categories(read_entries(path), categories, path)
    beside = path if path.is_dir() else path.parent
    # COCO, VOC and YOLO all keep their photos next to the folder of annotations.
    around = beside.absolute().parent if beside.absolute().name.lower() in ("annotations", "labels") else beside
    on_disk = [file for file in (folder or around).rglob("*") if file.suffix[1:].lower() in PHOTO_SUFFIXES]
    names = _Names([(file.as_posix(), file) for file in on_disk], [] if folder else ingested)
    claims = Counter(files[0] for entry in entries if len(files := names.find(entry.name)) == 1)

    def match(entry: Entry) -> BoxedPhoto | str:
        try:
            files = names.find(entry.name)
            if len(files) != 1:
                raise _Unusable(
                    f"{len(files)} photos have this name; give its folder too" if files else "no such photo"
                )
            if claims[files[0]] > 1:
                raise _Unusable("another entry fits the same photo; give each its folder, or join them")
            return _boxed_photo(entry, files[0])
        except (_Unusable, UnreadableImage) as error:
            return f"{entry.name}: {error}"

    matched = []
    with progress("Reading boxed photos", len(entries)) as advance:
        for result in ahead(match, entries):
            matched.append(result)
            advance(1)
    photos = [result for result in matched if isinstance(result, BoxedPhoto)]
    problems = [result for result in matched if isinstance(result, str)]
    listing = "".join(f"\n  {problem}" for problem in problems[:10])
    if not any(photo.boxes for photo in photos):
        raise UserError(
            f"{path} holds no usable box. If its photos lie elsewhere, name the folder with --photos.{listing}"
        )
    if problems:
        warn(f"Left out {counted(len(problems), 'photo')} of {path}:{listing}")
    return photos


def _of_categories(entries: list[Entry], wanted: Collection[str], path: Path) -> list[Entry]:
    present = sorted({category for entry in entries for category, _ in entry.boxes})
    listing = ", ".join(present[:12]) + (", ..." if len(present) > 12 else "")
    if missing := sorted(set(wanted) - set(present)):
        raise UserError(f"{path} has no category '{missing[0]}'. It has: {listing or 'none'}.")
    if not wanted and len(present) > 1:
        say(f"All categories of {path.name} count as the animal: {listing}. --category picks some.")
    for entry in entries:
        entry.boxes = [(category, box) for category, box in entry.boxes if not wanted or category in wanted]
    return entries


class _Names:
    """Finds the file whose path ends most like a name, since box files get moved without their folders."""

    def __init__(self, *places: Iterable[tuple[str, Path]]) -> None:
        self._by_stem: dict[str, list[tuple[Sequence[str], int, Path]]] = defaultdict(list)
        for place, files in enumerate(places):
            for name, file in files:
                parts = _backwards(name)
                self._by_stem[parts[0]].append((parts, place, file))

    def find(self, name: str) -> list[Path]:
        """The files that fit best, from the first place that has any."""
        wanted = _backwards(name)
        matches: dict[tuple[int, int, bool], set[Path]] = defaultdict(set)
        for parts, place, file in self._by_stem.get(wanted[0], []):
            shared = next((i for i, (a, b) in enumerate(zip(parts, wanted, strict=False)) if a != b), len(wanted))
            matches[shared, -place, name.lower().endswith(file.suffix.lower())].add(file)
        return sorted(matches[max(matches)]) if matches else []


def _backwards(name: str) -> Sequence[str]:
    """The stem, then the folders from the innermost."""
    path = PurePosixPath(normalize("NFC", name).replace("\\", "/").casefold())
    return [path.stem if path.suffix[1:] in (*PHOTO_SUFFIXES, "txt") else path.name, *reversed(path.parent.parts)]


def _boxed_photo(entry: Entry, file: Path) -> BoxedPhoto:
    contents = file.read_bytes()
    size = open_image(contents).size
    width, height = entry.size or size
    if entry.size not in (None, (1, 1)) and abs(width / height * size[1] / size[0] - 1) > 0.02:
        raise _Unusable(f"boxed at {width:g}x{height:g}, but upright it is {size[0]}x{size[1]}: was it turned or cut?")
    boxes = []
    for _, (x0, y0, x1, y1) in entry.boxes:
        box = Box(x0 / width, y0 / height, x1 / width, y1 / height)
        if min(box) < -OVERHANG or max(box) > 1 + OVERHANG:
            raise _Unusable(f"a box lies outside the photo's {size[0]}x{size[1]} pixels")
        box = box.within(Box(0, 0, 1, 1))
        if box.width * size[0] <= 1 or box.height * size[1] <= 1:
            raise _Unusable("a box has no width or no height")
        boxes.append(box)
    return BoxedPhoto(file, hashlib.sha256(contents).hexdigest(), tuple(boxes))
