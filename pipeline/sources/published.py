"""A published dataset.parquet: each photo's link and hash, with the boxes, species and split that it had."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from detector.boxes import PixelBox
from pipeline.exporting.privacy import public_link
from pipeline.exporting.spreadsheets import as_written
from pipeline.sources import licenses
from pipeline.sources.facts import HEADINGS
from pipeline.sources.record import SPLITS, Record, digest
from taxonomy.errors import UserError
from taxonomy.lineage import RANKS, Lineage
from taxonomy.tables import Table, read_table

PREFIX = "published:"  # of its records' ids, which go on with the photo's hash
CORNERS = ("x0", "y0", "x1", "y1")
REQUIRED = ("sample_id", "photo_id", *CORNERS, "species", "split", "source_ref")
FACTS = ("page_url", "dataset_key", "label_basis", "setting", "observation_id", "observer", "attribution")
OPTIONAL = (*FACTS, *RANKS, "label", "margin", "group_id", "source", "license", "sex", "life_stage")


class Sample(NamedTuple):
    sample_id: str
    photo_id: str
    group_id: str
    x0: int
    y0: int
    x1: int
    y1: int
    record: Record  # as this row has it; the rows of one photo can differ in species, sex and life stage

    @property
    def box(self) -> PixelBox:
        return self.x0, self.y0, self.x1, self.y1


class Taxon(NamedTuple):
    label: int | None
    lineage: Lineage


def is_published(table: Table) -> bool:
    """If it has these, taking it for a plain table of links would quietly lose its boxes and splits."""
    return all(table.find(heading) is not None for heading in ("sample_id", "photo_id", "source_ref"))


class PublishedDataset:
    """`taxa` and `margin` are complete once `samples` has been read to its end."""

    def __init__(self, path: Path, license_checked: bool) -> None:
        self._table, self._license_checked = read_table(path, (*HEADINGS, *REQUIRED)), license_checked
        self._columns = {name: index for name in REQUIRED + OPTIONAL if (index := self._table.find(name)) is not None}
        if missing := [name for name in REQUIRED if name not in self._columns]:
            raise UserError(
                f"{path} looks like a published dataset, but has no column {', '.join(missing)}. Get the whole table, "
                "or remove its column sample_id to take it as a plain table of links."
            )
        self.taxa: dict[str, Taxon] = {}
        self.margin: float | None = None

    def samples(self) -> Iterator[Sample]:
        blank = dict.fromkeys(OPTIONAL, "")
        for line, cells in self._table.rows():
            try:
                yield self._sample(blank | {name: as_written(cells[index]) for name, index in self._columns.items()})
            except ValueError as error:
                raise UserError(
                    f"{self._table.path}, line {line}: {error}. Get the table as it was published."
                ) from None

    def _sample(self, row: dict[str, str]) -> Sample:
        sample_id, photo_id, species = (
            row["sample_id"].lower(),
            row["photo_id"].lower(),
            " ".join(row["species"].split()),
        )
        if not re.fullmatch("[0-9a-f]{64}", photo_id):
            raise ValueError(f"the photo_id '{photo_id}' is no SHA-256")
        if not re.fullmatch("-[0-9]{1,6}", sample_id[20:]) or sample_id[:20] != photo_id[:20]:
            raise ValueError(f"the sample_id '{sample_id}' is not the start of its photo_id, a dash and a number")
        x0, y0, x1, y1 = (_whole_number(row, corner) for corner in CORNERS)
        if x0 >= x1 or y0 >= y1:
            raise ValueError("the box is empty")
        if not (split := SPLITS.get(row["split"].lower())):
            raise ValueError(f"the split '{row['split']}' is not train, val or test")
        if not species:
            raise ValueError("there is no species")
        if species not in self.taxa:
            lineage = Lineage(*(row[rank] or None for rank in RANKS))
            self.taxa[species] = Taxon(_whole_number(row, "label") if row["label"] else None, lineage)
        if self.margin is None and row["margin"]:
            self.margin = _fraction(row["margin"])
        record = Record(
            f"{PREFIX}{photo_id}:{digest(species, split)[:8]}",
            species,
            row["source"] or "table",
            public_link(row["source_ref"]) or "",  # a table never leads to a file of this machine
            license=licenses.normalise(row["license"]),
            given_split=split,
            license_checked=self._license_checked,
            **{fact: row[fact] or None for fact in (*FACTS, "sex", "life_stage")},
        )
        return Sample(sample_id, photo_id, row["group_id"] or photo_id, x0, y0, x1, y1, record)


def _whole_number(row: dict[str, str], column: str) -> int:
    if not (match := re.fullmatch(r"([0-9]{1,9})(\.0)?", row[column])):
        raise ValueError(f"{column} is '{row[column]}', and not a whole number")
    return int(match[1])


def _fraction(margin: str) -> float:
    with suppress(ValueError):
        if 0 <= (number := float(margin.replace(",", "."))) <= 1:
            return number
    raise ValueError(f"the margin '{margin}' is not a number from 0 to 1")
