"""Writes records to the catalog. A row that would not change is not written, since any write outdates later stages."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from manifests.catalog import Catalog
from pipeline.ingesting.storage import Photo
from pipeline.sources import licenses
from pipeline.sources.record import Record

T = TypeVar("T")

SAVE_EVERY_SECONDS = 1.0
LICENSE_REASON = "licence not allowed"
PLACEHOLDER_REASON = "a placeholder: several links redirect to this picture"
REPLACED_REASON = "replaced: its source now lists it differently"
# A dead link is tried again at each run, but another photo takes its place in the meantime.
COUNTS_TOWARDS_SPECIES = "status != 'rejected' AND coalesce(reason, '') NOT IN ('HTTP 403', 'HTTP 404', 'HTTP 410')"

_FACTS = Record._fields[1:]
_INSERT = f"""INSERT INTO records ({", ".join(Record._fields)}, found_by, status, reason)
              VALUES ({", ".join("?" * (len(Record._fields) + 3))})"""
_NEW_FACTS = ", ".join(f"excluded.{fact}" for fact in _FACTS)
_UPDATE_FACTS = f"""ON CONFLICT DO UPDATE SET ({", ".join(_FACTS)}) = ({_NEW_FACTS})
                    WHERE ({", ".join(_FACTS)}) IS NOT ({_NEW_FACTS})"""
_RESTORE = "status = iif(photo_id IS NULL, 'listed', 'stored'), reason = NULL"


def is_allowed(record: Record, allowed: frozenset[str]) -> bool:
    return not record.license_checked or licenses.family(record.license) in allowed


def add_records(catalog: Catalog, records: Iterable[Record], found_by: str, allowed: frozenset[str]) -> None:
    """Lists new records, and updates the facts of those that this same source listed before."""
    catalog.execute_many(
        f"{_INSERT} {_UPDATE_FACTS} AND found_by = excluded.found_by",
        (
            (*record, found_by, *(("listed", None) if is_allowed(record, allowed) else ("rejected", LICENSE_REASON)))
            for record in records
        ),
    )


def add_local_records(catalog: Catalog, records: Iterable[Record], found_by: str) -> None:
    """A file is known by its path, so whichever folder it was reached through may describe it."""
    catalog.execute_many(f"{_INSERT} {_UPDATE_FACTS}", ((*record, found_by, "listed", None) for record in records))


def set_outcomes(catalog: Catalog, outcomes: Iterable[tuple[str, Photo | None, str, str | None, bool]]) -> None:
    """Each is a record's id, its photo, status and reason, and whether its URL redirected."""
    outcomes = list(outcomes)
    with catalog.transaction():
        photos = [outcome[1] for outcome in outcomes if outcome[1]]
        catalog.execute_many("INSERT OR IGNORE INTO photos VALUES (?, ?, ?, ?, ?)", photos)
        catalog.execute_many(
            """UPDATE records SET (photo_id, status, reason, redirected) = (?2, ?3, ?4, ?5)
               WHERE record_id = ?1 AND (photo_id, status, reason, redirected) IS NOT (?2, ?3, ?4, ?5)""",
            [(record_id, photo and photo.photo_id, *rest) for record_id, photo, *rest in outcomes],
        )


def reject(catalog: Catalog, record_ids: Iterable[str], reason: str) -> None:
    catalog.execute_many(
        "UPDATE records SET status = 'rejected', reason = ?2 WHERE record_id = ?1 AND reason IS NOT ?2",
        [(record_id, reason) for record_id in record_ids],
    )


def restore(catalog: Catalog, record_ids: Iterable[str], *reasons: str) -> None:
    """Takes back a rejection that had one of these reasons."""
    catalog.execute_many(
        f"UPDATE records SET {_RESTORE} WHERE record_id = ? AND reason IN ({', '.join('?' * len(reasons))})",
        [(record_id, *reasons) for record_id in record_ids],
    )


def apply_licenses(catalog: Catalog, allowed: frozenset[str]) -> None:
    """Photos that are already there leave the dataset, or return to it, as the allowed licences change."""
    with catalog.transaction():
        groups = "SELECT DISTINCT license, license_checked, status = 'rejected' FROM records"
        stored = "license_checked AND status != 'rejected' OR reason = ? AND photo_id IS NOT NULL"
        for license, checked, rejected in catalog.execute(f"{groups} WHERE {stored}", [LICENSE_REASON]).fetchall():
            fits = not checked or licenses.family(license) in allowed
            group = "license IS :license AND license_checked = :checked"
            values = {"license": license, "checked": checked, "reason": LICENSE_REASON}
            if fits and rejected:
                where = f"{group} AND reason = :reason AND photo_id IS NOT NULL"
                catalog.execute(f"UPDATE records SET {_RESTORE} WHERE {where}", values)
            elif not fits and not rejected:
                where = f"{group} AND status != 'rejected'"
                catalog.execute(f"UPDATE records SET status = 'rejected', reason = :reason WHERE {where}", values)


def reject_placeholders(catalog: Catalog) -> None:
    """Links that differ only in their host or scheme are one photo's, however they redirect."""
    suspects = catalog.execute(
        """SELECT photo_id, group_concat(source_ref, char(10)) FROM records WHERE redirected AND photo_id IS NOT NULL
           GROUP BY photo_id HAVING count(DISTINCT source_ref) > 1"""
    ).fetchall()
    catalog.execute_many(
        """UPDATE records SET status = 'rejected', reason = ?2
           WHERE photo_id = ?1 AND status = 'stored' AND source_ref LIKE 'http%'""",
        [
            (photo_id, PLACEHOLDER_REASON)
            for photo_id, urls in suspects
            if len({url.split("/", 3)[-1] for url in urls.splitlines()}) > 1
        ],
    )


@contextmanager
def saving(save: Callable[[list[T]], None]) -> Iterator[Callable[[T], None]]:
    """Yields a function that gathers results, and saves them about once a second and at the end, even by Ctrl-C."""
    gathered: list[T] = []
    due = time.monotonic() + SAVE_EVERY_SECONDS

    def add(result: T) -> None:
        nonlocal gathered, due
        gathered.append(result)
        if time.monotonic() > due:
            save(gathered)
            gathered, due = [], time.monotonic() + SAVE_EVERY_SECONDS

    try:
        yield add
    finally:
        if gathered:
            save(gathered)
