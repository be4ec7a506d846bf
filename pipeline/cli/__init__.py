"""The `pipeline` command. Each subcommand is a few lines over the function of the same name in `pipeline`."""

import shlex
import sqlite3
import sys
from collections.abc import Callable
from importlib import metadata
from typing import Annotated

import typer

from pipeline.cli.compare import compare
from pipeline.cli.crop import crop
from pipeline.cli.dedup import dedup
from pipeline.cli.detector import detector
from pipeline.cli.evaluate import evaluate
from pipeline.cli.export import export
from pipeline.cli.export_model import export_model
from pipeline.cli.help import Command, Group
from pipeline.cli.ingest import ingest
from pipeline.cli.predict import predict
from pipeline.cli.release import release
from pipeline.cli.report import report
from pipeline.cli.review import review
from pipeline.cli.run import demo, run
from pipeline.cli.serve import serve
from pipeline.cli.split import split
from pipeline.cli.status import status
from pipeline.cli.taxonomy import taxonomy
from pipeline.cli.train import train
from pipeline.cli.verify import verify
from pipeline.console import console
from taxonomy.errors import UserError

PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Build a dataset": (taxonomy, ingest, dedup, crop, review, split),
    "Check and publish it": (status, report, verify, release),
    "Train and use a model": (train, evaluate, compare, predict, serve),
    "Do it all at once": (run, demo),
}

app = typer.Typer(
    cls=Group,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"butterfly-pipeline {metadata.version('butterfly-pipeline')}")
        raise typer.Exit


@app.callback()
def overview(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
    misplaced: Annotated[str | None, typer.Option("--workspace", "-w", hidden=True)] = None,
) -> None:
    """From Latin names to a clean, leak-free image dataset and a trained classifier.

    A whole job is ingest, review, split, train. Each runs the stages that it needs.
    """
    if misplaced is not None:
        raise UserError(f"Put -w after the command: pipeline {context.invoked_subcommand} -w {shlex.quote(misplaced)}")


for panel, commands in PANELS.items():
    for command in commands:
        app.command(cls=Command, rich_help_panel=panel)(command)
export.command("model", cls=Command)(export_model)
app.add_typer(detector, name="detector", cls=Group, rich_help_panel="Build a dataset")
app.add_typer(export, name="export", cls=Group, rich_help_panel="Check and publish it")


def main() -> None:
    try:
        app(prog_name="pipeline")
    except (UserError, OSError, sqlite3.OperationalError) as error:  # the last two: a full disk, no permission
        console.print(f"Error: {error}", style="red")
        sys.exit(1)
