"""Groups the copies of each picture and keeps the best."""

import os
from dataclasses import dataclass
from pathlib import Path

from pipeline.cluster.workers import working_on
from pipeline.console import counted, warn
from pipeline.naming.map_file import is_applied
from pipeline.settings.dedup import DedupSettings
from pipeline.stages.naming import apply_name_map
from pipeline.stages.overlap import Overlap, overlap_with, photos_under
from pipeline.workspace import Workspace, WorkspaceLike, open_workspace

INPUTS = (
    "records",
    "names",
    "taxa",
    "photos",
    "fingerprints",
    "links",
    "decisions",
    "duplicate_decisions",
    "verdicts",
    "pictures",
)


@dataclass(frozen=True)
class DedupResult:
    """Counts of records: `photos` is the sum of the next four."""

    photos: int
    kept: int
    duplicates: int
    conflicts: int
    rejected: int
    bursts: int  # pairs that are both kept, and share a split
    searched: int  # files that this run matched
    overlap: Overlap | None = None

    def summary(self) -> str:
        parts = [f"{self.kept:,} kept", counted(self.duplicates, "duplicate")]
        if self.conflicts:
            parts.append(f"{self.conflicts:,} in a label conflict")
        if self.rejected:
            parts.append(f"{self.rejected:,} rejected (blank, placeholder or unreadable)")
        text = f"dedup: {counted(self.photos, 'photo')}: {', '.join(parts)}."
        if self.bursts:
            text += f" {counted(self.bursts, 'pair')} of near-identical shots will share a split."
        return f"{text}\n{self.overlap.summary()}" if self.overlap else text


def dedup(
    workspace: WorkspaceLike = None, *, against: str | os.PathLike[str] | None = None, ray: str | None = None
) -> DedupResult:
    """Finds copies, label conflicts and placeholders among the photos that are new since the last run.

    With `against`, it also reports which photos in that folder are in this dataset, and changes nothing for them.
    `ray` is the address of a cluster that does the per-photo work.
    """
    with open_workspace(workspace) as ws, working_on(ray, ws.root):
        folder = None if against is None else Path(against).expanduser().absolute()
        files = photos_under(folder) if folder else []
        apply_name_map(ws)
        last, worked = ws.catalog.recall("dedup", {}), not is_up_to_date(ws)
        searched = 0
        if worked:
            from pipeline.matching.linking import Linker
            from pipeline.matching.verdicts import write_verdicts

            records = ws.catalog.stamp(["records"])
            linker = Linker(ws)
            linker.run()
            write_verdicts(ws.catalog, ws.settings.resolve(DedupSettings), linker.unreadable)
            searched = linker.matched
            last = {"stamp": _stamp(ws), "counts": _counts(ws)}
            # The next run must look whether the files are back, and match a sighting that was added meanwhile.
            if linker.unreadable or records != ws.catalog.stamp(["records"]):
                del last["stamp"]
            if linker.unreadable:
                _report_unreadable(ws, sorted(linker.unreadable))
            ws.catalog.remember("dedup", last)
        overlap = overlap_with(ws, folder, files) if folder else None
        return ws.finish(DedupResult(**last["counts"], searched=searched, overlap=overlap), worked=worked)


def is_up_to_date(ws: Workspace) -> bool:
    return is_applied(ws) and ws.catalog.recall("dedup", {}).get("stamp") == _stamp(ws)


def _stamp(ws: Workspace) -> str:
    return ws.catalog.stamp(INPUTS, ws.settings.resolve(DedupSettings).model_dump())


def _counts(ws: Workspace) -> dict[str, int]:
    by_status = ws.catalog.mapping("SELECT status, count(*) FROM verdicts GROUP BY status")
    return {
        "photos": sum(by_status.values()),
        "kept": by_status.get("kept", 0),
        "duplicates": by_status.get("duplicate", 0),
        "conflicts": by_status.get("conflict", 0),
        "rejected": by_status.get("rejected", 0),
        "bursts": ws.catalog.value(
            """SELECT count(*) FROM links
               JOIN pictures a ON a.photo_id = photo_a JOIN pictures b ON b.photo_id = photo_b
               WHERE a.duplicate_group != b.duplicate_group AND kind != 'published'"""
        ),
    }


def _report_unreadable(ws: Workspace, photos: list[str]) -> None:
    first = ws.root / ws.catalog.value("SELECT path FROM photos WHERE photo_id = ?", photos[:1])
    warn(
        f"Left out {counted(len(photos), 'stored photo')} that went missing or got damaged, such as {first}. "
        "Run `pipeline verify --repair`, and then this again."
    )
