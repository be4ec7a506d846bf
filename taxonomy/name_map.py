"""The user's corrections: a table of `name` and the `species` that it is to be, with any ranks."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from taxonomy.errors import UserError
from taxonomy.lineage import RANKS, Lineage
from taxonomy.tables import read_table

COLUMNS = ("name", "species", "order", "family", "subfamily", "note")
IGNORE = "ignore"
FORMULA_STARTS = ("=", "+", "-", "@")


class Rule(NamedTuple):
    line: int
    name: str
    species: str  # empty: the class stays
    lineage: Lineage


def rule_key(name: str) -> str:
    key = " ".join(normalize("NFKC", name).lstrip("'").replace("_", " ").casefold().split())
    return (key.lstrip("0") or "0") if key.isdigit() else key  # a spreadsheet saves the folder 007 as 7


def read_name_map(path: Path) -> dict[str, Rule]:
    """By `rule_key`. A row that says nothing is left out."""
    if not path.exists() or not path.read_bytes().strip():
        return {}
    table = read_table(path, (*COLUMNS, *RANKS))
    name, species = table.find("name", "given name"), table.find("species")
    if name is None or species is None:
        raise UserError(f"{path} needs the columns 'name' and 'species'. Make its first line: {','.join(COLUMNS)}")
    ranks = {rank: column for rank in RANKS if (column := table.find(rank)) is not None}
    rules: dict[str, Rule] = {}
    for line, cells in table.rows():
        lineage = Lineage.from_user({rank: cells[column] for rank, column in ranks.items()})
        rule = Rule(line, cells[name], " ".join(cells[species].split()), lineage)
        if not rule.species and not any(lineage):
            continue
        if not rule.name:
            raise UserError(f"{path}, line {line}, has no name. Fill in the name that it is to change.")
        earlier = rules.setdefault(rule_key(rule.name), rule)
        if (earlier.species, earlier.lineage) != (rule.species, rule.lineage):
            raise UserError(f"{path}: lines {earlier.line} and {line} both map '{rule.name}'. Keep one of them.")
    return rules


def template(notes: Mapping[str, str]) -> bytes:
    """A map that changes nothing, with a row to fill in for each of these names."""
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS)
    writer.writeheader()
    writer.writerows({"name": _as_text(name), "note": _as_text(note)} for name, note in notes.items())
    return text.getvalue().encode("utf-8-sig")  # the mark tells Excel the encoding


def _as_text(cell: str) -> str:
    """A spreadsheet must not run a folder's name as a formula."""
    cell = " ".join(cell.split())
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell
