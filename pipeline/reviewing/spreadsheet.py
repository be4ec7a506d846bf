"""The queue as a table to fill in, and the filled table as decisions."""

import csv
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from manifests.atomic import replacing
from pipeline.reviewing.decisions import LIFE_STAGES, SEXES, Change, PixelBox, box_of, deciding
from pipeline.reviewing.species import SpeciesNames
from pipeline.reviewing.words import ACTIONS, plain
from pipeline.workspace import Workspace
from taxonomy.errors import UserError
from taxonomy.tables import read_table

TO_FILL = ("decision", "new_species", "sex", "life_stage")
COLUMNS = ("sample_id", "species", "reasons", "suggested_species", *TO_FILL, "status", "crop", "photo", "source", "box")
MISTAKES_SHOWN = 10


def export_table(workspace: Workspace, crops: Sequence[Any], path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise UserError(f"--export writes a CSV file, so {path} must end in .csv.")
    if path.exists() and not _is_spent(workspace, path):
        raise UserError(f"{path} exists, and may hold work that is not saved. Import it first, or choose another name.")
    # The byte order mark makes Excel read accents rightly.
    with replacing(path) as partial, partial.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for crop in crops:
            about = (
                crop["sample_id"],
                crop["species"],
                (crop["flags"] or "").replace(";", " + "),
                crop["suggested_species"],
            )
            files = workspace.root / crop["path"], workspace.root / crop["photo_path"], crop["source_ref"]
            box = "x {}..{} y {}..{}".format(*(box_of(crop)[index] for index in (0, 2, 1, 3)))
            writer.writerow(map(_as_text, [*about, *[""] * len(TO_FILL), crop["status"], *files, box]))


def import_table(workspace: Workspace, path: Path, reviewer: str) -> int:
    """All of the file, or on a mistake none of it. Returns the number of crops that it changed."""
    changes = _read_changes(workspace, path)
    with deciding(workspace, reviewer) as step:
        for change in changes:
            step.change(change)
    return step.changed


def _is_spent(workspace: Workspace, path: Path) -> bool:
    """Whether the file is an earlier export in which nothing has been written."""
    try:
        return not _read_changes(workspace, path)
    except UserError:
        return False


def _as_text(value: object) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = "" if value is None else str(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _read_changes(workspace: Workspace, path: Path) -> list[Change]:
    table = read_table(path, COLUMNS)
    columns = {name: index for name in COLUMNS if (index := table.find(name)) is not None}
    if "sample_id" not in columns or not set(TO_FILL) & set(columns):
        raise UserError(
            f"{path} needs the column sample_id and one of {', '.join(TO_FILL)}. `pipeline review --export` writes them."
        )
    names = SpeciesNames(workspace.catalog)
    changes: dict[str, Change] = {}
    mistakes = []
    for line, cells in table.rows():
        try:
            change = _read_row(workspace, names, {name: cells[index] for name, index in columns.items()})
            if change and changes.setdefault(change.sample_id, change) != change:
                raise UserError(f"An earlier line says something else of crop {change.sample_id}.")
        except UserError as error:
            mistakes.append(f"  line {line}: {error}")
    if mistakes:
        more = [f"  and {len(mistakes) - MISTAKES_SHOWN:,} more"] if len(mistakes) > MISTAKES_SHOWN else []
        raise UserError("\n".join([f"Nothing was imported. Correct {path}:", *mistakes[:MISTAKES_SHOWN], *more]))
    return list(changes.values())


def _read_row(workspace: Workspace, names: SpeciesNames, row: dict[str, str]) -> Change | None:
    sample_id, shown = row["sample_id"].lower(), row.get("species", "").removeprefix("'")
    known = workspace.catalog.execute(
        """SELECT species FROM crop_state WHERE sample_id = :id
           UNION SELECT species FROM names WHERE given_name IN (
               SELECT given_name FROM decisions WHERE sample_id = :id
               UNION SELECT given_name FROM crops JOIN records USING (photo_id) WHERE sample_id = :id)""",
        {"id": sample_id},
    ).fetchall()
    if (
        known
        and shown
        and not row.get("new_species")
        and not (shown in names and (names.species(shown),) in map(tuple, known))
    ):
        raise UserError(f"The species '{shown}' is not this crop's. To change a species, write it under new_species.")
    if not any(row.get(column) for column in TO_FILL):
        return None
    if not known:
        raise UserError(f"This dataset has no crop '{row['sample_id']}'.")
    action: Any = ACTIONS.get(_one_of(row, "decision", list(ACTIONS), sorted(set(ACTIONS.values()))) or "")
    change = Change(
        sample_id,
        action,
        sex=_one_of(row, "sex", SEXES),
        life_stage=_one_of(row, "life_stage", LIFE_STAGES),
        seen=_box(row),
    )
    if not row.get("new_species"):
        return change
    if action not in (None, "accept"):
        raise UserError(f"It has both '{row['decision']}' and a new species. Remove one.")
    return replace(change, action="accept", given_name=names.given_name(row["new_species"]))


def _one_of(row: dict[str, str], column: str, words: Sequence[str], to_show: Sequence[str] = ()) -> str | None:
    word = plain(row.get(column, ""))
    if word and word not in words:
        raise UserError(f"'{row[column]}' is not a {column}. Write one of: {', '.join(to_show or words)}.")
    return word or None


def _box(row: dict[str, str]) -> PixelBox | None:
    if not (match := re.fullmatch(r"x (\d+)\.\.(\d+) y (\d+)\.\.(\d+)", row.get("box", ""))):
        return None
    x0, x1, y0, y1 = map(int, match.groups())
    return x0, y0, x1, y1
