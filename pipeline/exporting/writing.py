"""One pass over the dataset writes the images and every table beside them. Memory does not grow with the images."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain, compress
from operator import ne
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from manifests.splitting.model import SPLITS
from pipeline.console import progress
from pipeline.exporting.formats.writer import Row, Writer
from pipeline.exporting.pixels import plain_jpeg, stored_bytes
from pipeline.exporting.published import Batch, PublishedTable
from pipeline.exporting.spreadsheets import MAY_BE_FORMULA, as_text, csv_file, write_columns, write_csv
from pipeline.exporting.terms import Terms
from pipeline.sources import licenses
from pipeline.threads import ahead
from taxonomy.lineage import RANKS

CROPS_PER_TASK = 16
CREDITS = ("photo_id", "attribution", "observer", "license", "source", "source_ref", "page_url")

T = TypeVar("T")


@dataclass
class Tally:
    """Counts of crops, but for the last two."""

    crops: Counter[tuple[str, str]] = field(default_factory=Counter)  # by species and split
    included: Counter[tuple[str, str]] = field(default_factory=Counter)  # those whose pixels are there
    withheld: Counter[str] = field(default_factory=Counter)  # by family of licence
    unlinked: Counter[str] = field(default_factory=Counter)  # those of the withheld that have no link either
    restricted: Counter[str] = field(default_factory=Counter)  # included, though their licence is not open
    photos: Counter[Terms] = field(default_factory=Counter)
    linked_photos: int = 0

    def count(self, crops: Any, shared: Any, withheld: Any, photos: Any) -> None:
        """Each is an Arrow table."""
        self.crops.update(_cells(crops, ["species", "split"]))
        self.included.update(_cells(shared, ["species", "split"]))
        self.photos.update(_cells(photos, ["source", "license"]))
        self.linked_photos += sum(map(bool, photos["source_ref"].to_pylist()))
        for license, link in _cells(withheld, ["license", "source_ref"]):
            self.withheld[licenses.family(license)] += 1
            self.unlinked[licenses.family(license)] += not link

    def included_in(self, split: str) -> int:
        return sum(count for (_, its), count in self.included.items() if its == split)


def write_export(root: Path, dataset: PublishedTable, kind: type[Writer], folder: Path) -> Tally:
    tally, writers, classes = Tally(), dict[str, Writer](), list(dataset.classes.values())
    link_columns = [name for name in dataset.schema.names if name != "path"]
    included = Counter[str | None]()  # by licence
    with ExitStack() as stack:
        table = stack.enter_context(pq.ParquetWriter(folder / "dataset.parquet", dataset.schema))
        credits = stack.enter_context(csv_file(folder / "credits.csv", [*CREDITS, "license_url", "pixels"]))
        links = stack.enter_context(csv_file(folder / "links.csv", link_columns))
        advance = stack.enter_context(progress("Exporting", dataset.rows))
        last_photo = None
        for batch in dataset.batches():
            # A photo's crops are neighbours, since their ids start with its own.
            photos = batch.table["photo_id"].to_pylist()
            firsts, last_photo = list(map(ne, photos, [last_photo, *photos])), photos[-1]
            shared = batch.table.filter(batch.shared)
            withheld = batch.table.filter([not given for given in batch.shared])
            for split in sorted(set(shared["split"].to_pylist()) - writers.keys()):
                writers[split] = stack.enter_context(kind(folder, split, classes, dataset.schema))
            files = iter(_write_images(root, batch, firsts, kind, writers))
            paths = pa.array([next(files) if given else None for given in batch.shared], pa.string())
            table.write_table(batch.table.set_column(dataset.schema.get_field_index("path"), "path", paths))

            credited = batch.table.select(CREDITS).filter(firsts)
            deeds = map(licenses.deed, credited["license"].to_pylist())
            pixels = ("included" if given else "withheld" for given in compress(batch.shared, firsts))
            write_columns(credits, [*map(_as_texts, credited.columns), deeds, pixels])
            write_columns(links, map(_as_texts, withheld.select(link_columns).columns))
            tally.count(batch.table, shared, withheld, credited)
            included.update(shared["license"].to_pylist())
            advance(len(paths))
    # A whole photo is no adaptation, so the ND licences allow it.
    shareable = licenses.CREATIVE_COMMONS if kind.whole_photos else licenses.OPEN
    for license, count in included.items():
        if licenses.family(license) not in shareable:
            tally.restricted[licenses.family(license)] += count
    rows = (
        (one.number, one.species, one.folder, *one.lineage, *(tally.crops[one.species, split] for split in SPLITS))
        for one in classes
    )
    write_csv(folder / "classes.csv", ["class_index", "species", "folder", *RANKS, *SPLITS], rows)
    return tally


def _cells(table: Any, names: Sequence[str]) -> Iterator[Any]:
    return zip(*(table[name].to_pylist() for name in names), strict=True)


def _as_texts(column: Any) -> Iterable[object]:
    """Few columns hold anything like a formula, and Arrow sees that quickest."""
    harmless = column.type != pa.string() or not pc.any(pc.match_substring_regex(column, MAY_BE_FORMULA)).as_py()
    cells: list[object] = column.to_pylist()
    return cells if harmless else map(as_text, cells)


def _write_images(
    root: Path, batch: Batch, firsts: list[bool], kind: type[Writer], writers: Mapping[str, Writer]
) -> list[str]:
    """Returns the file of each shared row. A whole photo comes with its first row, and is empty after."""
    names = kind.columns or batch.table.schema.names
    rows = [dict(zip(names, row, strict=True)) for row in compress(_cells(batch.table, names), batch.shared)]

    def add(row: Row, image: bytes) -> str:
        return writers[row["split"]].add(row, image)

    if kind.whole_photos:
        wanted = compress(zip(batch.photo_paths.to_pylist(), firsts, strict=True), batch.shared)
        photos = ahead(lambda photo: plain_jpeg(stored_bytes(root, photo[0])) if photo[1] else b"", wanted)
        return list(map(add, rows, photos))
    if kind.on_threads:
        return list(_on_threads(lambda row: add(row, stored_bytes(root, row["path"])), rows))
    return list(map(add, rows, _on_threads(lambda row: stored_bytes(root, row["path"]), rows)))


def _on_threads(work: Callable[[Row], T], rows: list[Row]) -> Iterator[T]:
    tasks = (rows[start : start + CROPS_PER_TASK] for start in range(0, len(rows), CROPS_PER_TASK))
    return chain.from_iterable(ahead(lambda task: list(map(work, task)), tasks))
