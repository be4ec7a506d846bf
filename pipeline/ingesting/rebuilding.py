"""Rebuilds a published dataset from its links. A photo is taken only if its bytes have the published hash."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby, islice
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.console import progress
from pipeline.exporting.spreadsheets import write_csv
from pipeline.ingesting import adopting, rows
from pipeline.ingesting.downloading import CHANGED, Outcome, fetch_urls
from pipeline.ingesting.inputs import Input
from pipeline.ingesting.listing import BATCH
from pipeline.ingesting.storage import Photo
from pipeline.settings.crop import CropSettings
from pipeline.settings.ingest import IngestSettings
from pipeline.sources.licenses import allowed_families
from pipeline.sources.published import PREFIX, PublishedDataset, Sample
from pipeline.sources.record import Record
from pipeline.stages.ingest_result import Rebuilt
from pipeline.threads import ahead
from pipeline.workspace import Workspace
from taxonomy.errors import UserError

if TYPE_CHECKING:
    from pipeline.web.session import Session

NO_LINK = "no link"
GONE_FILE = "manifests/gone.csv"
REASON = "coalesce(reason, 'not fetched yet')"
AS_PUBLISHED = """SELECT species = ? AND (x0, y0, x1, y1) = (?, ?, ?, ?) AND coalesce(decision, 'accept') = 'accept'
                  FROM crop_state WHERE sample_id = ?"""
COLUMNS = (*Sample._fields[:-1], *Record._fields)


class Rebuild:
    """Reads the whole table into a scratch database first, so that a fault on its last line changes nothing."""

    def __init__(self, ws: Workspace, source: Input, settings: IngestSettings) -> None:
        self._ws, self._source, self._settings = ws, source, settings
        # Links stand in for the very photos that may not be shared, so only licences that the user chose leave any out.
        self._dataset = PublishedDataset(source.path, license_checked="allow_licenses" in settings.model_fields_set)
        self._scratch = sqlite3.connect("")

    def close(self) -> None:
        self._scratch.close()

    def read(self) -> None:
        self._scratch.execute(f"CREATE TABLE samples ({', '.join(COLUMNS)})")
        with progress(f"Reading {self._source.path.name}", None):
            self._scratch.executemany(
                f"INSERT INTO samples VALUES ({', '.join('?' * len(COLUMNS))})",
                ((*sample[:-1], *sample.record) for sample in self._dataset.samples()),
            )
        if not self._dataset.taxa:
            raise UserError(f"{self._source.path} lists no samples.")
        self._scratch.execute("CREATE INDEX in_order ON samples (photo_id, sample_id)")
        torn = "FROM samples GROUP BY 1 HAVING min(given_split) != max(given_split)"
        faults = {
            "has two rows for the sample {}": "sample_id FROM samples GROUP BY photo_id, 1 HAVING count(*) > 1",
            "leaks: the photo {} is in two splits": f"photo_id {torn}",
            "leaks: the group {} is in two splits": f"group_id {torn}",
        }
        for fault, query in faults.items():
            if found := self._scratch.execute(f"SELECT {query}").fetchone():
                raise UserError(f"{self._source.path} {fault.format(*found)}. Get the table as it was published.")

    def adopt_classes(self) -> None:
        adopting.adopt_classes(self._ws, self._dataset.taxa)

    def list_records(self) -> None:
        catalog, allowed = self._ws.catalog, allowed_families(self._settings.allow_licenses)
        records = map(adopting.record_of, self._photos())
        while batch := list(islice(records, BATCH)):
            with catalog.transaction():
                rows.add_records(catalog, batch, self._source.key, allowed)
                rows.restore(
                    catalog, [one.record_id for one in batch if rows.is_allowed(one, allowed)], rows.LICENSE_REASON
                )

    def run(self, session: Callable[[], "Session"]) -> tuple[Rebuilt, list[str]]:
        """Also returns why any photos had to wait for a later run."""
        ws, margin = self._ws, self._margin()
        waits = self._fetch(session)
        shared = "SELECT group_id FROM samples GROUP BY 1 HAVING min(photo_id) != max(photo_id)"
        members = self._scratch.execute(
            f"SELECT DISTINCT group_id, photo_id FROM samples WHERE group_id IN ({shared}) ORDER BY 1, 2"
        )
        groups = [[key for _, key in group if self._stored(key)] for _, group in groupby(members, itemgetter(0))]
        adopting.adopt_groups(ws.catalog, groups)
        at_hand = ((samples, photo) for samples in self._unfinished() if (photo := self._stored(samples[0].photo_id)))
        with (
            progress("Cutting the published boxes", None) as advance,
            rows.saving(partial(adopting.adopt_boxes, ws.catalog, margin)) as save,
        ):
            for cut in ahead(lambda job: adopting.cut(ws, margin, *job), at_hand):
                save(cut)
                advance(1)
        return self._result(margin), waits

    def _photos(self) -> Iterator[list[Sample]]:
        own = len(Sample._fields) - 1
        found = self._scratch.execute("SELECT * FROM samples ORDER BY photo_id, sample_id")
        samples = (Sample._make((*row[:own], Record._make(row[own:]))) for row in found)
        return (list(group) for _, group in groupby(samples, attrgetter("photo_id")))

    def _unfinished(self) -> Iterator[list[Sample]]:
        query = "SELECT status IN ('listed', 'failed') FROM records WHERE record_id = ?"
        return (samples for samples in self._photos() if self._ws.catalog.value(query, [samples[0].record.record_id]))

    def _stored(self, photo_id: str) -> Photo | None:
        row = self._ws.catalog.execute("SELECT * FROM photos WHERE photo_id = ?", [photo_id]).fetchone()
        return Photo(*row) if row else None

    def _margin(self) -> float:
        """A workspace has one margin. If it has not used or chosen one, it takes the published one."""
        ws = self._ws
        chosen = "margin" in ws.settings.resolve(CropSettings).model_fields_set
        if not chosen and not ws.catalog.value("SELECT 1 FROM crops"):
            ws.settings.remember(CropSettings, margin=self._dataset.margin)
        return ws.settings.resolve(CropSettings).margin

    def _fetch(self, session: Callable[[], "Session"]) -> list[str]:
        """Photos that the workspace has already, from whatever source, are not fetched."""
        catalog, wanted = self._ws.catalog, defaultdict[str, list[str]](list)  # the records that wait for each link
        for first, *_ in self._unfinished():
            if not self._stored(first.photo_id):
                wanted[first.record.source_ref].append(first.record.record_id)
        rows.set_outcomes(catalog, [(record_id, None, "failed", NO_LINK, False) for record_id in wanted.pop("", ())])

        def hashes(url: str) -> list[str]:
            return list(map(_hash_of, wanted[url]))

        def save(outcomes: list[Outcome]) -> None:
            photos = [one.photo for one in outcomes if one.photo]
            catalog.execute_many("INSERT OR IGNORE INTO photos VALUES (?, ?, ?, ?, ?)", photos)
            failures = (
                (record_id, None, "failed", one.reason or CHANGED, False)
                for one in outcomes
                for record_id in wanted[one.url]
                if not one.photo or one.photo.photo_id != _hash_of(record_id)
            )
            rows.set_outcomes(catalog, failures)

        return fetch_urls(self._ws, session(), self._settings, wanted, save, hashes=hashes) if wanted else []

    def _result(self, margin: float) -> Rebuilt:
        catalog, total, different, gone = self._ws.catalog, 0, 0, Counter[str]()
        for samples in self._photos():
            total += len(samples)
            state = f"SELECT status, {REASON} FROM records WHERE record_id = ?"
            status, reason = catalog.execute(state, [samples[0].record.record_id]).fetchone()
            if status != "stored":
                gone[reason.partition(":")[0]] += len(samples)
                continue
            for sample in samples:
                different += not catalog.value(AS_PUBLISHED, [sample.record.given_name, *sample.box, sample.sample_id])
        labels = catalog.mapping("SELECT species, label FROM taxa")
        return Rebuilt(
            table=self._source.path,
            samples=total,
            rebuilt=total - gone.total(),
            gone=dict(gone.most_common()),
            gone_file=self._list_gone(),
            different=different,
            renumbered=sum(label not in (None, labels.get(name)) for name, (label, _) in self._dataset.taxa.items()),
            other_margin=self._dataset.margin not in (None, margin),
        )

    def _list_gone(self) -> Path | None:
        """The photos that are missing from any published dataset in the workspace."""
        path = self._ws.root / GONE_FILE
        missing = f"FROM records WHERE record_id GLOB '{PREFIX}*' AND status != 'stored'"
        if not self._ws.catalog.value(f"SELECT 1 {missing}"):
            path.unlink(missing_ok=True)
            return None
        found = self._ws.catalog.execute(
            f"SELECT record_id, given_name, given_split, source_ref, {REASON} {missing} ORDER BY 1"
        )
        header = "photo_id", "species", "split", "source_ref", "reason"
        write_csv(path, header, ((_hash_of(record_id), *rest) for record_id, *rest in found))
        return path


def _hash_of(record_id: str) -> str:
    return record_id.split(":")[1]
