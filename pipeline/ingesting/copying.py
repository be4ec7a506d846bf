"""Brings a folder's photos into the workspace: one read and one decode each, which also gives the fingerprint."""

import json
import os
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from manifests.catalog import Catalog
from pipeline.cluster.workers import workers
from pipeline.console import counted, progress
from pipeline.images import UnreadableImage
from pipeline.ingesting import rows
from pipeline.ingesting.storage import Photo, Storage, storing
from pipeline.settings.ingest import IngestSettings
from pipeline.sources.folder import Folder, LocalPhoto, storable
from pipeline.sources.record import Record, digest
from pipeline.workspace import Workspace

if TYPE_CHECKING:
    from pipeline.matching.fingerprints import Fingerprint

CHANGED = "replaced: the file, or what is said of it, has changed"
MOVED = "replaced: the file has moved"
FILES_PER_TASK = 32


class Copy(NamedTuple):
    local: LocalPhoto
    photo: Photo | None
    fingerprint: "Fingerprint | None" = None
    status: str = "stored"
    reason: str | None = None


def copy_folder(ws: Workspace, folder: Folder, settings: IngestSettings, *, refresh: bool) -> tuple[list[str], bool]:
    """Returns notes for the user, and whether every file could be read."""
    catalog, root = ws.catalog, storable(str(folder.root))
    prefix = os.path.join(root, "")  # noqa: PTH118
    waiting = {local.record.source_ref: local for local in folder.photos}
    described_anew, gone, all_read = [], [], True
    for row in catalog.execute(
        f"""SELECT path, stamp, status, {", ".join(Record._fields)}
            FROM files JOIN records USING (record_id) WHERE path >= ?1 AND path < ?1 || char(1114111)""",
        [prefix],
    ):
        path, stamp, status, record_id = row[:4]
        if not (local := waiting.get(path)):
            gone.append(path)
        elif not refresh and stamp == _stamp(local, status, settings):
            del waiting[path]
            if row[4:] != local.record[1:] and row["source_ref"] == path:
                described_anew.append(local.record._replace(record_id=record_id))
    rows.add_local_records(catalog, described_anew, root)
    unread = list(waiting.values())
    if unread:
        # A file, since the place where a disk should be mounted exists without it too.
        workers().must_see(folder.root, [Path(one.file.path) for one in islice(filter(_exists, unread), 1)])
        with (
            storing(ws.root, settings.max_pixels) as storage,
            progress(f"Reading {folder.root.name}", len(unread)) as advance,
            rows.saving(partial(_save, catalog, root, settings)) as save,
            closing(workers().map(partial(_copy, storage, settings), unread, FILES_PER_TASK)) as copies,
        ):
            for copy in copies:
                save(copy)
                all_read &= copy.status != "failed"
                advance(1)
    if not (stayed := _settle_gone(catalog, prefix, set(gone)) if gone else 0):
        return [], all_read
    return [f"{counted(stayed, 'photo')} no longer in {folder.root.name} stayed in the dataset."], all_read


def _settle_gone(catalog: Catalog, prefix: str, paths: set[str]) -> int:
    """A file that was moved, as into the right species' folder, leaves the old one. Returns how many others stay."""
    gone = catalog.execute(
        """SELECT path, record_id, source_ref, photo_id, status FROM files JOIN records USING (record_id)
           WHERE path IN (SELECT value FROM json_each(?))""",
        [json.dumps(list(paths))],
    ).fetchall()
    copies = catalog.execute(
        """SELECT photo_id, path FROM files JOIN records USING (record_id) WHERE +files.record_id IN (
               SELECT record_id FROM records WHERE status = 'stored' AND photo_id IN (SELECT value FROM json_each(?))
           )""",
        [json.dumps([row["photo_id"] for row in gone])],
    )
    present = {photo_id for photo_id, path in copies if path.startswith(prefix) and path not in paths}
    moved = [row for row in gone if row["photo_id"] in present]
    with catalog.transaction():
        rows.reject(catalog, [row["record_id"] for row in moved if row["source_ref"] == row["path"]], MOVED)
        catalog.execute_many("DELETE FROM files WHERE path = ?", [[row["path"]] for row in moved])
    return sum(row["status"] == "stored" and row["photo_id"] not in present for row in gone)


def _exists(local: LocalPhoto) -> bool:
    return os.path.exists(local.file.path)  # noqa: PTH110 (it never raises)


def _stamp(local: LocalPhoto, status: str, settings: IngestSettings) -> str | None:
    """What the outcome depends on. A file that could not be read has none, so it is tried again."""
    limits = f" {settings.max_bytes} {settings.max_pixels}" if status == "rejected" else ""
    return None if status == "failed" else f"{local.file.stamp} {local.problem or ''}{limits}"


def _copy(storage: Storage, settings: IngestSettings, local: LocalPhoto) -> Copy:
    from pipeline.matching.fingerprints import decode_side, fingerprint

    if local.problem:
        return Copy(local, None, status="rejected", reason=local.problem)
    try:
        with Path(local.file.path).open("rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > settings.max_bytes:
                return Copy(local, None, status="rejected", reason=f"over the limit of {settings.max_megabytes:g} MB")
            data = file.readall()
    except OSError as error:
        return Copy(local, None, status="failed", reason=f"cannot be read: {error.strerror}")
    try:
        photo, image = storage.store(data, decode_side)
    except UnreadableImage as error:
        return Copy(local, None, status="rejected", reason=str(error))
    return Copy(local, photo, fingerprint(image))


def _save(catalog: Catalog, root: str, settings: IngestSettings, copies: list[Copy]) -> None:
    from pipeline.matching.fingerprints import store_fingerprints

    with catalog.transaction():
        # A file that cannot be read just now, as on a network drive, does not displace its stored copy.
        copies = [copy for copy in copies if copy.status != "failed" or not _is_stored(catalog, copy)]
        ids = _identify(catalog, copies)
        # Of two copies of one folder, the record goes on naming the first for as long as that exists.
        owned = [
            (record_id, copy) for record_id, copy in zip(ids, copies, strict=True) if _owns(catalog, record_id, copy)
        ]
        rows.add_local_records(catalog, [copy.local.record._replace(record_id=id_) for id_, copy in owned], root)
        rows.set_outcomes(catalog, [(id_, copy.photo, copy.status, copy.reason, False) for id_, copy in owned])
        catalog.execute_many(
            """INSERT INTO files VALUES (?1, ?2, ?3)
               ON CONFLICT DO UPDATE SET (stamp, record_id) = (?2, ?3) WHERE (stamp, record_id) != (?2, ?3)""",
            [
                (copy.local.record.source_ref, _stamp(copy.local, copy.status, settings) or "", record_id)
                for record_id, copy in zip(ids, copies, strict=True)
            ],
        )
        store_fingerprints(catalog, {c.photo.photo_id: c.fingerprint for c in copies if c.photo and c.fingerprint})


def _is_stored(catalog: Catalog, copy: Copy) -> bool:
    query = "SELECT 1 FROM files JOIN records USING (record_id) WHERE path = ? AND status = 'stored'"
    return bool(catalog.value(query, [copy.local.record.source_ref]))


def _identify(catalog: Catalog, copies: list[Copy]) -> list[str]:
    """A file keeps its record for as long as it keeps its bytes."""
    query = "SELECT record_id, photo_id, source_ref FROM files JOIN records USING (record_id) WHERE path = ?"
    ids, changed = [], []
    for copy in copies:
        path, photo_id = copy.local.record.source_ref, copy.photo and copy.photo.photo_id
        earlier = catalog.execute(query, [path]).fetchone()
        is_same = earlier and earlier["photo_id"] == photo_id
        ids.append(earlier["record_id"] if is_same else f"file:{digest(copy.local.record.record_id, photo_id)}")
        if earlier and not is_same and earlier["source_ref"] == path:
            changed.append(earlier["record_id"])
    if changed:  # all at once, since it takes a pass over `files`
        rows.reject(catalog, changed, CHANGED)
        catalog.execute("DELETE FROM files WHERE record_id IN (SELECT value FROM json_each(?))", [json.dumps(changed)])
    return ids


def _owns(catalog: Catalog, record_id: str, copy: Copy) -> bool:
    named = catalog.value("SELECT source_ref FROM records WHERE record_id = ? AND status = 'stored'", [record_id])
    return named in (None, copy.local.record.source_ref) or not Path(named).exists()
