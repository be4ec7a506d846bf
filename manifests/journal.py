"""Which rows this connection has changed. It lives in temporary tables, so it is no part of the stored format."""

import json

from manifests.catalog import Catalog
from manifests.schemas import KEYS, Manifest

MOST_CHANGES = 50_000  # past this the journal stops, and manifests are written anew


def start_journal(catalog: Catalog) -> None:
    catalog.execute("CREATE TEMP TABLE journal (name, old_key, new_key)")
    catalog.execute("CREATE TEMP TABLE journal_start AS SELECT name, revision FROM revisions")
    for table, key in KEYS.items():
        for event, old, new in ("insert", "new", "new"), ("update", "old", "new"), ("delete", "old", "old"):
            catalog.execute(
                f"""CREATE TEMP TRIGGER journal_{table}_{event} AFTER {event} ON main.{table}
                    WHEN coalesce((SELECT max(rowid) FROM journal), 0) < {MOST_CHANGES}
                    BEGIN INSERT INTO journal VALUES ('{table}', {old}.{key}, {new}.{key}); END"""
            )


def changed_keys(catalog: Catalog, manifest: Manifest, earlier: str, later: str) -> set[str] | None:
    """The keys of all the manifest's rows that may differ between two stamps. None if the journal cannot tell.

    The catalog counts each table's changes, so one that the journal missed, such as another process's, shows.
    """
    (before, _), (after, _) = json.loads(earlier), json.loads(later)
    start = catalog.mapping("SELECT name, revision FROM journal_start")
    noted = catalog.mapping("SELECT name, count(*) FROM journal GROUP BY name")
    keys: set[str] = set()
    for table, reach in manifest.tables.items():
        if before[table] == after[table]:
            continue
        if not reach or before[table] < start[table] or after[table] != start[table] + noted.get(table, 0):
            return None
        changed = "SELECT old_key FROM journal WHERE name = ?1 UNION SELECT new_key FROM journal WHERE name = ?1"
        keys.update(key for (key,) in catalog.execute(f"WITH changed AS ({changed}) {reach}", [table]))
    return keys
