"""`pipeline train`."""

from typing import Annotated

import typer

import pipeline
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude

EpochsOption = Annotated[int | None, typer.Option(metavar="N", help="Passes over the training split.")]


def train(
    name: Annotated[str | None, typer.Option(help="The run's folder under runs/. Default: run-1, run-2, ...")] = None,
    recipe: Annotated[
        str | None, typer.Option(help="'default', sized to this device, or 'paper': two ResNeSt-50s, as published.")
    ] = None,
    backbone: Annotated[str | None, typer.Option(help="A timm network, such as resnet50.a1_in1k.")] = None,
    epochs: EpochsOption = None,
    batch_size: Annotated[int | None, typer.Option(metavar="N", help="Crops per step.")] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Seeds the heads, the order and the augmentation.")
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train PLN-DPM, and score it on the test split."""
    result = pipeline.train(
        workspace=workspace,
        name=name,
        recipe=recipe,
        backbone=backbone,
        epochs=epochs,
        batch_size=batch_size,
        seed=seed,
    )
    conclude(result, as_json, workspace, "status")
