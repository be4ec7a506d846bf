"""Gets photos back from where they came from. Only bytes that have the photo's own hash are taken."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from pipeline.console import progress
from pipeline.ingesting import rows
from pipeline.ingesting.downloading import Outcome, fetch_urls
from pipeline.ingesting.storage import Photo
from pipeline.releases import file_hash
from pipeline.repairing.inspection import DROPPED, dropped_photos, fault_of
from pipeline.repairing.repairs import Repairs
from pipeline.settings.ingest import IngestSettings
from pipeline.settings.services import ServicesSettings
from pipeline.web.errors import Unacceptable
from pipeline.workspace import Workspace

LOST = "lost: its stored file went missing or got damaged"
# A published table can name any path, so only the files that ingest itself has read are read again.
ORIGINALS = """SELECT photo_id, path FROM files JOIN records USING (record_id) WHERE photo_id IN lost
               UNION SELECT photo_id, source_ref FROM records WHERE record_id GLOB 'file:*' AND photo_id IN lost"""
LINKS = "SELECT DISTINCT photo_id, source_ref FROM records WHERE source_ref LIKE 'http%://%' AND photo_id IN lost"


class Recovery:
    def __init__(self, ws: Workspace, faulty: Collection[str], repairs: Repairs) -> None:
        """Photos that were given up are looked for too."""
        self._ws, self._repairs = ws, repairs
        self._failures: dict[str, str | None] = {}  # by URL
        dropped = set(dropped_photos(ws))
        photos = map(Photo._make, ws.catalog.execute("SELECT * FROM photos") if faulty or dropped else ())
        self._lost = {
            photo.photo_id: photo
            for photo in photos
            if photo.path in faulty or (photo.photo_id in dropped and fault_of(ws.root / photo.path))
        }
        repairs.unmended.update({photo.path: "it has no original file or link" for photo in self._lost.values()})

    def from_originals(self) -> None:
        """Any exact copy that was ingested will do."""
        originals = self._sources(ORIGINALS)
        with progress("Copying photos again", len(originals)) as advance:
            for photo, paths in originals.items():
                if not any(self._copy(photo, Path(path), "Photos copied from their originals") for path in paths):
                    state = "has changed" if os.path.exists(paths[0]) else "is gone"  # noqa: PTH110 (it never raises)
                    self._repairs.unmended[photo.path] = f"its original {state}: {paths[0]}"
                advance(1)

    def from_folder(self, folder: Path) -> None:
        """Under whatever names. Only the files of a lost photo's size are read."""
        sizes = {photo.bytes for photo in self._lost.values()}
        with progress(f"Searching {folder.name}", None) as advance:
            for file in (Path(parent, name) for parent, _, names in os.walk(folder) for name in names):
                if not self._lost:
                    return
                photo = None
                with suppress(OSError):
                    photo = self._lost.get(file_hash(file)) if file.stat().st_size in sizes else None
                if photo:
                    self._copy(photo, file, f"Photos found in {folder}")
                advance(1)

    def from_links(self, services: ServicesSettings) -> None:
        """Within the hosts' limits, as ingest does. A photo's next link is asked for only if the last one failed."""
        if not (links := self._sources(LINKS)):
            return
        from pipeline.web.session import Session

        limits = self._ws.settings.resolve(IngestSettings)
        with Session(services) as web:
            while wanted := {
                urls.pop(): photo for photo, urls in links.items() if urls and photo.photo_id in self._lost
            }:
                waits = fetch_urls(self._ws, web, limits, wanted, self._explain, self._take)
                for url, photo in wanted.items():
                    if photo.photo_id in self._lost:
                        why = self._failures.get(url) or ", ".join(waits)
                        self._repairs.unmended[photo.path] = f"its link failed ({why}): {url}"

    def settle(self, drop_lost: bool) -> set[str]:
        """Takes the lost photos out of the dataset if asked to, and lets in again those that are back.

        Returns the faulty crops of the latter, which no check has looked at since they were dropped.
        """
        catalog, crops = self._ws.catalog, set[str]()
        dropped = set(catalog.recall(DROPPED, []))
        with catalog.transaction():
            for photo_id in dropped - self._lost.keys():
                records = catalog.execute("SELECT record_id FROM records WHERE photo_id = ?", [photo_id])
                rows.restore(catalog, [record_id for (record_id,) in records], LOST)
                crops.update(catalog.mapping("SELECT path, NULL FROM crops WHERE photo_id = ?", [photo_id]))
            for photo_id in self._lost.keys() - set(dropped_photos(self._ws)) if drop_lost else ():
                stored = "SELECT record_id FROM records WHERE photo_id = ? AND status = 'stored'"
                rows.reject(catalog, [record_id for (record_id,) in catalog.execute(stored, [photo_id])], LOST)
                self._repairs.note("Lost photos dropped from the dataset", self._lost[photo_id].path)
            if (now := set(self._lost) if drop_lost else dropped & self._lost.keys()) != dropped:
                catalog.remember(DROPPED, sorted(now))
        return {path for path in crops if fault_of(self._ws.root / path)}

    def _sources(self, query: str) -> dict[Photo, list[str]]:
        if not self._lost:
            return {}
        sources = defaultdict(list)
        lost = "WITH lost AS (SELECT value FROM json_each(?))"
        for photo_id, source in self._ws.catalog.execute(f"{lost} {query}", [json.dumps(list(self._lost))]):
            sources[self._lost[photo_id]].append(source)
        return sources

    def _copy(self, photo: Photo, file: Path, done: str) -> bool:
        contents = b""
        with suppress(OSError):
            contents = file.read_bytes() if file.stat().st_size == photo.bytes else b""
        self._put_back(contents, done)
        return photo.photo_id not in self._lost

    def _put_back(self, contents: bytes, done: str) -> bool:
        if photo := self._lost.pop(hashlib.sha256(contents).hexdigest(), None):
            self._repairs.put_back(self._ws.root, photo.path, contents, done)
        return photo is not None

    def _take(self, url: str, contents: bytes) -> None:
        if not self._put_back(contents, "Photos downloaded again"):
            raise Unacceptable("it gives another file now")

    def _explain(self, outcomes: list[Outcome]) -> None:
        self._failures.update({outcome.url: outcome.reason for outcome in outcomes})
