"""For a pass over a whole catalog."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from manifests.catalog import Catalog


@contextmanager
def snapshot(catalog: Catalog) -> Iterator[None]:
    """One view of the catalog, whatever another process writes meanwhile. It blocks none, and keeps no change."""
    catalog.execute("BEGIN")
    try:
        yield
    finally:
        catalog.execute("ROLLBACK")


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
