"""What `report` returns. It is remembered, so that a page that would come out the same is not made again."""

import os
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

from manifests.catalog import BUSY_TIMEOUT_SECONDS
from pipeline.reporting.funnel import Step
from pipeline.stages.split_result import listed
from pipeline.workspace import Workspace


@dataclass(frozen=True)
class Want:
    species: str
    has: int
    lacks: int  # to leave the few-shot group
    pending: int  # what a review might supply
    reasons: list[str]


@dataclass(frozen=True)
class ReportResult:
    report: Path
    funnel: list[Step]
    species: int
    need_photos: list[Want]
    notes: list[str]
    next_command: str

    def summary(self) -> str:
        steps = ", ".join(f"{step.count:,} {step.name.lower()}" for step in self.funnel if step.count)
        lines = [f"report: {self.species:,} species; {steps or 'no record'}."]
        if names := [want.species for want in self.need_photos]:
            lines.append(f"More photos are needed of {len(names):,} species: {listed(names)}.")
        return "\n  ".join([*lines, *self.notes, f"Open {self.report}"])


def page_stamp(ws: Workspace, path: Path, notes: list[str]) -> str:
    """All that the page depends on, but for its pictures."""
    tables = ws.catalog.mapping("SELECT name, revision FROM revisions")
    return ws.catalog.stamp(tables, [version("butterfly-pipeline"), str(ws.root), str(path), notes])


def recall_report(ws: Workspace, stamp: str, path: Path) -> ReportResult | None:
    last = ws.catalog.recall("report", {})
    if last.get("stamp") != stamp or last["files"] != _states(last["files"]):
        return None
    result = last["result"]
    steps, wants = [Step(**one) for one in result["funnel"]], [Want(**one) for one in result["need_photos"]]
    return ReportResult(**result | {"report": path, "funnel": steps, "need_photos": wants})


def remember_report(ws: Workspace, stamp: str, result: ReportResult, pictures: Iterable[str]) -> None:
    files = _states([str(result.report), *(str(ws.root / path) for path in pictures)])
    ws.catalog.execute("PRAGMA busy_timeout = 0")  # not worth waiting for a stage that is writing
    with suppress(sqlite3.OperationalError):
        ws.catalog.remember("report", {"stamp": stamp, "files": files, "result": asdict(result) | {"report": None}})
    ws.catalog.execute(f"PRAGMA busy_timeout = {1000 * BUSY_TIMEOUT_SECONDS}")


def _states(files: Iterable[str]) -> dict[str, list[int] | None]:
    states: dict[str, list[int] | None] = dict.fromkeys(files)
    for file in states:
        with suppress(OSError):
            state = os.stat(file)  # noqa: PTH116
            states[file] = [state.st_size, state.st_mtime_ns]
    return states
