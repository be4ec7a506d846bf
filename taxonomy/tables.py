"""The one reader of users' tables: finds the header, and hands out rows of text whatever the format."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from taxonomy.errors import UserError
from taxonomy.formats import HEADER_WITHIN, SUFFIXES, Rows, check_cells, heading_key, read_sheets

__all__ = ["SUFFIXES", "Table", "read_table"]

SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[str]  # the header as written; empty strings if the file has none
    _rows: Rows
    _header_line: int

    def find(self, *headings: str) -> int | None:
        """The column under the first of these headings that is there. Case, spaces and punctuation do not count."""
        keys = list(map(heading_key, self.columns))
        return next((keys.index(key) for key in map(heading_key, headings) if key in keys), None)

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first rows, to tell the columns by."""
        return [cells for _, cells in islice(self.rows(), SAMPLE_ROWS)]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The line number and the stripped cells, one per column, of each row that is not empty."""
        width, padded = len(self.columns), 0
        for line, row in self._rows():
            cells = list(map(str.strip, row))
            if line <= self._header_line or not any(cells) or cells == self.columns:  # the last: two files joined
                continue
            if len(cells) != width:
                if any(cells[width:]):
                    raise UserError(
                        f"{self.path}, line {line}, has more cells than the table has columns ({width}). "
                        "Put a value that holds the separator in double quotes, or give its column a heading."
                    )
                check_cells(self.path, padded := padded + max(width - len(cells), 0))
                cells = cells[:width] + [""] * (width - len(cells))
            yield line, cells


def read_table(path: Path, headings: Collection[str] = ()) -> Table:
    """Reads .txt, .csv, .tsv, .xlsx, .xls, .ods, .json, .jsonl or .parquet.

    The header is the row near the top with most of `headings`, on the first sheet that has one. If none has, the table
    has no header. With no `headings` given, it is the first row as wide as the table.
    """
    expected = set(map(heading_key, headings))
    tables = [_table(path, rows, expected) for rows in read_sheets(path, expected)]
    filled = [table for table in tables if table.columns]
    if not filled:
        raise UserError(f"{path} is empty.")
    return next((table for table in filled if any(table.columns)), filled[0])


def _table(path: Path, rows: Rows, expected: set[str]) -> Table:
    filled = ((line, [cell.strip() for cell in row]) for line, row in rows() if "".join(row).strip())
    top = list(islice(filled, HEADER_WITHIN))
    if not top:
        return Table(path, [], rows, 0)

    def likeness(cells: list[str]) -> tuple[int, int]:
        if cells[0].startswith("#") and not any(cells[1:]) and re.match(r"#+ ", cells[0]):  # a comment
            return 0, 0
        known = len(expected.intersection(map(heading_key, cells)))
        return known, sum(map(bool, cells)) if known or not expected else 0

    line, header = max(top, key=lambda row: likeness(row[1]))
    if any(likeness(header)):
        return Table(path, header, rows, line)
    widths = Counter(len(row) for _, row in rows())
    check_cells(path, max(widths) * widths.total())
    return Table(path, [""] * max(widths), rows, 0)
