"""A table of photo URLs and species: CSV, Parquet, a spreadsheet."""

import hashlib
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

from pipeline.settings.ingest import Description, IngestSettings
from pipeline.sources import inaturalist
from pipeline.sources.facts import HEADINGS, URL_HEADINGS, FactColumns, described
from pipeline.sources.record import Record, digest, suits_life_stage
from pipeline.sources.walking import PHOTO_SUFFIXES
from taxonomy.checklists import Entry, NameColumns
from taxonomy.errors import UserError
from taxonomy.tables import SAMPLE_ROWS, Table, read_table

ANY_LINK_HEADINGS = ("url", "urls", "link", "identifier")

Mark = tuple[int, str]  # a number of rows from the top, and their hash


def url_column(table: Table) -> int | None:
    """The column of photo addresses, if there is one: by its heading, or else by what it holds."""
    sample = table.sample
    linking = {column for cells in sample for column, cell in enumerate(cells) if "://" in cell}
    photos = [column for column in photo_columns(table) if column in linking]
    for heading in URL_HEADINGS:
        if (column := table.find(heading)) in linking:
            if heading not in ANY_LINK_HEADINGS or column in photos:
                return column
            if not photos and not _has_one_row_per_species(table, sample):
                return column
    return next(iter(photos), None)


def _has_one_row_per_species(table: Table, sample: list[list[str]]) -> bool:
    """As a checklist has, whose links lead to pages about the species."""
    names = NameColumns.find(table)
    return names is not None and len(set(map(names.entry, sample))) == len(sample) > 2


def photo_columns(table: Table) -> list[int]:
    """The columns whose cells mostly end as a photo's file name does."""
    sample = table.sample
    endings = tuple(f".{suffix}" for suffix in PHOTO_SUFFIXES)
    return [
        column
        for column in range(len(table.columns))
        if sum(cells[column].partition("?")[0].lower().endswith(endings) for cells in sample) > len(sample) / 2
    ]


class UrlTable:
    """`entries`, `skipped` and `mark` are complete once `records` has been read to its end."""

    def __init__(self, path: Path, description: Description, settings: IngestSettings) -> None:
        self._table = read_table(path, HEADINGS)
        self._description, self._settings = description, settings
        self._names = NameColumns.find(self._table)
        if not self._names and not description.species:
            raise UserError(
                f"{path} has photo URLs, but no column of species. Head one 'species', "
                "or pass --species NAME if they are all one."
            )
        self.entries: dict[str, Entry] = {}
        self.skipped = 0
        self.mark: Mark | None = None

    def records(self, after: Mark | None = None) -> Generator[Record, None, None]:
        """With `after`, only those of the rows added since. It sets no `mark` if the table has changed otherwise."""
        description, column = self._description, url_column(self._table)
        assert column is not None
        columns = FactColumns(self._table, description)
        fallback = Entry(description.species) if description.species else None
        # A table that states no licences is the user's own choice of photos.
        checked = "license" in columns.columns
        stage = self._settings.filters.get("life_stage", "any")
        count, so_far, known = 0, hashlib.sha256(repr(self._table.columns).encode()), after[0] if after else 0
        self.entries, self.skipped, self.mark = {}, 0, None
        for count, (line, cells) in enumerate(self._table.rows(), start=1):
            so_far.update(("\0".join(cells) + "\0").encode())
            if after and count == known and so_far.hexdigest() != after[1]:
                return
            url, entry = cells[column], (self._names and self._names.entry(cells)) or fallback
            if not url or not entry:
                self.skipped += 1
                continue
            if entry.name not in self.entries:
                self.entries[entry.name] = replace(entry, verbatim=description.own_labels)
            if count <= known:
                continue
            facts = columns.read(line, cells)
            record_id = f"url:{digest(url, entry.name, facts.get('specimen'))}"
            fields = {"record_id": record_id, "given_name": entry.name, "source_ref": url, "license_checked": checked}
            record = described(facts, description, "table", **fields)
            if suits_life_stage(record.life_stage, stage):
                yield _with_inaturalist_observation(record, facts.get("specimen", ""))
        if count >= max(known, SAMPLE_ROWS):  # with fewer, a further row can change which column is which
            self.mark = count, so_far.hexdigest()


def _with_inaturalist_observation(record: Record, number: str) -> Record:
    """Beside one of iNaturalist's photos, a bare observation number is iNaturalist's."""
    if number.isdecimal() and "inaturalist" in record.source_ref and not record.page_url:
        return record._replace(observation_id=inaturalist.observation_id(number))
    return record
