"""The options and the ending that all commands share."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from pipeline.console import console

FOR_REAL = "the same command without --dry-run"

WorkspaceOption = Annotated[
    Path | None,
    typer.Option(
        "--workspace", "-w", metavar="DIR", help="The dataset's folder. Default: $PIPELINE_WORKSPACE, or ./dataset."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON on standard output.")]


def conclude(result: Any, as_json: bool, workspace: Path | None, next_command: str | None) -> None:
    """Prints the result, a dataclass, if asked, and names the command to run next."""
    if as_json:
        print(json.dumps(asdict(result), indent=2, default=str))
    if next_command:
        where = f" -w {shlex.quote(str(workspace))}" if workspace else ""
        suggest(f"pipeline {next_command}{where}")


def suggest(step: str) -> None:
    console.print(f"Next: {step}", style="bold")
