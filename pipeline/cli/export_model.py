"""`pipeline export model`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import pipeline
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude
from pipeline.cli.predict import DetectorOption, QuickOption, RunOption


def export_model(
    to: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A new or empty folder. Default: exports/model-RUN in the workspace."),
    ] = None,
    run: RunOption = None,
    detector: DetectorOption = None,
    quick: QuickOption = False,
    onnx: Annotated[bool, typer.Option("--onnx", help="Also write ONNX files, checked against torch.")] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a run as one folder that predict and serve take with --model."""
    result = pipeline.export_model(to=to, workspace=workspace, run=run, detector=detector, quick=quick, onnx=onnx)
    conclude(result, as_json, None, f"predict PHOTO --model {shlex.quote(str(result.folder))}")
