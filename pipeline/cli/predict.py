"""`pipeline predict`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import pipeline
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude
from pipeline.predicting.answers import SURE
from pipeline.predicting.tables import table_text

RunOption = Annotated[str | None, typer.Option(metavar="NAME", help="The run to use. Default: the newest finished.")]
ModelOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A folder from `pipeline export model`. It needs no workspace.")
]
DetectorOption = Annotated[
    str | None, typer.Option(metavar="FILE", help="Another trained detector, or 'teacher'. Default: the model's own.")
]
SureOption = Annotated[float, typer.Option(metavar="P", help="Answer with the deepest taxon that is this probable.")]
WholeOption = Annotated[bool, typer.Option("--whole", help="The photos are already crops: do not search them.")]
QuickOption = Annotated[
    bool, typer.Option("--quick", help="Use the Faster R-CNN alone, with no second opinion from OWL-ViT.")
]


def predict(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Photos, or folders of them.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write a .csv, .json or .parquet file.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file if it exists.")] = False,
    run: RunOption = None,
    model: ModelOption = None,
    detector: DetectorOption = None,
    sure: SureOption = SURE,
    whole: WholeOption = False,
    quick: QuickOption = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find and name the animals in new photos."""
    result = pipeline.predict(
        *paths,
        workspace=workspace,
        run=run,
        model=model,
        detector=detector,
        sure=sure,
        whole=whole,
        quick=quick,
        output=output,
        overwrite=overwrite,
        keep=as_json or not output,
    )
    if not (as_json or output):
        print(table_text(result.photos), flush=True)
    chosen = f" --model {shlex.quote(str(model))}" if model else f" --run {run}" if run else ""
    conclude(result, as_json, workspace, f"serve{chosen}")
