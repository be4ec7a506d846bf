"""Fingerprints and matches the photos that have not been yet."""

import json

from pipeline.console import progress
from pipeline.images import UnreadableImage
from pipeline.matching.fingerprints import Fingerprint, fingerprint_of, store_fingerprints
from pipeline.threads import ahead
from pipeline.workspace import Workspace


def link_new_photos(ws: Workspace) -> tuple[int, dict[str, str]]:
    rows = ws.catalog.execute(
        "SELECT photo_id, path, width, height FROM photos WHERE photo_id NOT IN (SELECT photo_id FROM fingerprints)"
    ).fetchall()
    unreadable = {}

    def read(row: tuple[str, str, int, int]) -> Fingerprint | None:
        try:
            return fingerprint_of(ws.root / row[1], (row[2], row[3]))
        except (UnreadableImage, OSError):
            unreadable[row[0]] = "the stored file is missing or damaged"
            return None

    with progress("Fingerprinting", len(rows)):
        store_fingerprints(ws.catalog, {row[0]: one for row, one in zip(rows, ahead(read, rows), strict=True) if one})
    ws.catalog.execute(
        """INSERT OR IGNORE INTO links SELECT first, photo_id, 'copy', 0, ? FROM fingerprints
           JOIN (SELECT phash, min(photo_id) AS first FROM fingerprints GROUP BY phash) USING (phash)
           WHERE photo_id != first AND look != 'blank'""",
        [json.dumps([[1, 0, 0], [0, 1, 0]])],
    )
    return len(rows), unreadable
