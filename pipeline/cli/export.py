"""`pipeline export`, which is also the parent of `pipeline export model`."""

from pathlib import Path
from typing import Annotated

import typer

import pipeline
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude, suggest
from taxonomy.errors import UserError

export = typer.Typer()


@export.callback(invoke_without_command=True)
def export_dataset(
    context: typer.Context,
    format: Annotated[
        str | None,
        typer.Option(
            "--format", metavar="NAME", help="folders (the default), parquet (Hugging Face), webdataset or coco."
        ),
    ] = None,
    to: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A new or empty folder. Default: one in the workspace's exports/."),
    ] = None,
    release: Annotated[
        str | None, typer.Option(metavar="NAME", help="Export this release, and not the dataset as it is now.")
    ] = None,
    allow_licenses: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SET",
            help="Whose pixels to include: commercial, open (the default: all that allow sharing crops), cc, "
            "any (for your own use), or codes: cc0,cc-by. The others go as links.",
        ),
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the dataset for other tools, with its card and credits. `export model` writes a trained model."""
    if command := context.invoked_subcommand:
        if format or to or release or allow_licenses or workspace or as_json:  # they would be passed over
            raise UserError(f"Put the options after `{command}`: pipeline export {command} [OPTIONS]")
        return
    result = pipeline.export(
        format or "folders", workspace=workspace, to=to, release=release, allow_licenses=allow_licenses or "open"
    )
    conclude(result, as_json, workspace, None)
    suggest(f"read {result.folder / 'README.md'}, which shows how to load and cite it")
