"""`pipeline verify`."""

from pathlib import Path
from typing import Annotated

import typer

import pipeline
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude


def verify(
    quick: Annotated[
        bool, typer.Option("--quick", help="Check only that photos and crops are there, without reading them.")
    ] = False,
    repair: Annotated[
        bool, typer.Option("--repair", help="Get photos from their originals, and make crops and manifests again.")
    ] = False,
    search: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Repair, and look for lost photos in this folder too.")
    ] = None,
    drop_lost: Annotated[
        bool, typer.Option("--drop-lost", help="Repair, and take the photos that stay lost out of the dataset.")
    ] = False,
    allow_private_hosts: Annotated[
        bool, typer.Option("--allow-private-hosts", help="Let a repair download from this machine or its network.")
    ] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check that the files, rows and splits are sound, and exit with 1 on a fault. Only a repair changes anything."""
    result = pipeline.verify(
        workspace=workspace,
        quick=quick,
        repair=repair,
        search=search,
        drop_lost=drop_lost,
        allow_private_hosts=allow_private_hosts or None,
    )
    conclude(result, as_json, workspace, result.next_command)
    if not result.ok:
        raise typer.Exit(1)
