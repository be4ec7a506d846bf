"""The queue as a table to fill in, and the filled table as decisions."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from detector.boxes import PixelBox
from pipeline.console import counted, say
from pipeline.exporting.spreadsheets import writing_csv
from pipeline.reviewing.decisions import LIFE_STAGES, SEXES, UNDECIDED, Change, deciding
from pipeline.reviewing.queue import group_members
from pipeline.reviewing.reasons import reasons_in
from pipeline.reviewing.species import SpeciesNames, add_species
from pipeline.reviewing.words import ACTIONS, plain
from pipeline.workspace import Workspace
from taxonomy.errors import UserError
from taxonomy.tables import read_table

TO_FILL = ("decision", "correct_species", "sex", "life_stage")
COLUMNS = ("sample_id", "species", "reasons", "suggested_species", *TO_FILL, "status", "crop", "photo", "source", "box")
NEW = re.compile(r"\s*\(new\)$", re.IGNORECASE)
SEX_SIGNS = {"f": "female", "♀": "female", "m": "male", "♂": "male"}
MISTAKES_SHOWN = 10

Row = dict[str, str]


def export_table(workspace: Workspace, crops: Sequence[Any], path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise UserError(f"--export writes a CSV file, so {path} must end in .csv.")
    if path.exists() and not _is_spent(workspace, path):
        raise UserError(f"{path} exists, and may hold work that is not saved. Import it first, or choose another name.")
    with writing_csv(path, COLUMNS) as write:
        for crop in crops:
            filed = group_members(workspace.catalog, crop["duplicate_group"]) if crop["has_copies"] else []
            others = sorted({crop["suggested_species"], *(row["species"] for row in filed)} - {crop["species"], None})
            about = crop["sample_id"], crop["species"], " + ".join(reasons_in(crop["flags"])), " or ".join(others)
            files = workspace.root / crop["path"], workspace.root / crop["photo_path"], crop["source_ref"]
            box = f"x {crop['x0']}..{crop['x1']} y {crop['y0']}..{crop['y1']}"
            write([*about, *[""] * len(TO_FILL), crop["status"], *map(str, files), box])


def import_table(workspace: Workspace, path: Path, reviewer: str) -> None:
    """All of the file or, on a mistake, none of it."""
    changes = _read_changes(workspace, path, add_new_species=True)
    fresh = [change for change in changes if not _was_imported(workspace, change, path)]
    with deciding(workspace, reviewer) as step:
        for change in fresh:
            step.change(change, path.name)
    if len(fresh) < len(changes):
        say(f"Passed over {counted(len(changes) - len(fresh), 'row')} already imported from a file of this name.")
    if not changes:
        say(f"{path} has nothing written under {', '.join(TO_FILL)}.")


def _was_imported(workspace: Workspace, change: Change, path: Path) -> bool:
    """Importing a file again must not take back what was decided in the App in between."""
    last = workspace.catalog.execute(
        "SELECT * FROM decisions WHERE sample_id = ? AND sheet = ? ORDER BY decision_id DESC",
        [change.sample_id, path.name],
    ).fetchone()
    return bool(last) and all(getattr(change, key) in (None, last[key]) for key in UNDECIDED)


def _is_spent(workspace: Workspace, path: Path) -> bool:
    """Whether the file is an earlier export that holds nothing but what the log has."""
    try:
        as_exported = tuple(read_table(path, COLUMNS).columns) == COLUMNS
        return as_exported and all(_was_imported(workspace, change, path) for change in _read_changes(workspace, path))
    except UserError:
        return False


def _read_changes(workspace: Workspace, path: Path, add_new_species: bool = False) -> list[Change]:
    table = read_table(path, COLUMNS)
    columns = {name: index for name in COLUMNS if (index := table.find(name)) is not None}
    if "sample_id" not in columns or not set(TO_FILL) & set(columns):
        raise UserError(f"{path} needs the column sample_id and one of {', '.join(TO_FILL)}, as --export writes them.")
    names = SpeciesNames(workspace.catalog)
    changes: dict[str, Change] = {}
    mistakes = []
    for line, cells in table.rows():
        row = dict.fromkeys(COLUMNS, "") | {name: cells[index] for name, index in columns.items()}
        row["correct_species"], is_new = NEW.subn("", row["correct_species"])
        try:
            if is_new and add_new_species and row["correct_species"] not in names:
                add_species(workspace, row["correct_species"])
                names = SpeciesNames(workspace.catalog)
            change = _read_row(workspace, names, row)
            if change and changes.setdefault(change.sample_id, change) != change:
                raise UserError(f"An earlier line says something else of crop {change.sample_id}.")
        except UserError as error:
            mistakes.append(f"  line {line}: {error}")
    if mistakes:
        more = [f"  and {len(mistakes) - MISTAKES_SHOWN:,} more"] if len(mistakes) > MISTAKES_SHOWN else []
        raise UserError("\n".join([f"Nothing was imported. Correct {path}:", *mistakes[:MISTAKES_SHOWN], *more]))
    return list(changes.values())


def _read_row(workspace: Workspace, names: SpeciesNames, row: Row) -> Change | None:
    sample_id, shown, correct = row["sample_id"].lower(), row["species"].removeprefix("'"), row["correct_species"]
    labels = _labels_so_far(workspace, sample_id)
    if labels and shown and not correct and not (shown in names and names.species(shown) in labels):
        raise UserError(f"'{shown}' is not this crop's species. To change that, write it under correct_species.")
    if not any(row[column] for column in TO_FILL):
        return None
    if not labels:
        raise UserError(f"This dataset has no crop '{row['sample_id']}'.")
    action: Any = _one_of(row, "decision", sorted(set(ACTIONS.values())), ACTIONS)
    sex, life_stage = _one_of(row, "sex", SEXES, SEX_SIGNS), _one_of(row, "life_stage", LIFE_STAGES, {})
    change = Change(sample_id, action, sex=sex, life_stage=life_stage, seen=_box(row["box"]))
    if correct and action not in (None, "accept"):
        raise UserError(f"It has both '{row['decision']}' and a correct species. Remove one.")
    if name := correct or (action == "accept" and shown):
        return replace(change, action="accept", given_name=names.given_name(name, "If it is new, add (new) after it."))
    return change


def _labels_so_far(workspace: Workspace, sample_id: str) -> set[str | None]:
    """Each species that an export can have shown for the crop. Empty if there is no such crop."""
    rows = workspace.catalog.execute(
        """SELECT species FROM crop_state WHERE sample_id = :id
           UNION SELECT species FROM decisions JOIN names USING (given_name) WHERE sample_id = :id
           UNION SELECT species FROM crops JOIN pictures USING (photo_id) JOIN records USING (record_id)
                 JOIN names USING (given_name) WHERE sample_id = :id""",
        {"id": sample_id},
    )
    return {species for (species,) in rows}


def _one_of(row: Row, column: str, words: Sequence[str], synonyms: dict[str, str]) -> str | None:
    word = synonyms.get(plain(row[column]), plain(row[column]))
    if word and word not in words:
        raise UserError(f"'{row[column]}' is not a {column.replace('_', ' ')}. Write one of: {', '.join(words)}.")
    return word or None


def _box(text: str) -> PixelBox | None:
    if not (match := re.fullmatch(r"x (\d+)\.\.(\d+) y (\d+)\.\.(\d+)", text)):
        return None
    x0, x1, y0, y1 = map(int, match.groups())
    return x0, y0, x1, y1
