"""`pipeline review`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli.common import JsonOption, WorkspaceOption, conclude
from pipeline.reviewing.reasons import ADVICE
from pipeline.stages import review as stage


def review(
    species: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this species. May be repeated.")
    ] = None,
    reason: Annotated[
        list[str] | None,
        typer.Option(
            "--reason", metavar="REASON", help=f"Only this reason. May be repeated. One of: {', '.join(ADVICE)}."
        ),
    ] = None,
    all_crops: Annotated[bool, typer.Option("--all", help="Also the crops that are not queued.")] = False,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Write a spreadsheet to fill in, instead of opening the App."),
    ] = None,
    import_from: Annotated[
        Path | None, typer.Option("--import", metavar="FILE.csv", help="Read the decisions of a filled spreadsheet.")
    ] = None,
    reviewer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who decides, for the log. Default: your login name.")
    ] = None,
    port: Annotated[
        int | None, typer.Option("--port", metavar="PORT", help="The App's port. Default: 5151, or any free one.")
    ] = None,
    wait: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="With no terminal, end after this long without a browser. Default: 60."),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the App in your browser.")] = True,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Open FiftyOne on the crops that need a person."""
    result = stage.review(
        workspace=workspace,
        species=species or (),
        reason=reason or (),
        all_crops=all_crops,
        export=export,
        import_from=import_from,
        reviewer=reviewer,
        port=port,
        wait=wait,
        browser=browser,
    )
    conclude(result, as_json, workspace, f"review --import {shlex.quote(str(export))}" if export else "split")
