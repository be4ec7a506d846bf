"""`pipeline release`."""

from typing import Annotated

import typer

import pipeline
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude
from pipeline.stages.release import list_releases
from taxonomy.errors import UserError


def release(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Such as v1. With none: lists them.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="NAME", help="The release to compare with. Default: the last one.")
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Freeze the dataset as a hashed version that train, evaluate and export can name, and show what changed."""
    if name is not None:
        result = pipeline.release(name, workspace=workspace, since=since)
        conclude(result, as_json, workspace, f"export --release {name}")
    elif since is not None:
        raise UserError(f"--since compares two releases. Name the other too: pipeline release NAME --since {since}")
    else:
        conclude(list_releases(workspace=workspace), as_json, workspace, "release NAME")
