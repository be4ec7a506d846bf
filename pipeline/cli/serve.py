"""`pipeline serve`."""

from typing import Annotated

import typer

import pipeline
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude
from pipeline.cli.predict import DetectorOption, ModelOption, QuickOption, RunOption, SureOption, WholeOption
from pipeline.predicting.answers import SURE
from pipeline.serving.address import LOOPBACK, USUAL_PORT


def serve(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="0.0.0.0 opens it to your network, behind a token.")
    ] = LOOPBACK,
    port: Annotated[
        int | None, typer.Option("--port", metavar="PORT", help=f"Default: {USUAL_PORT}, or any free one.")
    ] = None,
    token: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="A token of your own, or $PIPELINE_TOKEN. Default: a new one, off loopback."),
    ] = None,
    sightings: Annotated[bool, typer.Option(help="Let visitors send photos to the workspace, for review.")] = True,
    run: RunOption = None,
    model: ModelOption = None,
    detector: DetectorOption = None,
    sure: SureOption = SURE,
    whole: WholeOption = False,
    quick: QuickOption = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Serve a page that names photos from a phone, and a JSON API."""
    result = pipeline.serve(
        host=host,
        port=port,
        token=token,
        sightings=sightings,
        run=run,
        model=model,
        detector=detector,
        sure=sure,
        whole=whole,
        quick=quick,
        workspace=workspace,
    )
    conclude(result, as_json, workspace, "review --reason sighting" if result.sightings else None)
