"""Where the name map is, and whether it has changed. Every command passes through here, so it imports little."""

import hashlib

from pipeline.settings.taxonomy import TaxonomySettings
from pipeline.workspace import Workspace

MAP_FILE = "names.csv"
APPLIED = "names.applied"


def map_digest(ws: Workspace) -> str | None:
    path = ws.root / MAP_FILE
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None


def is_applied(ws: Workspace) -> bool:
    state = [map_digest(ws), ws.settings.resolve(TaxonomySettings).subspecies]
    return bool(ws.catalog.recall(APPLIED, [None, False]) == state)
