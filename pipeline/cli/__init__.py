"""The `pipeline` command. Each subcommand is a few lines over the function of the same name in `pipeline`."""

import sqlite3
import sys

import typer

from pipeline.cli.ingest import ingest
from pipeline.cli.review import review
from pipeline.cli.split import split
from pipeline.cli.dedup import dedup
from pipeline.cli.taxonomy import taxonomy
from pipeline.cli.verify import verify
from pipeline.console import console
from taxonomy.errors import UserError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def overview() -> None:
    """From Latin names to a clean, leak-free image dataset and a trained classifier."""


app.command()(ingest)
app.command()(review)
app.command()(split)
app.command()(verify)
app.command()(taxonomy)
app.command()(dedup)


def main() -> None:
    try:
        app(prog_name="pipeline")
    except (UserError, OSError, sqlite3.OperationalError) as error:  # the last two: a full disk, no permission
        console.print(f"Error: {error}", style="red")
        sys.exit(1)
