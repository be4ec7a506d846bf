"""`pipeline report`."""

from pathlib import Path
from typing import Annotated

import typer

import pipeline
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude


def report(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: report.html in the workspace.")
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the dataset's page: its funnel, long tail, sources and splits, and the species that need more photos."""
    result = pipeline.report(workspace=workspace, output=output)
    conclude(result, as_json, workspace, result.next_command)
