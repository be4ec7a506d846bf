"""Tells whether the catalog has only grown since a stage last ran, so that the stage can keep to the new rows."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any, NamedTuple

from manifests.catalog import Catalog

ROWS_AT_A_TIME = 20_000


class Growth(NamedTuple):
    marks: dict[str, Any]  # to remember once the work is done
    since: dict[str, int] | None  # each table's last old rowid; None if an old row has changed or gone


def growth(catalog: Catalog, watched: Mapping[str, str], marks: Mapping[str, Any] | None) -> Growth:
    """`watched` gives the columns that matter of each table, which must have rowids.

    Call it before the work: a row that another process adds meanwhile is then new the next time too.
    """
    fresh, since = {}, {}
    for table, columns in watched.items():
        stamp = catalog.stamp([table], columns)
        old_stamp, last, old_digest = (marks or {}).get(table, (None, 0, None))
        end, unchanged, digest = last, old_digest, old_digest
        if stamp != old_stamp:
            end, running = catalog.value(f"SELECT ifnull(max(rowid), 0) FROM {table}"), sha256()
            unchanged = _feed(running, catalog, table, columns, 0, min(last, end))
            digest = _feed(running, catalog, table, columns, last, end)
        fresh[table] = stamp, end, digest
        if unchanged == old_digest:
            since[table] = last
    return Growth(fresh, since if len(since) == len(watched) else None)


def _feed(running: Any, catalog: Catalog, table: str, columns: str, after: int, up_to: int) -> str:
    text = f"SELECT CAST(group_concat(json_array(rowid, {columns}), '') AS BLOB) FROM {table}"
    for start in range(after, up_to, ROWS_AT_A_TIME):
        span = start, min(start + ROWS_AT_A_TIME, up_to)
        running.update(catalog.value(f"{text} WHERE rowid > ? AND rowid <= ?", span) or b"")
    return str(running.hexdigest())
