"""The dataset's table as it may be published, a batch at a time."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from manifests.catalog import Catalog
from pipeline.exporting.classes import list_classes
from pipeline.exporting.privacy import MAY_BE_PRIVATE, PLAIN_LINK, public_id, public_link, public_text
from pipeline.sources import licenses

BATCH_ROWS = 4096
# The other columns are hashes, numbers and names of taxa.
FREE_TEXT = ("source", "license", "attribution", "observer", "dataset_key", "life_stage")
MADE_PUBLIC: dict[str, Callable[[str], str | None]] = {
    **dict.fromkeys(FREE_TEXT, public_text),
    "source_ref": public_link,
    "page_url": public_link,
    "observation_id": public_id,
}


class Batch(NamedTuple):
    table: Any  # its `path` is still the workspace's, for the export to replace
    photo_paths: Any
    shared: list[bool]  # whether each row's pixels may be given


class PublishedTable:
    def __init__(self, file: pq.ParquetFile, allowed: frozenset[str], corrected: Mapping[str, str | None]) -> None:
        """`corrected` has the photos whose licence is now one that is not `allowed`, whatever the file says."""
        self._file, self._corrected = file, corrected
        self._allows = cache(lambda license: licenses.family(license) in allowed)
        self.classes = list_classes(file)
        self.rows: int = file.metadata.num_rows
        fields = [field for field in file.schema_arrow if field.name != "photo_path"]
        self.schema = pa.schema([*fields, ("class_index", pa.int64())])
        self.corrections = 0  # crops so far

    def batches(self) -> Iterator[Batch]:
        species = pa.array(list(self.classes))
        for batch in self._file.iter_batches(BATCH_ROWS):
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            stated = self._licenses(batch)
            columns |= {"license": pa.array(stated, pa.string()), "class_index": pc.index_in(batch["species"], species)}
            columns |= {name: _made_public(columns[name], change) for name, change in MADE_PUBLIC.items()}
            yield Batch(pa.table(columns, self.schema), batch["photo_path"], list(map(self._allows, stated)))

    def _licenses(self, batch: Any) -> list[str | None]:
        stated: list[str | None] = batch["license"].to_pylist()
        for index, photo_id in enumerate(batch["photo_id"].to_pylist() if self._corrected else ()):
            if photo_id in self._corrected and self._allows(stated[index]):
                stated[index] = self._corrected[photo_id]
                self.corrections += 1
        return stated


def photos_not_allowed(catalog: Catalog, allowed: frozenset[str]) -> dict[str, str | None]:
    """With their licences. One record with an allowed licence is enough to allow a photo."""
    stated = catalog.execute("SELECT DISTINCT license FROM records").fetchall()
    fine = [license or "" for (license,) in stated if licenses.family(license) in allowed]
    return catalog.mapping(
        """SELECT photo_id, max(license) FROM records WHERE photo_id IS NOT NULL GROUP BY photo_id
           HAVING NOT max(coalesce(license, '') IN (SELECT value FROM json_each(?)))""",
        [json.dumps(fine)],
    )


def _made_public(column: Any, change: Callable[[str], str | None]) -> Any:
    """Python sees only the few cells that could change."""
    suspect = pc.invert(pc.match_substring_regex(column, PLAIN_LINK))
    if change is not public_link:
        suspect = pc.and_(suspect, pc.match_substring_regex(column, MAY_BE_PRIVATE))
    suspect = suspect.fill_null(False)
    changed = pa.array(map(change, column.filter(suspect).to_pylist()), pa.string())
    return pc.replace_with_mask(column, suspect, changed)
