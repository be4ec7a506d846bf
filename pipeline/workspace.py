"""The folder that holds one dataset: its settings, catalog, photos, manifests and runs."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Protocol, TypeAlias, TypeVar

from filelock import FileLock, Timeout

from manifests.atomic import replacing
from manifests.catalog import Catalog
from manifests.journal import start_journal
from manifests.parquet import emit, keep_track
from manifests.schemas import CROPS, DATASET, PHOTOS, TAXA, Manifest
from pipeline.console import say
from pipeline.settings import Settings
from taxonomy.errors import UserError

DEFAULT_FOLDER = "dataset"
CATALOG_FILE = "catalog.sqlite"
SETTINGS_FILE = "pipeline.toml"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
NEW_SETTINGS = """\
# Settings of this dataset; docs/reference.md lists them all. An option on the command line overrides them.
# For example:
#
# [split]
# ratio = [0.6, 0.1, 0.3]
"""


class Result(Protocol):
    """What a command returns: a dataclass, which `--json` prints."""

    def summary(self) -> str: ...


R = TypeVar("R", bound=Result)


class Workspace:
    def __init__(self, root: Path, catalog: Catalog) -> None:
        self.root = root
        self.catalog = catalog
        self.settings = Settings(root / SETTINGS_FILE, catalog)
        self.cache = root / "cache"
        self.depth = 0  # how many stages are running on behalf of a later one
        self._locked = False
        start_journal(catalog)

    def manifest_path(self, manifest: Manifest) -> Path:
        return self.root / "manifests" / f"{manifest.name}.parquet"

    def emit(self, *manifests: Manifest) -> None:
        for manifest in manifests:
            emit(self.catalog, manifest, self.manifest_path(manifest))

    def finish(self, result: R, *, worked: bool = True) -> R:
        """Ends a stage: refreshes the manifests and says what was done. An idle earlier stage stays silent."""
        self.emit(PHOTOS, CROPS, TAXA)
        keep_track(self.catalog, DATASET)
        return self.report(result) if worked or self.depth == 0 else result

    def report(self, result: R) -> R:
        say(result.summary())
        return result

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One stage at a time. The stages that it runs in turn share its lock."""
        if self._locked:
            yield
            return
        with exclusive(self.root):
            self._locked = True
            try:
                yield
            finally:
                self._locked = False


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Refuses a second command in this folder. The system frees the lock of a killed process."""
    try:
        held = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another command is working in {folder}. Run this one when it has ended.") from None
    with held:
        yield


WorkspaceLike: TypeAlias = Workspace | str | os.PathLike[str] | None


def workspace_root(where: WorkspaceLike) -> Path:
    if isinstance(where, Workspace):
        return where.root
    return Path(where or os.environ.get("PIPELINE_WORKSPACE") or DEFAULT_FOLDER).expanduser().absolute()


@contextmanager
def open_workspace(where: WorkspaceLike, *, create: bool = False, lock: bool = True) -> Iterator[Workspace]:
    """Opens a workspace by its folder. A stage that runs an earlier one hands it the open workspace instead."""
    with ExitStack() as stack:
        if isinstance(where, Workspace):
            workspace = where
            stack.callback(setattr, workspace, "depth", workspace.depth)
            workspace.depth += 1
        else:
            root = workspace_root(where)
            if str(root).encode(errors="replace").decode() != str(root):  # Arrow cannot open such a path
                raise UserError(f"{str(root)!a} has a name in an old encoding, not in UTF-8. Rename that folder.")
            stack.enter_context(_explaining_faults(root))
            if not (root / CATALOG_FILE).exists():
                if not create:
                    raise UserError(_no_dataset(root))
                _create_folder(root)
            elif not (root / CATALOG_FILE).stat().st_size and (root / "manifests" / "photos.parquet").exists():
                raise UserError(f"{root / CATALOG_FILE} has been emptied. Restore it from a backup.")
            workspace = Workspace(root, stack.enter_context(closing(Catalog(root / CATALOG_FILE))))
        if lock:
            stack.enter_context(workspace.locked())
        yield workspace


@contextmanager
def _explaining_faults(root: Path) -> Iterator[None]:
    """A full disk or a damaged database can stop a stage at any line."""
    try:
        yield
    except (OSError, sqlite3.DatabaseError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise UserError(
                f"The catalog or a cache in {root} is damaged ({error}). Run `pipeline verify --repair`."
            ) from error
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR) or getattr(error, "errno", None) in NO_ROOM:
            raise UserError(
                f"The disk is full or cannot be written to ({error}). What was finished in {root} is kept: "
                "free some space, and run this command again."
            ) from error
        raise


def _no_dataset(root: Path) -> str:
    if inside := next((folder for folder in root.parents if (folder / CATALOG_FILE).exists()), None):
        return f"There is no dataset in {root}, which is inside the dataset {inside}. Name that one with -w DIR."
    beside = sorted(path.parent.name for path in root.parent.glob(f"*/{CATALOG_FILE}"))
    others = f" Datasets in {root.parent}: {', '.join(beside[:5])}." if beside else ""
    return f"There is no dataset in {root}. Start one with `pipeline ingest`, or name another with -w DIR.{others}"


def _create_folder(root: Path) -> None:
    if root.is_file():
        raise UserError(f"{root} is a file. A workspace is a folder: name one with -w DIR.")
    root.mkdir(parents=True, exist_ok=True)
    if not (root / SETTINGS_FILE).exists():
        with replacing(root / SETTINGS_FILE) as partial:
            partial.write_text(NEW_SETTINGS, encoding="utf-8")
