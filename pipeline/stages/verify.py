"""Verify: audits a workspace's files, rows, splits and releases. It changes nothing."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from manifests.audit import leaks, rows
from manifests.audit.findings import Finding, found
from manifests.parquet import is_current
from manifests.schemas import CROPS, DATASET, PHOTOS, TAXA
from pipeline.console import counted, progress
from pipeline.releases import file_hash, release_dataset, release_names
from pipeline.stages.split import is_up_to_date
from pipeline.threads import ahead
from pipeline.workspace import Workspace, WorkspaceLike, open_workspace
from taxonomy.errors import UserError

FILES_PER_TASK = 64
ITEMS_SHOWN = 5

File = tuple[str, int | None]  # its path, and its size if that is known


@dataclass(frozen=True)
class VerifyResult:
    ok: bool
    files: int
    records: int
    samples: int
    runs: int
    faults: list[Finding]
    notes: list[str]  # what is merely not up to date
    releases: int = 0

    def summary(self) -> str:
        verdict = counted(len(self.faults), "fault") if self.faults else "no fault"
        seen = [(self.files, "file"), (self.records, "record"), (self.samples, "sample"), (self.runs, "run")]
        seen += [(self.releases, "release")] if self.releases else []
        lines = [
            f"verify: {verdict} in {', '.join(counted(*pair) for pair in seen) if self.records else 'the catalog'}."
        ]
        for fault in self.faults:
            lines.append(f"{fault.problem} ({len(fault.items):,}). {fault.remedy}")
            lines += [f"  {item}" for item in fault.items[:ITEMS_SHOWN]]
            if len(fault.items) > ITEMS_SHOWN:
                lines.append(f"  and {len(fault.items) - ITEMS_SHOWN:,} more, which --json lists")
        return "\n  ".join(lines + self.notes)


def verify(*, workspace: WorkspaceLike = None, quick: bool = False) -> VerifyResult:
    """Returns the faults that it finds, and does not raise for them. `quick` does not read the photos and crops."""
    with open_workspace(workspace) as ws:
        try:
            damage = list(rows.check_pages(ws.catalog))
        except sqlite3.DatabaseError as error:
            damage = [Finding("catalog", "The catalog is damaged", rows.RESTORE, [str(error)])]
        if damage:  # nothing else that it says can be trusted
            return ws.report(VerifyResult(False, 0, 0, 0, 0, damage, []))
        releases, altered = _check_releases(ws.root)
        files, faults = _check_files(ws, releases, quick)
        ws.catalog.execute("BEGIN")  # one view of the catalog, though review may be writing to it
        try:
            return ws.report(_check_catalog(ws, files, releases, faults + altered))
        finally:
            ws.catalog.execute("ROLLBACK")


def _check_catalog(ws: Workspace, files: int, releases: list[Path], faults: list[Finding]) -> VerifyResult:
    catalog = ws.catalog
    current = is_up_to_date(ws)  # and so, since it runs them first, are the stages before it
    faults += rows.check_rows(catalog)
    for stage in rows.MUST_ADD_UP if current else ["ingest"]:
        faults += rows.check_counts(catalog, stage)
    notes = [] if current else ["The split is not up to date, so later counts were not checked. Run `pipeline split`."]
    for manifest in PHOTOS, CROPS, TAXA, DATASET:
        path = ws.manifest_path(manifest)
        if is_current(catalog, manifest, path):
            faults += rows.check_manifest(catalog, manifest, path)
        elif current:
            notes.append(f"manifests/{path.name} is missing or not up to date. `pipeline split` writes it.")

    kinship = leaks.Kinship(catalog)
    snapshots = sorted((ws.root / "runs").glob("*/dataset.parquet"))
    for snapshot in snapshots:  # before observers join in: a run need not have been split by them
        faults += leaks.check_run(snapshot, kinship)
    for release in releases:
        faults += leaks.check_release(release, kinship)
    samples = leaks.read_rows(ws.manifest_path(DATASET)) or []
    faults += _check_split(ws, samples, kinship, current)
    records = catalog.value("SELECT count(*) FROM records")
    return VerifyResult(
        not faults, files, records, len(samples), len(snapshots), faults, notes, len(release_names(ws.root))
    )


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


def _check_releases(root: Path) -> tuple[list[Path], list[Finding]]:
    """The tables of the sound releases, and a finding for the others."""
    sound, altered = [], []
    for name in release_names(root):
        try:
            sound.append(release_dataset(root, name))
        except UserError:
            altered.append(f"releases/{name}")
    remedy = "Restore them from a backup, or move them out of the workspace."
    return sound, list(found("releases", "Releases have been altered", remedy, altered))


def _stored_files(ws: Workspace, releases: list[Path]) -> Iterator[tuple[str, str, list[File]]]:
    """Each kind of file, with its remedy."""
    photos = ws.catalog.mapping("SELECT path, bytes FROM photos")
    yield "Photos", "Restore them from a backup or from their source.", list(photos.items())
    crops = ws.catalog.mapping("SELECT path, NULL FROM crops")
    yield "Crops", "Restore them from a backup.", list(crops.items())
    if releases:
        import pyarrow.parquet as pq

        earlier = {path for one in releases for path in pq.ParquetFile(one).read(["path"])[0].to_pylist()}.difference(
            crops
        )
        yield "Crops of releases", "Restore them from a backup.", [(path, None) for path in earlier]


def _check_files(ws: Workspace, releases: list[Path], quick: bool) -> tuple[int, list[Finding]]:
    def inspect(batch: list[File]) -> list[tuple[str, str | None]]:
        return [(path, _fault_of(ws.root / path, size, quick)) for path, size in batch]

    count, faults = 0, list[Finding]()
    for kind, remedy, files in _stored_files(ws, releases):
        batches = (files[start : start + FILES_PER_TASK] for start in range(0, len(files), FILES_PER_TASK))
        bad = defaultdict(list)
        with progress(f"Checking {kind.lower()}", len(files)) as advance:
            for batch in ahead(inspect, batches):
                for path, fault in batch:
                    if fault:
                        bad[fault].append(path)
                advance(len(batch))
        for fault, paths in sorted(bad.items()):
            faults += found("files", f"{kind} are {fault}", remedy, paths)
        count += len(files)
    return count, faults


def _fault_of(path: Path, size: int | None, quick: bool) -> str | None:
    """Photos and crops are named by the SHA-256 of their bytes."""
    try:
        actual = path.stat().st_size
        if not actual or size not in (None, actual):
            return "damaged"
        if not quick and file_hash(path) != path.stem:
            return "damaged"
    except FileNotFoundError:
        return "missing"
    except OSError:
        return "unreadable"
    return None
