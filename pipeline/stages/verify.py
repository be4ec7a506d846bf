"""Verify: audits a workspace's files, rows, splits and releases. It changes nothing unless it is asked to repair."""

import os
import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from manifests.audit import leaks, rows
from manifests.audit.findings import Finding, found
from manifests.bulk import no_garbage_collection, snapshot
from manifests.parquet import is_current
from manifests.schemas import CROPS, DATASET, PHOTOS, TAXA
from pipeline.console import counted
from pipeline.releases import release_names
from pipeline.repairing import inspection
from pipeline.repairing.inspection import dropped_photos, run_snapshots
from pipeline.repairing.repairs import Repairs
from pipeline.settings.services import ServicesSettings
from pipeline.stages.split import is_up_to_date
from pipeline.workspace import Workspace, WorkspaceLike, open_workspace
from taxonomy.errors import UserError

ITEMS_SHOWN = 5
BACKUP = "Restore them from a backup"
LOST_PHOTOS = "Search a backup or the moved collection with --search DIR, or go on without them with --drop-lost."


@dataclass(frozen=True)
class VerifyResult:
    ok: bool
    files: int
    records: int
    samples: int
    runs: int
    faults: list[Finding]  # after a repair, those that remain
    notes: list[str]  # what is no fault, such as a split that is not up to date
    releases: int = 0
    repairs: Repairs | None = None
    next_command: str | None = None

    def summary(self) -> str:
        verdict = counted(len(self.faults), "fault") if self.faults else "no fault"
        seen = [(self.files, "file"), (self.records, "record"), (self.samples, "sample"), (self.runs, "run")]
        seen += [(self.releases, "release")] if self.releases else []
        where = ", ".join(counted(*pair) for pair in seen) if self.records else "the catalog"
        lines = [f"verify: {verdict}{' left' if self.repairs else ''} in {where}."]
        lines += self.repairs.lines() if self.repairs else []
        why = self.repairs.unmended if self.repairs else {}
        for fault in self.faults:
            lines.append(f"{fault.problem} ({len(fault.items):,}). {fault.remedy}")
            lines += [f"  {item}: {why[item]}" if item in why else f"  {item}" for item in fault.items[:ITEMS_SHOWN]]
            if len(fault.items) > ITEMS_SHOWN:
                lines.append(f"  and {len(fault.items) - ITEMS_SHOWN:,} more, which --json lists")
        return "\n  ".join(lines + self.notes)


def verify(
    *,
    workspace: WorkspaceLike = None,
    quick: bool = False,
    repair: bool = False,
    search: str | os.PathLike[str] | None = None,
    drop_lost: bool = False,
    allow_private_hosts: bool | None = None,
) -> VerifyResult:
    """Returns the faults that it finds, and does not raise for them. `quick` does not read the photos and crops.

    `repair` first mends what can be made again. `search`, a folder to look in for lost photos, implies it; so does
    `drop_lost`, which takes those that stay lost out of the dataset.
    """
    folder = None if search is None else Path(search).expanduser().absolute()
    if folder and not folder.is_dir():
        raise UserError(f"There is no folder {folder} to search.")
    with open_workspace(workspace) as ws:
        try:
            damage = list(rows.check_pages(ws.catalog))
        except sqlite3.DatabaseError as error:
            damage = [Finding("catalog", "The catalog is damaged", rows.RESTORE, [str(error)])]
        if damage:  # nothing else that it says can be trusted, and nothing is repaired by it
            return ws.report(VerifyResult(False, 0, 0, 0, 0, damage, []))
        repairs, suspects = None, None
        if repair or folder or drop_lost:
            from pipeline.repairing.job import repair_workspace

            services = ws.settings.resolve(ServicesSettings, allow_private_hosts=allow_private_hosts)
            repairs, suspects = repair_workspace(ws, quick, folder, drop_lost, services)
        releases, altered = inspection.sort_releases(ws.root)
        files, faults = _check_files(ws, releases, altered, quick, suspects)
        with snapshot(ws.catalog), no_garbage_collection():  # review may be writing to the catalog
            result = _check_catalog(ws, files, releases, faults, repaired=repairs is not None)
        if repairs:
            left = {item for fault in result.faults for item in fault.items}
            repairs = replace(repairs, unmended={path: why for path, why in repairs.unmended.items() if path in left})
        elif any("--repair" in fault.remedy for fault in result.faults):
            result = replace(result, next_command="verify --repair")
        return ws.report(replace(result, repairs=repairs))


def _check_files(
    ws: Workspace, releases: list[Path], altered: list[str], quick: bool, suspects: Collection[str] | None
) -> tuple[int, list[Finding]]:
    """`suspects` are the only photos and crops to look at after a repair."""
    checked, faults = inspection.inspect_files(ws, releases, quick, suspects), list[Finding]()
    for (kind, fault), paths in checked.faulty.items():
        if suspects is None:
            way = "gets them again from their originals" if kind == "Photos" else "cuts them again"
            remedy = f"`pipeline verify --repair` {way}."
        else:
            remedy = LOST_PHOTOS if kind == "Photos" else f"{BACKUP}."
        faults += found("files", f"{kind} are {fault}", remedy, paths)
    mendable = (
        "`pipeline verify --repair` mends a dataset.parquet of which there is a copy. " if suspects is None else ""
    )
    remedy = f"{mendable}{BACKUP}, or move their folders out of the workspace."
    faults += found("releases", "Releases have been altered", remedy, (f"releases/{name}" for name in altered))
    faults += found("runs", "Files of runs are missing or damaged", remedy, inspection.faulty_run_files(ws.root))
    caches = (f"cache/{path.name}" for path in inspection.damaged_caches(ws))
    faults += found("cache", "Caches are damaged", "`pipeline verify --repair` removes them.", caches)
    return checked.files, faults


def _check_catalog(
    ws: Workspace, files: int, releases: list[Path], faults: list[Finding], *, repaired: bool
) -> VerifyResult:
    catalog = ws.catalog
    current = is_up_to_date(ws)  # and so, since it runs them first, are the stages before it
    faults += rows.check_rows(catalog)
    for stage in rows.MUST_ADD_UP if current else ["ingest"]:
        faults += rows.check_counts(catalog, stage)
    notes = [] if current else ["The split is not up to date, so later counts were not checked. Run `pipeline split`."]
    for manifest in PHOTOS, CROPS, TAXA, DATASET:
        path = ws.manifest_path(manifest)
        if is_current(catalog, manifest, path):
            if not (repaired and current):  # else the repair has just compared or written all four
                faults += rows.check_manifest(catalog, manifest, path)
        elif current:
            notes.append(f"manifests/{path.name} is missing or not up to date. `pipeline split` writes it.")
    outdated = bool(notes)
    if dropped := dropped_photos(ws):
        notes.append(f"Not checked: {counted(len(dropped), 'lost photo')}, dropped from the dataset.")

    kinship = leaks.Kinship(catalog)
    snapshots = run_snapshots(ws.root)
    for table in snapshots:  # before observers join in: a run need not have been split by them
        faults += leaks.check_run(table, kinship)
    for release in releases:
        faults += leaks.check_release(release, kinship)
    samples = leaks.read_rows(ws.manifest_path(DATASET)) or []
    faults += _check_split(ws, samples, kinship, current)
    records = catalog.value("SELECT count(*) FROM records")
    counts = files, records, len(samples), len(snapshots)
    next_command = "split" if outdated and not faults else None
    return VerifyResult(not faults, *counts, faults, notes, len(release_names(ws.root)), next_command=next_command)


def _check_split(ws: Workspace, samples: list[leaks.Row], kinship: leaks.Kinship, current: bool) -> Iterator[Finding]:
    settings = ws.catalog.recall("split", {}).get("settings", {})
    if settings.get("group_by") == "observer":
        kinship.add_observers()
    yield from leaks.check_leaks(samples, kinship)
    if current:
        source = settings["test_source"]  # which outranks stability
        yield from leaks.check_stability(ws.catalog, samples, kinship, ("val",) if source else ("val", "test"))
        if source:
            yield from leaks.check_hold_out(ws.catalog, samples, kinship, source)
