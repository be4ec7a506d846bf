"""For a pass over a whole catalog."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

from manifests.catalog import Catalog

ROWS_PER_STATEMENT = 100
MAPPED_BYTES = 2_000_000_000


def replace_rows(catalog: Catalog, table: str, rows: Sequence[Sequence[object]]) -> None:
    """Many rows to a statement: one with a trigger costs more to begin and end than a row does to write."""
    for start in range(0, len(rows), ROWS_PER_STATEMENT):
        some = rows[start : start + ROWS_PER_STATEMENT]
        values = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
        catalog.execute(f"REPLACE INTO {table} VALUES {values}", [*chain.from_iterable(some)])


@contextmanager
def snapshot(catalog: Catalog) -> Iterator[None]:
    """One view of the catalog, whatever another process writes meanwhile. It blocks none, and keeps no change."""
    # Lookups all over a catalog that outgrows SQLite's cache take a third less time in a mapped file.
    catalog.execute(f"PRAGMA mmap_size = {MAPPED_BYTES}")
    catalog.execute("BEGIN")
    try:
        yield
    finally:
        catalog.execute("ROLLBACK")
        catalog.execute("PRAGMA mmap_size = 0")


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """Millions of rows hold no cycle, and searching them for one again and again takes as long as making them."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
