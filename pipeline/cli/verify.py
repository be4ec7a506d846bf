"""`pipeline verify`."""

from typing import Annotated

import typer

import pipeline
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude


def verify(
    quick: Annotated[
        bool, typer.Option("--quick", help="Check only that photos and crops are there, without reading them.")
    ] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check that the files, rows and splits are sound. Changes nothing, and exits with 1 on a fault."""
    result = pipeline.verify(workspace=workspace, quick=quick)
    conclude(result, as_json, workspace, "split" if result.ok and result.notes else None)
    if not result.ok:
        raise typer.Exit(1)
