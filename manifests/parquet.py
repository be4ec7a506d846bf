"""Emits a manifest from the catalog. Where the changed rows are known, the others are taken from the last file."""

import json
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from manifests.arrow import read_query
from manifests.atomic import replacing
from manifests.catalog import Catalog
from manifests.journal import MOST_CHANGES, changed_keys
from manifests.schemas import Manifest

ROWS_PER_GROUP = 50_000
WORTH_READING_BYTES = 2_000_000  # the catalog gives a smaller manifest's rows sooner than Arrow is imported


class Lag(NamedTuple):
    """The file with this checksum is right at this stamp, but for the rows with these keys."""

    checksum: int
    stamp: str
    keys: list[str]


def is_current(catalog: Catalog, manifest: Manifest, path: Path) -> bool:
    return path.exists() and catalog.recall(f"manifest.{manifest.name}") == catalog.stamp(manifest.tables)


def is_whole(path: Path) -> bool:
    """A Parquet file that was cut short, as by a power failure, lacks its last four bytes."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 4, 0))
        return file.read() == b"PAR1"


def emit(catalog: Catalog, manifest: Manifest, path: Path, *, anew: bool = False) -> None:
    """Replaces the file, unless it is already up to date. Its bytes do not depend on what it held before."""
    if is_current(catalog, manifest, path) and is_whole(path) and not anew:
        return
    stamp = catalog.stamp(manifest.tables)
    lag = None if anew else _lag(catalog, manifest, stamp)
    if lag and not lag.keys and path.exists() and _checksum(catalog, manifest, path.read_bytes()) == lag.checksum:
        checksum = lag.checksum
    else:
        with replacing(path) as partial:
            _write(_rows(catalog, manifest, path, lag), manifest.key, partial)
            checksum = _checksum(catalog, manifest, partial.read_bytes())
    with catalog.transaction():
        catalog.remember(f"manifest.{manifest.name}", stamp)
        catalog.remember(f"manifest.{manifest.name}.lag", Lag(checksum, stamp, []))


def keep_track(catalog: Catalog, manifest: Manifest) -> None:
    """For a manifest that a later command will write: stores which of its rows this one has changed."""
    key = f"manifest.{manifest.name}.lag"
    lag = _lag(catalog, manifest, catalog.stamp(manifest.tables))
    if lag and list(lag) != catalog.recall(key):
        catalog.remember(key, lag)


def current_columns(catalog: Catalog, manifest: Manifest, path: Path, columns: list[str]) -> list[list[Any]]:
    """These columns of text or numbers as the catalog has them now, in no order. It writes nothing."""
    if path.exists() and path.stat().st_size > WORTH_READING_BYTES:
        lag = _lag(catalog, manifest, catalog.stamp(manifest.tables))
        if lag and not lag.keys and (table := _read(catalog, manifest, path, lag, columns)) is not None:
            return [column.to_pylist() for column in table.columns]
    rows = catalog.execute(f"SELECT {', '.join(columns)} FROM ({manifest.rows})").fetchall()
    return [[row[column] for row in rows] for column in range(len(columns))]


def _lag(catalog: Catalog, manifest: Manifest, stamp: str) -> Lag | None:
    if not (stored := catalog.recall(f"manifest.{manifest.name}.lag")):
        return None
    last = Lag(*stored)
    keys = changed_keys(catalog, manifest, last.stamp, stamp)
    if keys is None or len(keys := keys.union(last.keys)) > MOST_CHANGES:
        return None
    return Lag(last.checksum, stamp, sorted(keys))


def _rows(catalog: Catalog, manifest: Manifest, path: Path, lag: Lag | None) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    earlier = _read(catalog, manifest, path, lag) if lag else None
    if not lag or earlier is None:
        return read_query(catalog, manifest.rows)
    key, keys = manifest.key, [json.dumps(lag.keys)]
    stale = read_query(catalog, f"SELECT value AS {key} FROM json_each(?)", keys)[key]
    fresh = read_query(catalog, f"{manifest.rows} WHERE {key} IN (SELECT value FROM json_each(?))", keys)
    return pa.concat_tables([fresh, earlier.filter(pc.invert(pc.is_in(earlier[key], stale))).cast(fresh.schema)])


def _read(catalog: Catalog, manifest: Manifest, path: Path, lag: Lag, columns: list[str] | None = None) -> Any:
    """None unless it is the very file that was written: it may have been damaged, edited or replaced since."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not path.exists() or _checksum(catalog, manifest, data := path.read_bytes()) != lag.checksum:
        return None
    return pq.ParquetFile(pa.BufferReader(data)).read(columns)


def _write(table: Any, key: str, path: Path) -> None:
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    order = pc.sort_indices(table[key])
    for index, field in enumerate(table.schema):  # one at a time, to spare memory
        table = table.set_column(index, field, table[index].take(order))
    pq.write_table(table.combine_chunks(), path, row_group_size=ROWS_PER_GROUP)


def _checksum(catalog: Catalog, manifest: Manifest, data: bytes) -> int:
    """It covers the queries too, which another release may define otherwise."""
    views = catalog.value("SELECT group_concat(sql) FROM temp.sqlite_master WHERE type = 'view'")
    return zlib.crc32(data, zlib.crc32(f"{manifest.rows} {views}".encode()))
