"""`pipeline crop`."""

from typing import Annotated

import typer

from pipeline.cli.common import JsonOption, WorkspaceOption, conclude
from pipeline.stages import crop as stage


def crop(
    whole: Annotated[
        bool | None, typer.Option("--whole/--no-whole", help="The photos are already crops: take each as it is.")
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the animals and crop them."""
    conclude(stage.crop(workspace=workspace, whole=whole), as_json, workspace, "review")
