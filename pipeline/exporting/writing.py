"""One pass over the dataset writes the images and every table beside them. Memory does not grow with the images."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from operator import itemgetter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from manifests.splitting.model import SPLITS
from pipeline.console import progress
from pipeline.exporting.formats.writer import Row, Writer
from pipeline.exporting.pixels import plain_jpeg, stored_bytes
from pipeline.exporting.published import Batch, PublishedTable
from pipeline.exporting.spreadsheets import write_csv, writing_csv
from pipeline.exporting.terms import Terms
from pipeline.sources import licenses
from pipeline.threads import ahead
from taxonomy.lineage import RANKS

CROPS_PER_TASK = 16
CREDITS = ("photo_id", "attribution", "observer", "license", "source", "source_ref", "page_url")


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

    def included_in(self, split: str) -> int:
        return sum(count for (_, its), count in self.included.items() if its == split)


def write_export(root: Path, dataset: PublishedTable, kind: type[Writer], folder: Path) -> Tally:
    tally, writers, classes = Tally(), dict[str, Writer](), list(dataset.classes.values())
    link_columns = [name for name in dataset.schema.names if name != "path"]
    credit_of, link_of = itemgetter(*CREDITS), itemgetter(*link_columns)
    included = Counter[str | None]()  # by licence
    with ExitStack() as stack:
        table = stack.enter_context(pq.ParquetWriter(folder / "dataset.parquet", dataset.schema))
        add_credit = stack.enter_context(writing_csv(folder / "credits.csv", [*CREDITS, "license_url", "pixels"]))
        add_link = stack.enter_context(writing_csv(folder / "links.csv", link_columns))
        advance = stack.enter_context(progress("Exporting", dataset.rows))
        last_photo = None
        for batch in dataset.batches():
            images, paths = _images(root, batch, kind.whole_photos, last_photo), list[str | None]()
            for row, shared in zip(_rows(batch), batch.shared, strict=True):
                split, license = row["split"], row["license"]
                tally.crops[row["species"], split] += 1
                if row["photo_id"] != last_photo:  # a photo's crops are neighbours, since their ids start with its own
                    last_photo = row["photo_id"]
                    tally.photos[row["source"], license] += 1
                    tally.linked_photos += bool(row["source_ref"])
                    add_credit((*credit_of(row), licenses.deed(license), "included" if shared else "withheld"))
                if shared:
                    if split not in writers:
                        writers[split] = stack.enter_context(kind(folder, split, classes, dataset.schema))
                    paths.append(writers[split].add(row, next(images)))
                    tally.included[row["species"], split] += 1
                    included[license] += 1
                else:
                    paths.append(None)
                    add_link(link_of(row))
                    tally.withheld[licenses.family(license)] += 1
                    tally.unlinked[licenses.family(license)] += not row["source_ref"]
            place = dataset.schema.get_field_index("path")
            table.write_table(batch.table.set_column(place, "path", pa.array(paths, pa.string())))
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


def _rows(batch: Batch) -> Iterator[Row]:
    columns = batch.table.to_pydict()
    names = list(columns)
    return (dict(zip(names, row, strict=True)) for row in zip(*columns.values(), strict=True))


def _images(root: Path, batch: Batch, whole_photos: bool, last_photo: str | None) -> Iterator[bytes]:
    """One for each shared row, read ahead on threads. A whole photo comes with its first row, and is empty after."""
    if whole_photos:
        photos, paths = batch.table["photo_id"].to_pylist(), batch.photo_paths.to_pylist()
        rows = zip(paths, photos, [last_photo, *photos], batch.shared, strict=False)
        wanted = (path if photo != before else None for path, photo, before, shared in rows if shared)
        return ahead(lambda path: plain_jpeg(stored_bytes(root, path)) if path else b"", wanted)
    crops = batch.table["path"].filter(pa.array(batch.shared)).to_pylist()
    tasks = (crops[start : start + CROPS_PER_TASK] for start in range(0, len(crops), CROPS_PER_TASK))
    return chain.from_iterable(ahead(lambda task: [stored_bytes(root, path) for path in task], tasks))
