"""Turns each file format into numbered rows of text."""

import csv
import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, TypeAlias

from taxonomy.errors import UserError

Rows: TypeAlias = Callable[[], Iterator[tuple[int, list[str]]]]  # starts from the top at each call

WORKBOOKS = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
JSON = frozenset({".json", ".jsonl"})
SUFFIXES = frozenset({".txt", ".csv", ".tsv", ".parquet"}) | JSON | WORKBOOKS
HEADER_WITHIN = 50  # rows that are not empty
# Any format but Parquet is read whole. These keep the worst of them under 6 GB.
MAX_BYTES = 1 << 30  # of a text table
MAX_ROW_CHARACTERS = 1_000_000
MAX_JSON_BYTES = 200 << 20
MAX_JSON_VALUES = 10_000_000
MAX_WORKBOOK_BYTES = 100 << 20
MAX_UNPACKED_BYTES = 500 << 20
MAX_CELLS = 100_000_000  # empty ones too, which a small file can imply any number of; calamine has the same limit
NO_SEPARATOR = "\x1f"


def heading_key(heading: str) -> str:
    """'Scientific Name', 'scientific_name' and 'dwc:scientificName' are one heading."""
    return re.sub(r"^dwc:|[\W_]+", "", heading.strip().casefold())


def read_sheets(path: Path, headings: set[str]) -> list[Rows]:
    """One per sheet. Only a workbook has several."""
    if not path.is_file():
        raise UserError(f"{path} is a folder, not a table." if path.is_dir() else f"There is no file {path}.")
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return [lambda: _parquet_rows(path)]
    limit = MAX_WORKBOOK_BYTES if suffix in WORKBOOKS else MAX_JSON_BYTES if suffix in JSON else MAX_BYTES
    if path.stat().st_size > limit:
        raise UserError(f"{path} is over the limit of {limit >> 20:,} MB. Split it, or save it as Parquet.")
    if not path.stat().st_size:
        return []
    if suffix in WORKBOOKS:
        return list(map(_numbered, _workbook_sheets(path)))
    text = _text(path)
    if suffix in JSON:
        return [_numbered(_json_rows(path, text, headings))]
    separator = _separator(text[:200_000], headings)
    data = text.encode()  # a quarter of what a StringIO would hold
    return [lambda: _delimited_rows(path, data, separator)]


def check_cells(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise UserError(
            f"{path} spans more than {MAX_CELLS:,} cells, which is the limit. Delete any stray cells far from the "
            "table, and give all its rows the same columns."
        )


def _text(path: Path) -> str:
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise UserError(f"{path} is not text. Save it as CSV in UTF-8, or give it the extension of its format.")
    return text


def _separator(text: str, headings: set[str]) -> str:
    """The one that reveals most headings; failing that, the one that most lines have."""
    lines = list(islice(filter(str.strip, text.splitlines()), HEADER_WITHIN))
    candidates = (NO_SEPARATOR, "\t", ";", ",", "|")

    def cells(line: str, separator: str) -> list[str]:
        return next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True))

    def revealed(separator: str) -> tuple[int, int]:
        found = [(len(headings.intersection(map(heading_key, row))), len(row)) for row in split[separator]]
        return max((row for row in found if row[0]), default=(0, 0))

    split = {separator: [cells(line, separator) for line in lines] for separator in candidates}
    best = max(candidates, key=revealed)
    if any(revealed(best)):
        return best
    # The comma of 'Linnaeus, 1758' separates nothing.
    bare = [re.sub(r", ?\[?\d{4}\b", "", line) for line in lines]
    holding = Counter(separator for line in bare for separator in candidates if len(cells(line, separator)) > 1)
    return next((separator for separator in candidates if holding[separator] * 2 > len(lines)), NO_SEPARATOR)


def _delimited_rows(path: Path, data: bytes, separator: str) -> Iterator[tuple[int, list[str]]]:
    line, room = 1, MAX_ROW_CHARACTERS

    def lines() -> Iterator[str]:
        nonlocal room
        with io.TextIOWrapper(io.BytesIO(data), "utf-8") as text:
            while room >= 0 and (piece := text.readline(room + 1)):
                room -= len(piece)
                yield piece

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if room < 0:
                raise UserError(
                    f"{path}, line {line}, is over the limit of {MAX_ROW_CHARACTERS:,} characters in a row. "
                    "Give each name or photo a line of its own."
                )
            if reader.line_num > line and _swallows_rows(row, separator):
                raise csv.Error("a double quote is opened and never closed")
            yield line, row
            line, room = reader.line_num + 1, MAX_ROW_CHARACTERS
    except csv.Error as error:
        raise UserError(f"{path}, line {line}, cannot be read: {error}. Check its double quotes.") from error


def _swallows_rows(row: list[str], separator: str) -> bool:
    """Whether a cell of several lines is really the rows that follow a stray quote: its lines hold separators."""
    for cell in row:
        lines = [line for line in cell.splitlines() if line.strip()]
        if len(lines) > 1 and (separator == NO_SEPARATOR or all(separator in line for line in lines[len(lines) > 2 :])):
            return True
    return False


def _workbook_sheets(path: Path) -> Iterator[list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with suppress(zipfile.BadZipFile, ValueError, NotImplementedError), zipfile.ZipFile(path) as packed:  # .xls is not
        if sum(part.file_size for part in packed.infolist()) > MAX_UNPACKED_BYTES:
            raise UserError(f"{path} unpacks to over the limit of {MAX_UNPACKED_BYTES >> 20} MB. Save it as CSV.")
    try:
        with CalamineWorkbook.from_path(path) as book:
            shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            merges = path.suffix.lower() != ".ods"
            cells = 0
            for name in shown:
                rows = _sheet_cells(book.get_sheet_by_name(name, load_merged_cells=merges), merges)
                check_cells(path, cells := cells + sum(map(len, rows)))
                yield rows
    except CalamineError as error:
        if too_many := re.search(r"(\d+) cells requested", str(error)):
            check_cells(path, int(too_many[1]))
        raise UserError(f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx or CSV.") from error


def _sheet_cells(sheet: Any, merges: bool) -> list[list[Any]]:
    """A cell merged down over several rows, such as a genus or a specimen's number, holds for each of them."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, right) in sheet.merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1] if rows and column == right < len(rows[0]) else ():
            row[column] = rows[top][column]
    return rows


def _parquet_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            yield 1, file.schema_arrow.names
            batches = (zip(*(column.to_pylist() for column in batch), strict=True) for batch in file.iter_batches())
            yield from enumerate((list(map(_cell, row)) for batch in batches for row in batch), start=2)
    except (pa.ArrowException, OSError, ValueError) as error:  # the last two: a damaged page, and damaged text
        raise UserError(f"{path} cannot be read as Parquet ({error}).") from error


def _json_rows(path: Path, text: str, headings: set[str]) -> list[list[Any]]:
    if sum(map(text.count, ",[{\n" if path.suffix.lower() == ".jsonl" else ",[{")) > MAX_JSON_VALUES:
        raise UserError(f"{path} is over the limit of {MAX_JSON_VALUES:,} values. Save it as CSV or Parquet.")
    try:
        lines = path.suffix.lower() == ".jsonl"
        value = [json.loads(line) for line in text.split("\n") if line.strip()] if lines else json.loads(text)
        if re.search(r"\\u[dD][89a-fA-F]", text):  # JSON can spell half a character, which nothing can store
            json.dumps(value, ensure_ascii=False).encode()
        return _tabulate(path, value, headings)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from error


def _tabulate(path: Path, value: Any, headings: set[str]) -> list[list[Any]]:
    """A list of values or of records; an object of columns, of groups, or from class numbers to names."""
    if isinstance(value, dict):
        parts = {key: part for key, part in value.items() if isinstance(part, list | dict)}
        columns = [list(part.values()) if isinstance(part, dict) else part for part in parts.values()]
        if len(parts) == 1 and not (
            isinstance(value[next(iter(parts))], dict) and headings & {*map(heading_key, parts)}
        ):
            return _tabulate(
                path, next(iter(parts.values())), headings
            )  # {"species": [...]}, perhaps with a title beside it
        if headings.intersection(map(heading_key, parts)):
            check_cells(path, len(columns) * max(map(len, columns)))
            return [list(parts), *map(list, zip_longest(*columns))]
        if parts and all(isinstance(part, dict) for part in parts.values()):
            return _tabulate(path, [{"key": key, **part} for key, part in value.items() if key in parts], headings)
        if parts and not all(map(str.isdigit, parts)):
            return _tabulate(path, [item for column in columns for item in column], headings)
        return [[key, *item] if isinstance(item, list) else [key, item] for key, item in value.items()]
    items = value if isinstance(value, list) else [value]
    if items and all(isinstance(item, dict) for item in items):
        keys = list(dict.fromkeys(key for item in items for key in item))
        check_cells(path, len(keys) * len(items))
        return [keys, *([item.get(key) for key in keys] for item in items)]
    return [item if isinstance(item, list) else [item] for item in items]


def _numbered(rows: Iterable[list[Any]]) -> Rows:
    filled = [(line, row) for line, row in enumerate(rows, start=1) if row.count("") < len(row)]
    return lambda: ((line, list(map(_cell, row))) for line, row in filled)


def _cell(value: Any) -> str:
    """As a spreadsheet shows it: specimen 1041 is not '1041.0'."""
    if isinstance(value, str):
        return value
    if value is None or value != value:  # NaN
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
