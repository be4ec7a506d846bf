"""Lists the photos of a URL table or an archive in the catalog. Neither needs to fit in memory."""

import json
import sqlite3
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import cached_property
from itertools import islice

from manifests.catalog import Catalog
from pipeline.console import counted, progress
from pipeline.ingesting import rows
from pipeline.ingesting.choosing import spread
from pipeline.ingesting.inputs import Input
from pipeline.settings.ingest import Description, IngestSettings
from pipeline.sources.archive import Archive
from pipeline.sources.licenses import allowed_families
from pipeline.sources.record import Record, digest
from pipeline.sources.url_table import UrlTable
from pipeline.sources.walking import stamp_of
from taxonomy.checklists import Entry
from taxonomy.errors import UserError

BATCH = 20_000
CANDIDATES_PER_PHOTO = 20


class Listing:
    """Reads the whole file into a scratch database first, so that a fault on its last line changes nothing."""

    def __init__(self, source: Input, description: Description, settings: IngestSettings) -> None:
        self._source, self._description, self._settings = source, description, settings
        # A table is already the user's own choice, so only a number that they set cuts it down.
        self._cap = (
            settings.per_species if source.kind == "archive" or "per_species" in settings.model_fields_set else None
        )
        files = sorted(source.path.iterdir()) if source.path.is_dir() else [source.path]
        told = [description.model_dump_json(), settings.model_dump_json(exclude={"sources"})]
        self._stamp = digest(*(stamp_of(file.stat()) for file in files), *told, str(self._cap))
        self._told, self._only_added = digest(*told), False
        self._scratch = sqlite3.connect("")

    @cached_property
    def _reader(self) -> UrlTable | Archive:
        reader = UrlTable if self._source.kind == "table" else Archive
        return reader(self._source.path, self._description, self._settings)

    def close(self) -> None:
        self._scratch.close()

    def is_current(self, catalog: Catalog) -> bool:
        return bool(catalog.value("SELECT stamp = ? FROM inputs WHERE location = ?", [self._stamp, self._source.key]))

    def read(self, catalog: Catalog, *, refresh: bool) -> list[Entry]:
        self._scratch.execute(
            f"CREATE TABLE listed ({', '.join(Record._fields)}, allowed, lot, UNIQUE (record_id) ON CONFLICT IGNORE)"
        )
        self._only_added = not refresh and self._read_added_rows(catalog)
        if not self._only_added:
            self._fill(self._reader.records())
        if not self._reader.entries:
            filtered = " that pass the filters" if self._settings.filters else ""
            raise UserError(f"{self._source.path} lists no photos of a named species{filtered}.")
        return list(self._reader.entries.values())

    def _read_added_rows(self, catalog: Catalog) -> bool:
        """Whether the table has only gained rows at its end, and with new URLs, so that they change no record."""
        told, mark = catalog.recall(f"table.{self._source.key}", [None, None])
        if told != self._told or not mark or self._cap or not isinstance(self._reader, UrlTable):
            return False
        self._fill(self._reader.records(after=mark))
        known = "SELECT 1 FROM records WHERE source_ref = ?"
        urls = self._scratch.execute("SELECT source_ref FROM listed").fetchall()
        return bool(self._reader.mark) and not any(catalog.value(known, url) for url in urls)

    def _fill(self, records: Generator[Record, None, None]) -> None:
        allowed = allowed_families(self._settings.allow_licenses)
        self._scratch.execute("DELETE FROM listed")
        insert = f"INSERT INTO listed VALUES ({', '.join('?' * (len(Record._fields) + 2))})"
        with progress(f"Reading {self._source.path.name}", None) as advance, closing(records):
            while batch := list(islice(records, BATCH)):
                lots = [digest(one.observation_id or one.record_id) if self._cap else None for one in batch]
                self._scratch.executemany(
                    insert, [(*one, rows.is_allowed(one, allowed), lot) for one, lot in zip(batch, lots, strict=True)]
                )
                advance(len(batch))

    def add_to(self, catalog: Catalog) -> list[str]:
        """Call it once the names are resolved. Returns notes for the user."""
        allowed, location = allowed_families(self._settings.allow_licenses), self._source.key
        left_out = 0

        def add(records: list[Record]) -> None:
            with catalog.transaction():
                rows.add_records(catalog, records, location, allowed)
                again = [one for one in records if one.record_id in restorable and rows.is_allowed(one, allowed)]
                rows.restore(catalog, [one.record_id for one in again], rows.LICENSE_REASON, rows.REPLACED_REASON)

        listed = "SELECT record_id, source_ref FROM records WHERE found_by = ?"
        earlier = {} if self._only_added else catalog.mapping(listed, [location])
        restorable = catalog.mapping(f"{listed} AND status = 'rejected'", [location]) if earlier else {}
        catalog.remember(f"table.{location}", [None, None])  # after a kill, the catalog fits neither version
        records = self._select("NOT allowed" if self._cap else "1")
        while batch := list(islice(records, BATCH)):
            add(batch)
        if self._cap:
            left_out = self._add_choice(catalog, self._cap, add)
        with catalog.transaction():
            if earlier:
                rows.reject(catalog, self._replaced(earlier), rows.REPLACED_REASON)
            catalog.execute(
                "UPDATE inputs SET stamp = ?1 WHERE location = ?2 AND stamp IS NOT ?1", [self._stamp, location]
            )
            if isinstance(self._reader, UrlTable) and not self._cap:
                catalog.remember(f"table.{location}", [self._told, self._reader.mark])
        name, notes = self._source.path.name, []
        if self._reader.skipped:
            notes.append(f"{name}: {counted(self._reader.skipped, 'row')} left out for lack of a species or a URL.")
        if left_out:
            notes.append(f"{name} lists {counted(left_out, 'more photo')} than the {self._cap:,} of --per-species.")
        return notes

    def _add_choice(self, catalog: Catalog, cap: int, add: Callable[[list[Record]], None]) -> int:
        """Returns how many were passed over."""
        self._scratch.execute("CREATE INDEX by_name ON listed (given_name, lot)")
        classes: dict[str, list[str]] = {}
        for name in self._reader.entries:
            species = catalog.value("SELECT species FROM names WHERE given_name = ?", [name])
            classes.setdefault(species or name, []).append(name)
        left_out = self._scratch.execute("SELECT count(*) FROM listed WHERE allowed").fetchone()[0]
        named = "given_name IN (SELECT value FROM json_each(?))"
        for names in map(json.dumps, classes.values()):
            found = catalog.execute(
                f"""SELECT record_id, observation_id, observer, found_by = ? AND {rows.COUNTS_TOWARDS_SPECIES}
                    FROM records WHERE {named} AND coalesce(reason, '') NOT IN (?, ?)""",
                [self._source.key, names, rows.LICENSE_REASON, rows.REPLACED_REASON],
            ).fetchall()
            known, taken = {row[0] for row in found}, [(row[1], row[2]) for row in found if row[3]]
            limit = len(known) + cap * CANDIDATES_PER_PHOTO
            candidates = list(self._select(f"allowed AND {named} ORDER BY lot, rowid LIMIT {limit}", names))
            chosen = [record for record in candidates if record.record_id in known]
            chosen += spread((one for one in candidates if one.record_id not in known), max(0, cap - len(taken)), taken)
            add(chosen)
            left_out -= len(chosen)
        return int(left_out)

    def _replaced(self, earlier: dict[str, str]) -> list[str]:
        """Records whose URL the file now lists under another species or specimen."""
        ids = {key for (key,) in self._scratch.execute("SELECT record_id FROM listed")}
        urls = {url for (url,) in self._scratch.execute("SELECT source_ref FROM listed")}
        return [key for key, url in earlier.items() if url in urls and key not in ids]

    def _select(self, condition: str, *parameters: str) -> Iterator[Record]:
        query = f"SELECT {', '.join(Record._fields)} FROM listed WHERE {condition}"
        return map(Record._make, self._scratch.execute(query, parameters))
