"""`pipeline evaluate`."""

from typing import Annotated

import typer

import pipeline
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude


def evaluate(
    run: Annotated[
        str | None, typer.Argument(metavar="RUN", help="The run's name. Default: the newest finished run.")
    ] = None,
    on: Annotated[
        str | None,
        typer.Option(metavar="WORKSPACE", help="Score another collection instead, without copies of training photos."),
    ] = None,
    release: Annotated[
        str | None, typer.Option(metavar="NAME", help="Score that release's test split instead, likewise.")
    ] = None,
    report: Annotated[bool, typer.Option(help="Draw report.html, with UMAP and Grad-CAM.")] = True,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a trained run in depth, and write metrics.json, predictions.parquet and report.html."""
    result = pipeline.evaluate(run, workspace=workspace, on=on, release=release, report=report)
    conclude(result, as_json, workspace, "predict PHOTOS")
