"""One repair, in the order in which things are made from one another."""

import os
from collections.abc import Collection
from pathlib import Path

from manifests.atomic import is_abandoned
from manifests.schemas import CROPS, PHOTOS, TAXA
from pipeline.repairing.crops import cut_again
from pipeline.repairing.inspection import damaged_caches, inspect_files, run_snapshots, sort_releases
from pipeline.repairing.photos import Recovery
from pipeline.repairing.repairs import Repairs
from pipeline.repairing.tables import mend_frozen_datasets, mend_manifests
from pipeline.settings.services import ServicesSettings
from pipeline.workspace import Workspace

OWN_FOLDERS = ("photos", "crops", "manifests", "detector", "runs", "cache")


def repair_workspace(
    ws: Workspace, quick: bool, search: Path | None, drop_lost: bool, services: ServicesSettings
) -> tuple[Repairs, Collection[str]]:
    """Also returns the photos and crops that were found faulty. The others need no second look."""
    repairs = Repairs()
    _clear_away(ws, repairs)  # first, since the disk may be full
    mend_manifests(ws, repairs)
    mend_frozen_datasets(ws, repairs)
    releases, _ = sort_releases(ws.root)
    faulty = inspect_files(ws, releases, quick).paths

    photos = Recovery(ws, faulty, repairs)
    photos.from_originals()
    if search:
        photos.from_folder(search)
    photos.from_links(services)
    faulty |= photos.settle(drop_lost)
    crops = {path for path in faulty if path.startswith("crops/")}
    cut_again(ws, crops, [*releases, *run_snapshots(ws.root)], repairs)
    ws.emit(PHOTOS, CROPS, TAXA)
    return repairs, faulty


def _clear_away(ws: Workspace, repairs: Repairs) -> None:
    below = (
        Path(parent, name)
        for own in OWN_FOLDERS
        for parent, _, names in os.walk(ws.root / own)
        for name in names
        if name.startswith(".")
    )
    for path in [*ws.root.glob(".*"), *below]:
        # Training, evaluation and review write beside this command.
        if is_abandoned(path):
            path.unlink(missing_ok=True)
            repairs.note("Half-written files removed", path.relative_to(ws.root).as_posix())
    for path in damaged_caches(ws):
        path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
        path.unlink()
        repairs.note("Damaged caches removed", path.relative_to(ws.root).as_posix())
