"""`pipeline crop`."""

from typing import Annotated

import typer

import pipeline
from pipeline.cli.cluster import RayOption
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude

TargetOption = Annotated[
    str | None,
    typer.Option(metavar="ANIMAL", help="What to look for, in English. Default: auto, by the taxon's order."),
]
WholeOption = Annotated[bool | None, typer.Option(help="The photos are already crops: take each as it is.")]


def crop(
    target: TargetOption = None,
    larvae: Annotated[bool | None, typer.Option(help="Take larvae too. Default: adults only.")] = None,
    whole: WholeOption = None,
    margin: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Added to each side of a box. Default: 0.1 of its size.")
    ] = None,
    detector: Annotated[
        str | None, typer.Option(metavar="FILE", help="A trained detector, or 'teacher'. Default: auto.")
    ] = None,
    ray: RayOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the animals and crop them."""
    result = pipeline.crop(
        workspace=workspace, target=target, larvae=larvae, whole=whole, margin=margin, detector=detector, ray=ray
    )
    conclude(result, as_json, workspace, "review")
