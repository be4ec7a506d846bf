"""Emits a manifest from the catalog."""

import io
import json
from pathlib import Path
from typing import Any

from manifests.atomic import replacing
from manifests.catalog import Catalog
from manifests.schemas import BOOLEAN_COLUMNS, FLOAT_COLUMNS, INTEGER_COLUMNS, LIST_SEPARATOR, Manifest

ROWS_PER_BATCH = 50_000


def is_current(catalog: Catalog, manifest: Manifest, path: Path) -> bool:
    return path.exists() and catalog.recall(f"manifest.{manifest.name}") == catalog.stamp(manifest.tables)


def is_whole(path: Path) -> bool:
    """A Parquet file that was cut short, as by a power failure, lacks its last four bytes."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 4, 0))
        return file.read() == b"PAR1"


def emit(catalog: Catalog, manifest: Manifest, path: Path, *, anew: bool = False) -> None:
    """Replaces the file, unless it is already up to date."""
    if is_current(catalog, manifest, path) and is_whole(path) and not anew:
        return
    stamp = catalog.stamp(manifest.tables)
    import pyarrow as pa
    import pyarrow.json as arrow_json
    import pyarrow.parquet as pq

    # Rows travel from SQLite to Arrow as JSON: Python touches no cell, and Arrow does not import pandas.
    names = [column[0] for column in catalog.execute(f"SELECT * FROM ({manifest.query}) LIMIT 0").description]
    fields = ", ".join(f"'{name}', {_as_json(name)}" for name in names)
    rows = catalog.execute(f"SELECT CAST(json_object({fields}) AS BLOB) FROM ({manifest.query})")
    schema = pa.schema([(name, _arrow_type(name)) for name in names])
    options = arrow_json.ParseOptions(explicit_schema=schema)
    with replacing(path) as partial, pq.ParquetWriter(partial, schema) as writer:
        while lines := b"\n".join(row[0] for row in rows.fetchmany(ROWS_PER_BATCH)):
            one_block = arrow_json.ReadOptions(block_size=len(lines) + 1)
            writer.write_table(arrow_json.read_json(io.BytesIO(lines), one_block, options))
    catalog.remember(f"manifest.{manifest.name}", stamp)


def _as_json(name: str) -> str:
    if name in LIST_SEPARATOR:
        separator = json.dumps(LIST_SEPARATOR[name]).strip('"')
        return f"""json('[' || iif({name} IS NULL, '', replace(json_quote({name}), '{separator}', '","')) || ']')"""
    return f"json(iif({name}, 'true', 'false'))" if name in BOOLEAN_COLUMNS else f'"{name}"'


def _arrow_type(name: str) -> Any:
    import pyarrow as pa

    if name in LIST_SEPARATOR:
        return pa.list_(pa.string())
    if name in BOOLEAN_COLUMNS:
        return pa.bool_()
    return pa.int64() if name in INTEGER_COLUMNS else pa.float64() if name in FLOAT_COLUMNS else pa.string()
