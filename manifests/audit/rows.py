"""Checks that the catalog is whole, that each stage's counts add up, and that the manifests say the same."""

from collections.abc import Iterator
from pathlib import Path

from manifests.arrow import read_query
from manifests.audit.findings import Finding, found
from manifests.catalog import Catalog
from manifests.schemas import LATER_COLUMNS, Manifest

RESTORE = "Restore catalog.sqlite from a backup."
# For each stage: what would be wrong once it is up to date, and the query that lists it.
# An EXCEPT with ORDER BY merges two sorted lists, and a + sorts a table that was read in its own order. On a large
# catalog both beat a lookup for each row.
MUST_ADD_UP = {
    "ingest": {
        "Records are stored but have no photo": """SELECT record_id FROM records
            WHERE status = 'stored' AND photo_id IS NULL""",
        "Records were dropped with no reason": """SELECT record_id FROM record_state
            WHERE status != 'kept' AND reason IS NULL""",
    },
    "dedup": {
        "Records have no verdict": """SELECT record_id FROM records JOIN names USING (given_name)
            WHERE status = 'stored' AND species IS NOT NULL
              AND record_id IN (SELECT record_id FROM records EXCEPT SELECT record_id FROM verdicts ORDER BY 1)""",
        "Groups of copies have no kept photo": """SELECT +duplicate_group FROM verdicts WHERE status != 'rejected'
            EXCEPT SELECT duplicate_group FROM pictures ORDER BY 1""",
    },
    "crop": {"Kept photos have no crop": "SELECT photo_id FROM pictures EXCEPT SELECT photo_id FROM crops ORDER BY 1"},
    "split": {
        "Accepted crops are neither in the dataset nor left out with a reason": """SELECT sample_id FROM crop_state
            WHERE status = 'accepted' AND sample_id IN (
                SELECT sample_id FROM crops EXCEPT SELECT sample_id FROM samples EXCEPT SELECT sample_id FROM left_out
                ORDER BY 1
            )""",
        "Samples are not accepted crops of their species": """SELECT sample_id, species FROM samples
            EXCEPT SELECT +sample_id, species FROM crop_state WHERE status = 'accepted' ORDER BY 1, 2""",
        "Samples are also listed as left out": "SELECT sample_id FROM left_out JOIN samples USING (sample_id)",
    },
}
EMPTY_OR_OUTSIDE = """SELECT sample_id FROM crops JOIN photos USING (photo_id)
    WHERE NOT (0 <= x0 AND x0 < x1 AND x1 <= width AND 0 <= y0 AND y0 < y1 AND y1 <= height)"""


def check_pages(catalog: Catalog) -> Iterator[Finding]:
    # SQLite 3.40 reports NULLs that are not there in some WITHOUT ROWID tables.
    harmless = ("ok", "NULL value in ")
    damage = (message for (message,) in catalog.execute("PRAGMA quick_check") if not message.startswith(harmless))
    yield from found("catalog", "The catalog is damaged", RESTORE, damage)


def check_rows(catalog: Catalog) -> Iterator[Finding]:
    dangling = {f"{table} to {parent}" for table, _, parent, _ in catalog.execute("PRAGMA foreign_key_check")}
    yield from found("catalog", "Tables refer to rows that are gone", RESTORE, dangling)
    boxes = (row[0] for row in catalog.execute(EMPTY_OR_OUTSIDE))
    yield from found("catalog", "Boxes are empty or outside their photo", "Adjust them in `pipeline review`.", boxes)


def check_counts(catalog: Catalog, stage: str) -> Iterator[Finding]:
    for problem, query in MUST_ADD_UP[stage].items():
        yield from found("counts", problem, f"Run `pipeline {stage}`.", (row[0] for row in catalog.execute(query)))


def check_manifest(catalog: Catalog, manifest: Manifest, path: Path) -> Iterator[Finding]:
    """Compares an up-to-date manifest with the catalog, a column at a time."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    expected = read_query(catalog, manifest.rows)
    order = pc.sort_indices(expected[manifest.key])
    try:
        with pq.ParquetFile(path) as file:
            written = file.schema_arrow.names
            same = all(
                file.read([name])[0].equals(expected[name].take(order)) if name in written else name in LATER_COLUMNS
                for name in expected.schema.names
            )
        problem = None if same else "A manifest differs from the catalog"
    except (OSError, pa.ArrowException):
        problem = "A manifest cannot be read"
    if problem:
        remedy = "`pipeline verify --repair` writes it again."
        yield Finding("manifests", problem, remedy, [f"manifests/{path.name}"])
