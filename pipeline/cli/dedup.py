"""`pipeline dedup`."""

from pathlib import Path
from typing import Annotated

import typer

import pipeline
from pipeline.cli.cluster import RayOption
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude


def dedup(
    against: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also report which photos in this folder, such as a test set, are in yours."),
    ] = None,
    ray: RayOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Group the copies of each picture, and keep the best."""
    conclude(pipeline.dedup(workspace, against=against, ray=ray), as_json, workspace, None if against else "crop")
