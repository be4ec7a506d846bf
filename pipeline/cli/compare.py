"""`pipeline compare`."""

from pathlib import Path
from typing import Annotated

import typer

import pipeline
from pipeline.cli.common import FOR_REAL, JsonOption, WorkspaceOption, conclude, suggest


def compare(
    runs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="RUN",
            help="Finished runs; or a study to train: a .toml file, paper-a or paper-b. Default: all finished runs.",
        ),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="The folder under comparisons/. Default: runs, or the study's."),
    ] = None,
    on: Annotated[Path | None, typer.Option(metavar="WORKSPACE", help="Also score another collection.")] = None,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="MODEL", help="Leave a study's model out. Repeat it.")
    ] = None,
    seed: Annotated[list[int] | None, typer.Option(metavar="N", help="In place of a study's seeds. Repeat it.")] = None,
    epochs: Annotated[int | None, typer.Option(metavar="N", help="In place of a study's epochs.")] = None,
    release: Annotated[str | None, typer.Option(metavar="NAME", help="Train a study on this frozen version.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check a study and list its runs; train none.")] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Set runs side by side, or train a whole study first. Writes a page and CSV tables."""
    result = pipeline.compare(
        *runs or (),
        workspace=workspace,
        name=name,
        on=on,
        skip=skip or (),
        seeds=seed or (),
        epochs=epochs,
        release=release,
        dry_run=dry_run,
    )
    best = max(result.models, key=lambda row: row["top1"], default=None)
    conclude(result, as_json, workspace, f"evaluate {result.runs[best['model']][0]}" if best else None)
    if dry_run:
        suggest(FOR_REAL)
