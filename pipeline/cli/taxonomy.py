"""`pipeline taxonomy`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import pipeline
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude


def taxonomy(
    checklist: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE", help="A list of species, or one name in quotes. Default: the dataset's own names."
        ),
    ] = None,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="Ask the services again, and show what would change.")
    ] = False,
    apply: Annotated[bool, typer.Option("--apply", help="Make the changes that --refresh showed.")] = False,
    subspecies: Annotated[bool, typer.Option("--subspecies", help="Show each subspecies of FILE as a class.")] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Ask no service: use the genus table.")] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the resolved tree of a checklist or of the dataset, without fetching a photo."""
    result = pipeline.taxonomy(
        checklist,
        workspace=workspace,
        refresh=refresh,
        apply=apply,
        subspecies=subspecies or None,
        offline=offline or None,
    )
    if result.taxa and not (as_json or refresh or apply):
        print(result.tree())
    if checklist:
        following = f"ingest {shlex.quote(str(checklist))}" + (" --subspecies" if subspecies else "")
    else:
        following = "taxonomy --apply" if result.changes and not result.applied else "status"
    conclude(result, as_json, workspace, following)
