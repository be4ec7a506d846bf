"""Verify: audits a workspace's files, rows and splits. It changes nothing."""

import hashlib
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from manifests.audit import leaks, rows
from manifests.audit.findings import Finding, found
from manifests.schemas import CROPS, DATASET, PHOTOS, TAXA
from pipeline.console import counted, progress
from pipeline.stages.split import is_up_to_date
from pipeline.threads import ahead
from pipeline.workspace import Workspace, WorkspaceLike, open_workspace

FILES_PER_TASK = 64
ITEMS_SHOWN = 5
STORED_FILES = {
    "Photos": ("SELECT path, bytes FROM photos", "Restore them from a backup or from their source."),
    "Crops": ("SELECT DISTINCT path, NULL FROM crops", "Restore them from a backup."),
}


@dataclass(frozen=True)
class VerifyResult:
    ok: bool
    files: int
    records: int
    samples: int
    runs: int
    faults: list[Finding]
    notes: list[str]  # what is merely not up to date

    def summary(self) -> str:
        verdict = counted(len(self.faults), "fault") if self.faults else "no fault"
        seen = zip(
            (self.files, self.records, self.samples, self.runs), ("file", "record", "sample", "run"), strict=True
        )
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
        files, faults = _check_files(ws, quick)
        ws.catalog.execute("BEGIN")  # one view of the catalog, though review may be writing to it
        try:
            return ws.report(_check_catalog(ws, files, faults))
        finally:
            ws.catalog.execute("ROLLBACK")


def _check_catalog(ws: Workspace, files: int, faults: list[Finding]) -> VerifyResult:
    catalog = ws.catalog
    current = is_up_to_date(ws)  # and so, since it runs them first, are the stages before it
    faults += rows.check_rows(catalog)
    for stage in rows.MUST_ADD_UP if current else ["ingest"]:
        faults += rows.check_counts(catalog, stage)
    notes = [] if current else ["The split is not up to date, so later counts were not checked. Run `pipeline split`."]
    for manifest in PHOTOS, CROPS, TAXA, DATASET:
        path = ws.manifest_path(manifest)
        if path.exists() and catalog.recall(f"manifest.{manifest.name}") == catalog.stamp(manifest.tables):
            faults += rows.check_manifest(catalog, manifest, path)
        elif current:
            notes.append(f"manifests/{path.name} is missing or not up to date. `pipeline split` writes it.")

    kinship = leaks.Kinship(catalog)
    snapshots = sorted((ws.root / "runs").glob("*/dataset.parquet"))
    for snapshot in snapshots:  # before observers join in: a run need not have been split by them
        faults += leaks.check_run(snapshot, kinship)
    samples = leaks.read_rows(ws.manifest_path(DATASET)) or []
    faults += _check_split(ws, samples, kinship, current)
    records = catalog.value("SELECT count(*) FROM records")
    return VerifyResult(not faults, files, records, len(samples), len(snapshots), faults, notes)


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


def _check_files(ws: Workspace, quick: bool) -> tuple[int, list[Finding]]:
    def inspect(batch: list[sqlite3.Row]) -> list[tuple[str, str | None]]:
        return [(path, _fault_of(ws.root / path, size, quick)) for path, size in batch]

    count, faults = 0, list[Finding]()
    for kind, (query, remedy) in STORED_FILES.items():
        files = ws.catalog.execute(query).fetchall()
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
        if not quick:
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != path.stem:
                    return "damaged"
    except FileNotFoundError:
        return "missing"
    except OSError:
        return "unreadable"
    return None
