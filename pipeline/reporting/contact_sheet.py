"""A few pictures of each species, within a fixed number of bytes. Needs a census."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from markupsafe import escape

from manifests.catalog import Catalog
from pipeline.exporting.privacy import public_text
from pipeline.pages.pictures import thumbnail
from pipeline.threads import ahead
from taxonomy.errors import UserError

BUDGET_BYTES = 13_000_000
PICTURES_WANTED, MOST_PER_SPECIES = 240, 8
MOST_SPECIES = 3000
LARGE_UP_TO, LARGE_SIDE, SMALL_SIDE = 800, 180, 104  # pictures, and pixels
CREDIT_LENGTH = 160


class Picture(NamedTuple):
    species: str
    source: str  # a data URI
    credit: str


@dataclass(frozen=True)
class ContactSheet:
    families: dict[str, list[Picture]]
    pictures: int
    species: int
    unreadable: int
    paths: list[str]  # of all that were opened


def contact_sheet(root: Path, catalog: Catalog, species: pd.DataFrame) -> ContactSheet:
    present = species[species.usable > 0]
    present = present.iloc[_evenly(len(present), MOST_SPECIES)]
    family_of = dict(zip(present.species, present.family.fillna("Unknown family"), strict=True))
    position = {name: index for index, name in enumerate(family_of)}
    each = min(MOST_PER_SPECIES, max(1, PICTURES_WANTED // max(1, len(present))))
    # Files are named by their hashes, so the first by path are a fair sample, and the same one each time.
    rows = catalog.execute(
        """SELECT species, path, attribution, license FROM (
               SELECT species, path, record_id, row_number() OVER (PARTITION BY species ORDER BY path) AS number
               FROM items WHERE usable
           ) JOIN records USING (record_id) WHERE number <= ? ORDER BY path""",
        [each],
    )
    chosen = sorted((tuple(row) for row in rows if row["species"] in position), key=lambda row: position[row[0]])
    side = LARGE_SIDE if len(chosen) <= LARGE_UP_TO else SMALL_SIDE

    def picture(row: tuple[str, str, str | None, str | None]) -> Picture | None:
        name, path, attribution, license = row
        credit = ", ".join(public_text(part)[:CREDIT_LENGTH] for part in (attribution, license) if part)
        try:
            return Picture(name, thumbnail(root / path, side), credit)
        except UserError:  # one lost file should not cost the page that says what the dataset holds
            return None

    pictures = list(filter(None, ahead(picture, chosen)))
    unreadable = len(chosen) - len(pictures)
    # A name and a credit each stand twice in the page.
    size = sum(len(source) + 2 * len(escape(name + credit).encode()) for name, source, credit in pictures)
    pictures = [pictures[index] for index in _evenly(len(pictures), len(pictures) * BUDGET_BYTES // max(1, size))]
    families: dict[str, list[Picture]] = {}
    for shown in pictures:
        families.setdefault(family_of[shown.species], []).append(shown)
    pictured = len({shown.species for shown in pictures})
    return ContactSheet(families, len(pictures), pictured, unreadable, [row[1] for row in chosen])


def _evenly(count: int, most: int) -> list[int]:
    return list(np.linspace(0, count - 1, min(count, most)).round().astype(int))
