"""Writes damaged Parquet files again: manifests from the catalog, and frozen datasets from an equal one."""

from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from manifests.audit import leaks, rows
from manifests.parquet import emit, is_current
from manifests.schemas import CROPS, DATASET, PHOTOS, TAXA
from pipeline import releases
from pipeline.repairing.inspection import run_snapshots, sort_releases
from pipeline.repairing.repairs import Repairs
from pipeline.stages.split import is_up_to_date
from pipeline.training.runs import Run
from pipeline.training.snapshot import Snapshot
from pipeline.workspace import Workspace
from taxonomy.errors import UserError


def mend_manifests(ws: Workspace, repairs: Repairs) -> None:
    """dataset.parquet only if the split is up to date: otherwise the catalog no longer says what it held."""
    for manifest in PHOTOS, CROPS, TAXA, *([DATASET] if is_up_to_date(ws) else []):
        path = ws.manifest_path(manifest)
        relative = path.relative_to(ws.root).as_posix()
        if is_current(ws.catalog, manifest, path) and any(rows.check_manifest(ws.catalog, manifest, path)):
            repairs.move_aside(ws.root, relative)
            path.unlink(missing_ok=True)
        missing = not path.exists()
        emit(ws.catalog, manifest, path)
        if missing:
            repairs.note("Manifests written again", relative)


def mend_frozen_datasets(ws: Workspace, repairs: Repairs) -> None:
    """A release's table and a run's snapshot are copies of dataset.parquet, so another copy may have survived."""
    sound, altered = sort_releases(ws.root)
    copies = [path for path in (ws.manifest_path(DATASET), *sound, *run_snapshots(ws.root)) if path.exists()]

    def put_back(table: Path, equal: Path | None) -> None:
        if equal:
            path = table.relative_to(ws.root).as_posix()
            repairs.put_back(
                ws.root, path, equal.read_bytes(), "Datasets of runs and releases copied from an equal one"
            )

    for name in altered:
        with suppress(UserError):  # its hash is lost
            wanted = releases.read_release(ws.root, name).sha256
            equal = next((path for path in copies if releases.file_hash(path) == wanted), None)
            put_back(ws.root / releases.FOLDER / name / releases.DATASET_FILE, equal)
    for run in (Run(path.parent) for path in ws.root.glob("runs/*/settings.json")):
        with suppress(UserError):  # its hash is lost
            if leaks.read_rows(run.snapshot) is None:
                wanted = run.read("settings")["dataset_hash"]
                put_back(run.snapshot, next((path for path in copies if _dataset_hash(path) == wanted), None))


def _dataset_hash(path: Path) -> str | None:
    with suppress(OSError, KeyError, pa.ArrowException):
        return Snapshot(path).hash
    return None
