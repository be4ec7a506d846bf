"""The `pipeline` command. Each subcommand is a few lines over the function of the same name in `pipeline`."""

import sqlite3
import sys

import typer

from pipeline.cli.compare import compare
from pipeline.cli.crop import crop
from pipeline.cli.dedup import dedup
from pipeline.cli.detector import detector
from pipeline.cli.evaluate import evaluate
from pipeline.cli.export import export
from pipeline.cli.export_model import export_model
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

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def overview() -> None:
    """From Latin names to a clean, leak-free image dataset and a trained classifier."""


BUILDING = (demo, run, ingest, dedup, crop, review, split, train)
USING = (evaluate, compare, report, predict, serve, release)
for command in *BUILDING, *USING, status, verify, taxonomy:
    app.command()(command)
export.command("model")(export_model)
app.add_typer(export, name="export")
app.add_typer(detector, name="detector")


def main() -> None:
    try:
        app(prog_name="pipeline")
    except (UserError, OSError, sqlite3.OperationalError) as error:  # the last two: a full disk, no permission
        console.print(f"Error: {error}", style="red")
        sys.exit(1)
