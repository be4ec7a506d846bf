"""A Darwin Core Archive, zipped or unpacked. It is streamed, and joined through a scratch database on disk."""

import codecs
import csv
import io
import json
import sqlite3
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from xml.etree import ElementTree

from pipeline.settings.ingest import Description, IngestSettings
from pipeline.sources import licenses
from pipeline.sources.occurrences import read_occurrence
from pipeline.sources.record import Record
from taxonomy.checklists import Entry
from taxonomy.errors import UserError
from taxonomy.names import parse_name

DESCRIPTOR = "meta.xml"
MAX_DESCRIPTOR_BYTES = 10_000_000
MAX_LINE_CHARACTERS = 10_000_000
MEDIA_ROW_TYPES = ("Multimedia", "Image")
# All that is read of the more than 200 terms in GBIF's downloads.
TERMS = frozenset(
    """gbifID occurrenceID datasetKey basisOfRecord lifeStage sex recordedBy species scientificName genus
    specificEpithet associatedMedia countryCode decimalLatitude decimalLongitude eventDate occurrenceStatus references
    type format identifier accessURI license rights UsageTerms WebStatement rightsHolder Owner creator
    """.split()  # noqa: SIM905
)

Row = dict[str, str]
Place = Path | zipfile.Path


class Archive:
    """`entries` and `skipped` are complete once `records` has been read to its end."""

    def __init__(self, path: Path, description: Description, settings: IngestSettings) -> None:
        self._path, self._description, self._settings = path, description, settings
        self.entries: dict[str, Entry] = {}
        self.skipped = 0

    def records(self) -> Generator[Record, None, None]:
        try:
            with ExitStack() as stack:
                root = (
                    self._path
                    if self._path.is_dir()
                    else zipfile.Path(stack.enter_context(zipfile.ZipFile(self._path)))
                )
                yield from self._join(self._folder(root), stack.enter_context(closing(sqlite3.connect(""))))
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            csv.Error,
            ElementTree.ParseError,
            LookupError,
            ValueError,
        ) as error:
            raise UserError(f"{self._path} is damaged or incomplete ({error}). Download it again.") from error

    def _folder(self, root: Place) -> Place:
        for folder in (root, *(child for child in root.iterdir() if child.is_dir())):
            if (folder / DESCRIPTOR).exists():
                return folder
        raise UserError(
            f"{self._path} is no Darwin Core Archive: it has no {DESCRIPTOR}. If it holds photos, unpack it and give "
            "the folder. From GBIF, ask for the format 'Darwin Core Archive', since 'Simple' has no photos."
        )

    def _join(self, folder: Place, scratch: sqlite3.Connection) -> Iterator[Record]:
        with (folder / DESCRIPTOR).open("rb") as file:
            descriptor = ElementTree.fromstring(file.read(MAX_DESCRIPTOR_BYTES))
        core = descriptor.find("{*}core")
        if core is None:
            raise ValueError(f"{DESCRIPTOR} describes no core table")
        scratch.execute("CREATE TABLE media (id TEXT, terms TEXT)")
        for extension in descriptor.findall("{*}extension"):
            if extension.get("rowType", "").endswith(MEDIA_ROW_TYPES):
                rows = ((row["id"], json.dumps(row)) for row in _rows(folder, extension) if "id" in row)
                scratch.executemany("INSERT INTO media VALUES (?, ?)", rows)
        scratch.execute("CREATE INDEX media_by_id ON media (id)")
        for line, occurrence in enumerate(_rows(folder, core)):
            found = scratch.execute("SELECT terms FROM media WHERE id = ?", [occurrence.get("id")])
            media = [json.loads(terms) for (terms,) in found]
            linked = occurrence.get("associatedMedia", "").replace(";", "|").split("|")
            media = media or [{"identifier": url.strip()} for url in linked if "://" in url]
            if media and self._passes_filters(occurrence):
                yield from self._records_of({"id": f"row {line}", **occurrence}, media)

    def _records_of(self, occurrence: Row, media: list[Row]) -> Iterator[Record]:
        if not (name := _species(occurrence)):
            self.skipped += len(media)
            return
        description = self._description
        for record in read_occurrence(
            occurrence, media, name, self._settings, "gbif" if "gbifID" in occurrence else "archive"
        ):
            if name not in self.entries:
                self.entries[name] = Entry(name)
            yield record._replace(
                source=description.source_name or record.source,
                label_basis=description.label_basis or record.label_basis,
                setting=record.setting or description.setting,
                license=record.license or licenses.normalise(description.license),
                attribution=record.attribution or description.credit,
            )

    def _passes_filters(self, occurrence: Row) -> bool:
        filters, day = self._settings.filters, occurrence.get("eventDate", "")[:10]
        if occurrence.get("occurrenceStatus", "").lower() == "absent":
            return False
        if "country" in filters and occurrence.get("countryCode") not in filters["country"].split(","):
            return False
        if ("since" in filters or "until" in filters) and not (
            day and filters.get("since", "")[: len(day)] <= day <= filters.get("until", "9999")
        ):
            return False
        if box := self._settings.box:
            try:
                east, north = float(occurrence["decimalLongitude"]), float(occurrence["decimalLatitude"])
            except (KeyError, ValueError):
                return False
            return box[0] <= east <= box[2] and box[1] <= north <= box[3]
        return True


def _species(occurrence: Row) -> str | None:
    joined = f"{occurrence.get('genus', '')} {occurrence.get('specificEpithet', '')}"
    for text in occurrence.get("species"), occurrence.get("scientificName"), joined:
        if text and (name := parse_name(text)):
            return name.canonical
    return None


def _rows(folder: Place, table: ElementTree.Element) -> Iterator[Row]:
    """The terms that are filled, by their short names. The defaults are those of the Darwin Core text guide."""
    columns, defaults = {}, {}
    for field in table:
        term = "id" if field.tag.endswith("id") else field.get("term", "").rpartition("/")[2]
        if term in TERMS or term == "id":
            if "index" in field.attrib:
                columns[term] = int(field.attrib["index"])
            if field.get("default"):
                defaults[term] = field.attrib["default"]
    delimiter = codecs.decode(table.get("fieldsTerminatedBy", ","), "unicode_escape")
    quote = table.get("fieldsEnclosedBy", '"')
    if len(delimiter) != 1 or len(quote) > 1:
        raise ValueError("its separator or quote is not one character")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    for location in table.iterfind("{*}files/{*}location"):
        name = (location.text or "").strip()
        if Path(name).is_absolute() or ".." in Path(name).parts or not (folder / name).is_file():
            raise ValueError(f"it does not hold {name}")
        with (folder / name).open("rb") as file:
            text = io.TextIOWrapper(file, table.get("encoding", "utf-8"), errors="replace", newline="")
            lines = iter(lambda text=text: text.readline(MAX_LINE_CHARACTERS), "")  # type: ignore[misc]
            reader = csv.reader(
                lines, delimiter=delimiter, quotechar=quote or None, quoting=0 if quote else csv.QUOTE_NONE
            )
            for _ in range(int(table.get("ignoreHeaderLines", 0))):
                next(reader, None)
            for cells in reader:
                yield defaults | {term: cells[at] for term, at in columns.items() if at < len(cells) and cells[at]}
