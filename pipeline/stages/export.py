"""Export: the dataset in another tool's format, fit to be published."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from manifests.splitting.model import SPLITS
from pipeline.console import counted, tallied
from pipeline.releases import read_release, release_dataset
from pipeline.settings import validated
from pipeline.settings.ingest import IngestSettings
from pipeline.sources import licenses
from pipeline.stages.split import current_dataset
from pipeline.workspace import Workspace, WorkspaceLike, open_workspace
from taxonomy.errors import UserError

if TYPE_CHECKING:
    from pipeline.exporting.writing import Tally

UNLICENSED_FOLDERS = """SELECT found_by FROM records
                        WHERE license IS NULL AND status = 'stored' AND record_id GLOB 'file:*'
                        GROUP BY 1 ORDER BY count(*) DESC LIMIT 3"""


@dataclass(frozen=True)
class ExportResult:
    """Counts of crops. Each is included or withheld."""

    folder: Path
    format: str
    release: str | None
    samples: int
    species: int
    included: dict[str, int]  # by split
    withheld: dict[str, int]  # by licence
    links: int  # those of the withheld that have one
    restricted: dict[str, int]  # those of the included whose licence does not allow sharing, by licence
    gbif_datasets: dict[str, int]  # occurrences, by dataset key
    notes: list[str]

    def summary(self) -> str:
        included, withheld = sum(self.included.values()), sum(self.withheld.values())
        lines = [
            f"export: {counted(self.samples, 'crop')} of {self.species:,} species, as {self.format}, in {self.folder}",
            f"With pixels: {included:,} ({tallied(self.included)})." if included else "It holds no images.",
        ]
        if withheld:
            lines.append(
                f"Withheld for their licence: {withheld:,} ({tallied(self.withheld)}). links.csv lists them, "
                f"{self.links:,} with a link."
            )
        if self.restricted:
            lines.append(f"Do not share it: the licences of some crops do not allow that ({tallied(self.restricted)}).")
        return "\n  ".join(lines + self.notes)


def export(
    format: str = "folders",
    *,
    workspace: WorkspaceLike = None,
    to: str | os.PathLike[str] | None = None,
    release: str | None = None,
    allow_licenses: str | Sequence[str] = "open",
) -> ExportResult:
    """Writes the dataset, brought up to date, or a release, as `folders`, `parquet`, `webdataset` or `coco`.

    `to` is a new or empty folder. Only photos under `allow_licenses` give their pixels; the others go as links.
    """
    import pyarrow.parquet as pq

    from pipeline.exporting import destination
    from pipeline.exporting.card import write_card
    from pipeline.exporting.citation import write_gbif_counts
    from pipeline.exporting.formats import WRITERS
    from pipeline.exporting.published import PublishedTable, photos_not_allowed
    from pipeline.exporting.writing import write_export

    if not (kind := WRITERS.get(format := format.lower())):
        raise UserError(f"There is no format '{format}'. Choose one of: {', '.join(WRITERS)}.")
    allowed = licenses.allowed_families(validated(IngestSettings, {"allow_licenses": allow_licenses}).allow_licenses)
    with open_workspace(workspace, lock=False) as ws:  # a long export holds up no other command
        frozen = None if release is None else read_release(ws.root, release)
        if to is None:
            folder = destination.unused_folder(ws.root / "exports", f"{release or 'dataset'}-{format}")
        else:
            destination.require_free(folder := Path(to).expanduser().absolute())
        path = release_dataset(ws.root, frozen.name) if frozen else current_dataset(ws)
        # With its buffer, the reader would keep all that it has read.
        with pq.ParquetFile(path, pre_buffer=False) as file, destination.filling(folder) as contents:
            dataset = PublishedTable(file, allowed, photos_not_allowed(ws.catalog, allowed) if frozen else {})
            tally = write_export(ws.root, dataset, kind, contents)
            gbif = write_gbif_counts(contents)
            write_card(contents, kind, tally, frozen, gbif)
        notes = _how_to_include(ws, tally, release)
        if dataset.corrections:
            notes.append(f"Withheld, because their licence has narrowed since the release: {dataset.corrections:,}.")
        included = {split: tally.included_in(split) for split in SPLITS}
        if format == "folders" and len(tally.included) < len(dataset.classes) * sum(map(bool, included.values())):
            notes.append("A species with no crop in a split has an empty folder, so give ImageFolder allow_empty=True.")
        if gbif:
            notes.append(f"To cite {counted(len(gbif), 'GBIF dataset')}, see Citation in its README.md.")
        withheld, links = dict(tally.withheld.most_common()), tally.withheld.total() - tally.unlinked.total()
        size = dataset.rows, len(dataset.classes)
        return ws.report(
            ExportResult(folder, format, release, *size, included, withheld, links, dict(tally.restricted), gbif, notes)
        )


def _how_to_include(ws: Workspace, tally: Tally, release: str | None) -> list[str]:
    if not tally.withheld:
        return []
    notes = []
    if tally.unlinked[licenses.UNKNOWN] and (folders := ws.catalog.execute(UNLICENSED_FOLDERS).fetchall()):
        then = "make a new release" if release else "export again"
        options = f'-w {shlex.quote(str(ws.root))} --license CC-BY-4.0 --credit "Your name"'
        notes.append(f"If the photos with no licence are yours, give them one, and then {then}:")
        notes += [f"  pipeline ingest {shlex.quote(folder)} {options}" for (folder,) in folders]
    return [*notes, "For a copy with all the pixels, for your own use, add --allow-licenses any."]
