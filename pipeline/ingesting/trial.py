"""Workspaces that leave no trace: a new one whose first command was a mistake, and a dry run's."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from pipeline.naming.map_file import MAP_FILE
from pipeline.workspace import CATALOG_FILE, SETTINGS_FILE, Workspace, WorkspaceLike, open_workspace, workspace_root
from taxonomy.errors import UserError

MADE_BY_INGEST = (CATALOG_FILE, SETTINGS_FILE, MAP_FILE, ".lock", "manifests", "cache", "photos")


@contextmanager
def on_trial(where: WorkspaceLike) -> Iterator[Workspace]:
    """Opens or creates a workspace. A new one is removed again if a mistake ends the command before any record."""
    root = workspace_root(where)
    new_folders = [folder for folder in (root, *root.parents) if not folder.exists()]
    new_entries = [root / name for name in MADE_BY_INGEST if not (root / name).exists()]
    unused = False
    try:
        with open_workspace(where, create=True) as ws:
            try:
                yield ws
            except (UserError, OSError):
                unused = root / CATALOG_FILE in new_entries and not ws.catalog.value("SELECT 1 FROM records")
                raise
    finally:
        if unused:
            for entry in new_entries:
                if entry.is_dir():
                    shutil.rmtree(entry)
                entry.unlink(missing_ok=True)
            for folder in new_folders:
                with suppress(OSError):  # something else has been put there since
                    folder.rmdir()


@contextmanager
def scratch_copy(root: Path) -> Iterator[Workspace]:
    """A throwaway workspace with this one's catalog, settings and name map, if it has them."""
    with tempfile.TemporaryDirectory() as folder:
        for name in (SETTINGS_FILE, MAP_FILE):
            if (root / name).exists():
                shutil.copy2(root / name, folder)
        if (root / CATALOG_FILE).exists():
            with (
                closing(sqlite3.connect(root / CATALOG_FILE)) as original,
                closing(sqlite3.connect(Path(folder, CATALOG_FILE))) as copy,
            ):
                original.backup(copy)
        with open_workspace(folder, create=True) as ws:
            ws.catalog.remember("dry_run_of", str(root))  # for messages that name the workspace's files
            yield ws
