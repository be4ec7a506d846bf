"""A folder of the user's own photos."""

import os
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from manifests.bulk import no_garbage_collection
from pipeline.console import counted
from pipeline.settings.ingest import Description
from pipeline.sources import folder_names
from pipeline.sources.facts import Facts, described
from pipeline.sources.patterns import NamePattern
from pipeline.sources.record import SPLITS, Record
from pipeline.sources.sidecars import Row, Sidecars
from pipeline.sources.walking import Contents, File
from taxonomy.checklists import Entry
from taxonomy.errors import UserError

NO_SPECIES = "in no species' folder"
NO_FIT = "its name does not fit the pattern"


class LocalPhoto(NamedTuple):
    file: File
    record: Record  # its id is still the place that, with the file's bytes, makes the id
    problem: str | None


@dataclass
class Folder:
    root: Path
    photos: list[LocalPhoto] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@no_garbage_collection()
def describe_folder(root: Path, contents: Contents, description: Description) -> Folder:
    """Opens the sidecars, but no photo."""
    if not contents.photos:
        remedy = (
            "Export its camera RAW files as JPEG or TIFF." if contents.raw else "Check that it is the one you meant."
        )
        raise UserError(f"{root} holds no photos. {remedy}")
    sidecars = Sidecars(contents, description)
    pattern = NamePattern(description.pattern) if description.pattern else None
    latin_entry = cache(lambda below: None if description.own_labels else folder_names.latin_entry(root.parts, below))
    folder = Folder(root)

    def describe(parent: str, from_name: Facts | None, row: Row | None, path: str) -> tuple[Record, str | None]:
        below = tuple(parent.split("/")) if parent else ()
        facts = {**_split_of(below), **(from_name or {}), **(row.facts if row else {})}
        stated = facts.get("species") or facts.get("label") or description.species
        entry = (row and row.entry) or (Entry(stated) if stated else latin_entry(below))
        if not entry and (label := folder_names.label(below)):
            entry = Entry(label)
        if entry and entry.name not in folder.entries:
            folder.entries[entry.name] = entry
        fields = {"record_id": "", "given_name": entry.name if entry else "", "source_ref": path}
        record = described(facts, description, "local", **fields, license_checked=False)
        return record, NO_FIT if from_name is None else None if entry else NO_SPECIES

    by_folder_alone = cache(lambda parent: describe(parent, {}, None, ""))
    source, top = description.source_name or "", storable(root.name)
    for file in contents.photos:
        relative, path, row = storable(file.relative), storable(file.path), sidecars.rows.get(file.relative)
        parent = relative.rpartition("/")[0]
        if pattern or row:
            record, problem = describe(parent, pattern.read(relative) if pattern else {}, row, path)
        else:
            record, problem = by_folder_alone(parent)
        # A species' folder gives the same ids whether it is named itself or through its parent.
        place = f"{source}/{relative}" if parent else f"{source}/{top}/{relative}"
        record = Record._make((place, record.given_name, record.source, path, *record[4:]))  # _replace is slow
        folder.photos.append(LocalPhoto(file, record, problem))
    if description.own_labels:
        _take_own_labels(folder, sidecars.classes)
    _check(folder, description)
    folder.notes = _notes(folder, contents, sidecars, description)
    return folder


def storable(path: str) -> str:
    """A file's name need not be valid UTF-8, but the catalog's text must."""
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


def _split_of(below: tuple[str, ...]) -> Facts:
    return next(({"split": folder} for folder in below if folder.lower() in SPLITS), {})


def _take_own_labels(folder: Folder, classes: dict[str, str]) -> None:
    """Drops the folders that all labels share, and gives numbered classes their names."""
    paths = [name.split("/") for name in folder.entries]
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*(path[:-1] for path in paths), strict=False))))
    labels = {"/".join(path): "/".join(path[shared:]) for path in paths}
    if classes and labels and all(label.isdecimal() for label in labels.values()):
        numbers = {int(label) for label in labels.values()}
        first = 1 if 0 not in numbers and len(classes) in numbers else 0
        if not numbers <= set(range(first, first + len(classes))) or not numbers & {0, len(classes)}:
            raise UserError(
                f"The labels in {folder.root} run from {min(numbers)} to {max(numbers)}, and classes.txt has "
                f"{len(classes)} lines, so it is unclear which is which. Remove classes.txt to keep the numbers."
            )
        labels = {name: classes[str(int(label) - first)] for name, label in labels.items()}
    folder.entries = {labels[name]: Entry(labels[name], entry.lineage, True) for name, entry in folder.entries.items()}
    folder.photos = [
        photo._replace(record=photo.record._replace(given_name=labels.get(photo.record.given_name, "")))
        for photo in folder.photos
    ]


def _check(folder: Folder, description: Description) -> None:
    problems, example = Counter(photo.problem for photo in folder.photos), folder.photos[0].file.relative
    if problems[NO_FIT] == len(folder.photos):
        raise UserError(f"The pattern {description.pattern!r} fits no file in {folder.root}, such as {example}.")
    if not problems[None]:
        raise UserError(
            f"Nothing says which species the photos in {folder.root} show. Put them in a folder per species, such as "
            f"'{folder.root.name}/Vanessa cardui/'; or pass --species NAME if they are all one; or give the names in a "
            "metadata.csv (columns file and species) or with --pattern."
        )
    if description.own_splits and not any(photo.record.given_split for photo in folder.photos):
        raise UserError(
            f"{folder.root} has no splits of its own: no train, val and test folders or .txt lists, "
            "and no split column in a metadata.csv. Leave out --own-splits."
        )


def _notes(folder: Folder, contents: Contents, sidecars: Sidecars, description: Description) -> list[str]:
    notes = []
    if contents.raw:
        notes.append(f"{counted(contents.raw, 'camera RAW file')} left out: export as JPEG or TIFF.")
    if rows := sidecars.unmatched:
        notes.append(f"No photo for {counted(len(rows), 'row')}, such as '{rows[0].file}' ({rows[0].where}).")
    if sidecars.rows and (bare := [file for file in contents.photos if file.relative not in sidecars.rows]):
        notes.append(f"No metadata row for {counted(len(bare), 'photo')}, such as {storable(bare[0].relative)}.")
    notes += [
        f"{path} has no column of specimen numbers. If one holds them, head it 'specimen', so that a specimen's photos "
        "share a split."
        for path in sidecars.without_specimens[:1]
    ]
    specimens = [photo for photo in folder.photos if photo.record.setting == "specimen"]
    if unnumbered := sum(not photo.record.observation_id for photo in specimens):
        notes.append(
            f"{counted(unnumbered, 'specimen photo')} without a specimen number: two sides of one specimen may land "
            "in different splits. Give the numbers in a metadata.csv or with --pattern."
        )
    in_split_folders = any(_split_of(tuple(file.relative.split("/"))) for file in contents.photos[::50])
    if not description.own_splits and (sidecars.has_splits or in_split_folders):
        notes.append(f"{folder.root.name} has splits of its own, which --own-splits would keep.")
    return notes
