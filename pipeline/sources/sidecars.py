"""Files beside the photos that describe them: a metadata table, or a benchmark's lists of classes and splits."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pipeline.settings.ingest import Description
from pipeline.sources.facts import FILE_HEADINGS, HEADINGS, FactColumns, Facts
from pipeline.sources.record import SPLITS
from pipeline.sources.walking import Contents, File
from taxonomy.checklists import Entry, NameColumns
from taxonomy.errors import UserError
from taxonomy.tables import SUFFIXES, read_table

_TEXT_COLUMN = ("no header",)  # a heading that no file has, so that the first line is read as data


@dataclass(frozen=True)
class Row:
    where: str
    file: str
    entry: Entry | None
    facts: Facts


class Sidecars:
    """`rows` has what is said of each photo, by its relative path."""

    def __init__(self, contents: Contents, description: Description) -> None:
        self.rows: dict[str, Row] = {}
        self.unmatched: list[Row] = []
        self.classes: dict[str, str] = {}
        self.has_splits = False
        self.without_specimens: list[Path] = []  # tables with columns that were not understood
        self._photos = contents.photos
        self._description = description
        # A table deeper in the tree is nearer to its photos, so it comes later and has the last word.
        for file in sorted(contents.others, key=lambda file: file.relative.count("/")):
            stem, suffix = Path(file.path).stem.lower(), Path(file.path).suffix.lower()
            if stem == "metadata" and suffix in SUFFIXES:
                self._attach(file, self._read_metadata(Path(file.path)))
            elif stem in SPLITS and suffix == ".txt":
                self.has_splits = True
                if description.own_splits or description.own_labels:
                    self._attach(file, _read_split_list(Path(file.path), stem))
            elif stem == "classes" and suffix == ".txt" and description.own_labels:
                self.classes = _read_classes(Path(file.path))

    def _read_metadata(self, path: Path) -> Iterator[Row]:
        table = read_table(path, HEADINGS)
        column = table.find(*FILE_HEADINGS)
        if column is None:
            raise UserError(f"{path} has no column that names each photo's file. Head one 'file'.")
        names, facts = NameColumns.find(table), FactColumns(table, self._description)
        self.has_splits |= facts.has_splits
        understood = {table.find(heading) for heading in HEADINGS}
        if "specimen" not in facts.columns and not understood.issuperset(range(len(table.columns))):
            self.without_specimens.append(path)
        for line, cells in table.rows():
            yield Row(
                f"{path}, line {line}", cells[column], names.entry(cells) if names else None, facts.read(line, cells)
            )

    def _attach(self, sidecar: File, rows: Iterable[Row]) -> None:
        folder = sidecar.relative[: sidecar.relative.rfind("/") + 1]
        by_ending: dict[str, list[File]] = defaultdict(list)
        for photo in self._photos:
            if photo.relative.startswith(folder):
                for ending in _endings(photo.relative.removeprefix(folder)):
                    by_ending[ending].append(photo)
                    by_ending[ending.rpartition(".")[0]].append(photo)
        attached: dict[str, Row] = {}
        for row in rows:
            # The longest ending that fits, since a path may start on another computer.
            photos = next((by_ending[ending] for ending in _endings(row.file) if by_ending.get(ending)), [])
            if not photos:
                self.unmatched.append(row)
            for photo in _in_one_folder(photos, row, folder):
                earlier = attached.setdefault(photo.relative, row)
                if (earlier.entry, earlier.facts) != (row.entry, row.facts):
                    raise UserError(f"{earlier.where} and {row.where} say different things of {photo.relative}.")
        self.rows |= attached


def _in_one_folder(photos: list[File], row: Row, folder: str) -> list[File]:
    """Settles a file name that several folders hold."""
    if len({photo.relative.rpartition("/")[0] for photo in photos}) <= 1:
        return photos
    words = (row.entry.name if row.entry else "", row.facts.get("split", ""))
    for fitting in (
        [photo for photo in photos if _endings(photo.relative) == _endings(folder + row.file)],
        [photo for photo in photos if all(_plain(word) in _plain(photo.relative) for word in words)],
    ):
        if len(fitting) == 1:
            return fitting
    raise UserError(f"{row.where}: several folders hold a '{row.file}'. Write its path, such as {photos[0].relative}.")


def _endings(path: str) -> list[str]:
    parts = unicodedata.normalize("NFC", path).replace("\\", "/").casefold().split("/")
    return ["/".join(parts[start:]) for start in range(len(parts)) if parts[-1]]


def _plain(text: str) -> str:
    return text.casefold().replace("_", " ")


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    return ((line, " ".join(filter(None, cells))) for line, cells in read_table(path, _TEXT_COLUMN).rows())


def _read_split_list(path: Path, split: str) -> Iterator[Row]:
    """Lines such as `00002.jpg 0`: a file, and perhaps its class's number."""
    for line, text in _lines(path) if path.stat().st_size else ():
        numbered = re.fullmatch(r"(.+\.\w+)\s+(\d+)", text)
        file, entry = (numbered[1], Entry(numbered[2])) if numbered else (text, None)
        yield Row(f"{path}, line {line}", file, entry, {"split": split})


def _read_classes(path: Path) -> dict[str, str]:
    """Each line's name by its position from 0. IP102 numbers these lines from 1, but its labels from 0."""
    names = (" ".join(re.sub(r"^\d+[\s.:]+", "", text).split()) for _, text in _lines(path))
    return {str(position): name for position, name in enumerate(names)}
