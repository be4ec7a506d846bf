"""`pipeline train`."""

import os
from pathlib import Path
from typing import Annotated, get_args

import typer

import pipeline
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude
from pipeline.settings.train import MethodName

EpochsOption = Annotated[int | None, typer.Option(metavar="N", help="Passes over the training split.")]
RECIPES = (
    "default, sized to this device; quick, which trains heads on frozen features; fine-tune, a whole light network; "
    "paper or insects, as the two papers publish them."
)


def train(
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="The run's folder under runs/. Default: run-1, run-2, ..."),
    ] = None,
    recipe: Annotated[str | None, typer.Option(metavar="NAME", help=RECIPES)] = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"{', '.join(get_args(MethodName))}. Default: the first.")
    ] = None,
    backbone: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A timm network such as resnet50.a1_in1k, a model's folder, or bioclip."),
    ] = None,
    weights: Annotated[Path | None, typer.Option(metavar="FILE", help="The backbone's pretrained weights.")] = None,
    teacher: Annotated[str | None, typer.Option(metavar="RUN", help="A finished run to distil.")] = None,
    release: Annotated[str | None, typer.Option(metavar="NAME", help="Train on this frozen version.")] = None,
    epochs: EpochsOption = None,
    batch_size: Annotated[int | None, typer.Option(metavar="N", help="Crops per step, over all processes.")] = None,
    learning_rate: Annotated[float | None, typer.Option(metavar="RATE", help="Of the pretrained layers.")] = None,
    side: Annotated[int | None, typer.Option(metavar="PIXELS", help="The size of the network's input.")] = None,
    keep_rate: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Of the samples that the peers agree on.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Seeds the heads, the order and the augmentation.")
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a classifier, PLN-DPM unless told otherwise, and score it on the test split."""
    result = pipeline.train(
        workspace=workspace,
        name=name,
        recipe=recipe,
        method=method,
        backbone=backbone,
        weights=weights,
        teacher=teacher,
        release=release,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        side=side,
        keep_rate=keep_rate,
        seed=seed,
    )
    if os.environ.get("RANK", "0") == "0":  # under torchrun, only the first process speaks
        conclude(result, as_json, workspace, f"evaluate {result.name}")
