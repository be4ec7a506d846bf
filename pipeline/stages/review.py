"""Review: shows a person the crops that need one, in FiftyOne or as a spreadsheet."""

import getpass
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from manifests.schemas import CROPS
from pipeline.console import counted, say
from pipeline.interrupts import termination_interrupts
from pipeline.reviewing.queue import Selection, selected_copies, selected_crops
from pipeline.reviewing.reasons import DUPLICATE
from pipeline.reviewing.status import ReviewStatus, review_status
from pipeline.reviewing.triage import triage
from pipeline.settings.review import ReviewSettings
from pipeline.stages.crop import crop
from pipeline.workspace import Workspace, WorkspaceLike, open_workspace
from taxonomy.errors import UserError

File = str | os.PathLike[str] | None
LOGGED = "SELECT (SELECT count(*) FROM decisions) + (SELECT count(*) FROM duplicate_decisions)"


@dataclass(frozen=True)
class ReviewResult:
    shown: int  # in the App, or in the exported file
    decisions: int
    exported: str | None
    status: ReviewStatus

    def summary(self) -> str:
        if self.exported:
            return (
                f"review: {counted(self.shown, 'crop')} written to {self.exported}. Fill in decision (accept, reject "
                "or unidentifiable), correct_species, sex or life_stage; a row left empty stays in the queue."
            )
        saved = [f"{counted(self.decisions, 'decision')} saved."] if self.shown or self.decisions else []
        return " ".join(["review:", *saved, *self.status.lines()])


def review(
    *,
    workspace: WorkspaceLike = None,
    species: str | Sequence[str] = (),
    reason: str | Sequence[str] = (),
    all_crops: bool = False,
    export: File = None,
    import_from: File = None,
    reviewer: str | None = None,
    port: int | None = None,
    wait: float | None = None,
    browser: bool = True,
) -> ReviewResult:
    """Opens the App on the queue, and returns when the person has finished; or writes or reads a spreadsheet.

    In a terminal, Enter ends it. Elsewhere, as in a notebook or a script, it ends once no browser has had the App open
    for `wait` seconds. An interrupt ends it anywhere. Each decision is saved as it is made.
    """
    if import_from and (export or species or reason or all_crops):
        raise UserError("--import reads its whole file, so it cannot go with --export, --species, --reason or --all.")
    with open_workspace(workspace, lock=False) as ws:
        settings = ws.settings.resolve(ReviewSettings, reviewer=reviewer, port=port, wait=wait)
        reviewer = settings.reviewer or getpass.getuser()
        with ws.locked():
            crop(workspace=ws)
            triage(ws, retry=not import_from)
            ws.emit(CROPS)
        selection = Selection.as_typed(ws.catalog, _listed(species), _listed(reason), all_crops)
        logged, shown = ws.catalog.value(LOGGED), 0
        if import_from:
            from pipeline.reviewing.spreadsheet import import_table

            import_table(ws, Path(import_from).expanduser(), reviewer)
        elif export:
            from pipeline.reviewing.spreadsheet import export_table

            shown = len(crops := selected_crops(ws.catalog, selection))
            export_table(ws, crops, Path(export).expanduser())
        elif shown := _count(ws, selection):
            _attend(ws, selection, settings, reviewer, browser)
        elif species or reason:
            say("No crop in the queue matches. --all adds the crops that are not queued.")
        decisions = ws.catalog.value(LOGGED) - logged
        return ws.finish(ReviewResult(shown, decisions, str(export) if export else None, review_status(ws.catalog)))


def _listed(values: str | Sequence[str]) -> Sequence[str]:
    return [values] if isinstance(values, str) else values


def _count(ws: Workspace, selection: Selection) -> int:
    copies = selected_copies(ws.catalog, selection) if DUPLICATE in selection.reasons else []
    return len(selected_crops(ws.catalog, selection)) + len(copies)


def _attend(ws: Workspace, selection: Selection, settings: ReviewSettings, reviewer: str, browser: bool) -> None:
    import webbrowser

    from pipeline.reviewing.session import running_app

    with suppress(KeyboardInterrupt), termination_interrupts():
        say(f"{review_status(ws.catalog).lines()[0]} Starting FiftyOne...")
        with running_app(ws.root, selection, reviewer, settings.port) as app:
            in_terminal = bool(sys.stdin and sys.stdin.isatty())
            ending = "Press Enter here when you have finished."
            if not in_terminal:
                ending = f"It closes after {settings.wait:g} s without a browser, or when interrupted."
            say(f"The App is open at {app.url}")
            say(f"Tick crops, then use the buttons beside them. Each decision is saved at once. {ending}")
            # On Linux with no screen, a text browser would take over the terminal.
            if browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ)):
                threading.Thread(target=webbrowser.open, args=[app.url], daemon=True).start()
            if in_terminal:
                app.wait_for_enter()
            else:
                app.wait_until_alone(settings.wait)
