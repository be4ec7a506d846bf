"""A query's rows as an Arrow table. They travel as JSON: Python touches no cell, and Arrow does not import pandas."""

import json
from typing import Any

from manifests.catalog import Catalog, Parameters
from manifests.schemas import BOOLEAN_COLUMNS, FLOAT_COLUMNS, INTEGER_COLUMNS, LIST_SEPARATOR

ROWS_PER_BATCH = 20_000


def read_query(catalog: Catalog, query: str, parameters: Parameters = ()) -> Any:
    """Each column has the type that its name has in the manifests."""
    import pyarrow as pa
    import pyarrow.json as arrow_json

    names = [column[0] for column in catalog.execute(f"SELECT * FROM ({query}) LIMIT 0", parameters).description]
    fields = ", ".join(f"'{index}', {_as_json(name)}" for index, name in enumerate(names))  # shorter than the names
    rows = catalog.execute(f"SELECT CAST(json_object({fields}) AS BLOB) FROM ({query})", parameters)
    schema = pa.schema([(str(index), _arrow_type(name)) for index, name in enumerate(names)])
    options = arrow_json.ParseOptions(explicit_schema=schema)
    batches = []
    while lines := b"\n".join([row[0] for row in rows.fetchmany(ROWS_PER_BATCH)]):
        one_block = arrow_json.ReadOptions(block_size=len(lines) + 1)
        batches += arrow_json.read_json(pa.BufferReader(lines), one_block, options).to_batches()
    return pa.Table.from_batches(batches, schema).rename_columns(names)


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
