"""CSV files in which no text can become a formula."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from manifests.atomic import replacing

FORMULA_STARTS = ("=", "+", "-", "@")
MAY_BE_FORMULA = r"^[^\pL\pN]*[-=+@]"  # in the syntax of Arrow

WriteRow = Callable[[Iterable[object]], object]


def as_text(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula. Numbers stay numbers."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS) else value


def as_written(cell: str) -> str:
    """Undoes `as_text`."""
    return cell[1:] if cell.startswith("'") and cell[1:].lstrip().startswith(FORMULA_STARTS) else cell


def row_writer(file: TextIO) -> WriteRow:
    """None is an empty cell. Text is quoted, or a spreadsheet that splits at semicolons could start a cell in it."""
    write = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerow
    return lambda row: write(map(as_text, row))


def write_columns(file: TextIO, columns: Iterable[Iterable[object]]) -> None:
    """For cells that have been through `as_text`."""
    csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(zip(*columns, strict=True))


@contextmanager
def csv_file(path: Path, header: Iterable[str]) -> Iterator[TextIO]:
    """The file appears when the block ends."""
    with replacing(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        file.write("\N{BYTE ORDER MARK}")  # which makes Excel read accents rightly
        csv.writer(file).writerow(map(as_text, header))
        yield file


@contextmanager
def writing_csv(path: Path, header: Iterable[str]) -> Iterator[WriteRow]:
    """Yields a function that adds a row."""
    with csv_file(path, header) as file:
        yield row_writer(file)


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    with writing_csv(path, header) as write:
        for row in rows:
            write(row)
