"""The photos whose verdicts may have changed since they were last written."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from manifests.catalog import Catalog
from manifests.growth import growth
from pipeline.settings.dedup import DedupSettings

MEMORY = "dedup.verdicts"
# All that a verdict depends on, apart from the facts of a stored file, which never change.
WATCHED = {
    "records": "record_id, photo_id, given_name, status, license, label_basis, source, source_ref",
    "names": "given_name, species",
    "fingerprints": "photo_id, look",
    "links": "photo_a, photo_b, kind, loss, transform",
    "decisions": "photo_id",
    "duplicate_decisions": "photo_id, separate",
}
IN_NEW_ROWS = """
SELECT photo_id FROM records WHERE rowid > :records AND photo_id IS NOT NULL
UNION SELECT photo_id FROM records
      WHERE given_name IN (SELECT given_name FROM names WHERE rowid > :names) AND photo_id IS NOT NULL
UNION SELECT photo_id FROM fingerprints WHERE rowid > :fingerprints
UNION SELECT photo_a FROM links WHERE rowid > :links
UNION SELECT photo_id FROM decisions WHERE rowid > :decisions
UNION SELECT photo_id FROM duplicate_decisions WHERE rowid > :duplicate_decisions"""


@dataclass(frozen=True)
class Touched:
    some: bool  # or else all

    def __call__(self, column: str) -> str:
        """The SQL condition that this column names a touched photo."""
        return f"{column} IN temp.touched" if self.some else "1"


@contextmanager
def touched_photos(catalog: Catalog, settings: DedupSettings, *, trusted: bool) -> Iterator[Touched]:
    """Those in new rows, with their copies, if rows have only been added. Write the verdicts within.

    Verdicts that are not `trusted` are written for all photos, and so are the next.
    """

    def basis() -> str:
        return catalog.stamp(["verdicts", "pictures"], settings.model_dump())

    last = catalog.recall(MEMORY, {})
    marks, since = growth(catalog, WATCHED, last["marks"] if trusted and last.get("basis") == basis() else None)
    if since is not None:
        photos = _with_copies(catalog, {photo for (photo,) in catalog.execute(IN_NEW_ROWS, since)})
        catalog.execute("DROP TABLE IF EXISTS temp.touched")
        catalog.execute("CREATE TEMP TABLE touched (photo_id TEXT PRIMARY KEY) WITHOUT ROWID")
        catalog.execute_many("INSERT INTO touched VALUES (?)", zip(sorted(photos)))
    yield Touched(since is not None)
    catalog.remember(MEMORY, {"basis": basis(), "marks": marks} if trusted else {})


def _with_copies(catalog: Catalog, photos: set[str]) -> set[str]:
    copies = defaultdict(list)
    for a, b in catalog.execute("SELECT photo_a, photo_b FROM links WHERE kind = 'copy'"):
        copies[a].append(b)
        copies[b].append(a)
    reached = photos
    while reached := {copy for photo in reached for copy in copies.get(photo, ())} - photos:
        photos = photos | reached
    return photos
