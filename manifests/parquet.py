"""Emits a manifest from the catalog."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from manifests.atomic import replacing
from manifests.catalog import Catalog
from manifests.schemas import BOOLEAN_COLUMNS, FLOAT_COLUMNS, INTEGER_COLUMNS, LIST_SEPARATOR, Manifest

ROWS_PER_BATCH = 50_000


def emit(catalog: Catalog, manifest: Manifest, path: Path) -> None:
    """Replaces the file, unless it is already up to date."""
    key, stamp = f"manifest.{manifest.name}", catalog.stamp(manifest.tables)
    if path.exists() and catalog.recall(key) == stamp:
        return
    import pyarrow as pa
    import pyarrow.parquet as pq

    cursor = catalog.execute(manifest.query)
    names = [description[0] for description in cursor.description]
    schema = pa.schema([(name, _column(name, []).type) for name in names])
    with replacing(path) as partial, pq.ParquetWriter(partial, schema) as writer:
        while rows := cursor.fetchmany(ROWS_PER_BATCH):
            writer.write_batch(pa.record_batch(list(map(_column, names, zip(*rows, strict=True))), schema=schema))
    catalog.remember(key, stamp)


def _column(name: str, values: Sequence[Any]) -> Any:
    import pyarrow as pa

    if name in LIST_SEPARATOR:
        return pa.array([text.split(LIST_SEPARATOR[name]) if text else [] for text in values], pa.list_(pa.string()))
    if name in BOOLEAN_COLUMNS:
        return pa.array(list(map(bool, values)), pa.bool_())
    if name in INTEGER_COLUMNS:
        return pa.array(values, pa.int64())
    return pa.array(values, pa.float64() if name in FLOAT_COLUMNS else pa.string())
