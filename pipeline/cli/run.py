"""`pipeline run` and `pipeline demo`."""

from pathlib import Path
from typing import Annotated

import typer

import pipeline
from pipeline.cli.cluster import RayOption
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude
from pipeline.cli.crop import TargetOption, WholeOption
from pipeline.cli.train import EpochsOption
from pipeline.stages.demo import DEMO_FOLDER


def run(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(metavar="INPUT", help="Latin names, checklists or folders, as for ingest."),
    ] = None,
    per_species: Annotated[
        int | None, typer.Option(metavar="N", help="Photos to get of each species. Default: 500.")
    ] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Contact no photo or name service.")] = False,
    target: TargetOption = None,
    whole: WholeOption = None,
    ratio: Annotated[
        tuple[str, str, str] | None, typer.Option(metavar="A B C", help="Train, val and test. Default: 0.6 0.1 0.3.")
    ] = None,
    epochs: EpochsOption = None,
    ray: RayOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run every stage from ingest through train, without stopping for review."""
    result = pipeline.run(
        *inputs or [],
        workspace=workspace,
        per_species=per_species,
        offline=offline or None,
        target=target,
        whole=whole,
        ratio=ratio,
        epochs=epochs,
        ray=ray,
    )
    conclude(result, as_json, workspace, "review" if result.crop.pending else "evaluate")


def demo(
    workspace: Annotated[
        Path, typer.Option("--workspace", "-w", metavar="DIR", help="A folder for the demo alone.")
    ] = Path(DEMO_FOLDER),
    as_json: JsonOption = False,
) -> None:
    """Draw a small collection, and take it through every stage."""
    conclude(pipeline.demo(workspace=workspace), as_json, workspace, "review")
