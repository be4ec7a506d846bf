"""`pipeline split`."""

from typing import Annotated

import typer

import pipeline
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude
from pipeline.settings.split import GroupBy
from taxonomy.errors import UserError


def split(
    ratio: Annotated[
        tuple[str, str, str] | None,
        typer.Option(
            metavar="A B C",
            help="Train, val and test, as fractions or percentages. Default: 0.6 0.1 0.3. A new ratio starts afresh.",
        ),
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Decides the draw. Default: 0.")] = None,
    group_by: Annotated[
        GroupBy | None,
        typer.Option(metavar="KIND", help="observation (the default), or observer to keep photographers apart too."),
    ] = None,
    min_per_species: Annotated[
        int | None, typer.Option(metavar="N", help="Leave out species with fewer accepted crops. Default: 1.")
    ] = None,
    test_source: Annotated[
        str | None, typer.Option(metavar="NAME", help="Test on this source or dataset key, and on nothing else.")
    ] = None,
    no_test_source: Annotated[bool, typer.Option("--no-test-source", help="Stop holding out a source.")] = False,
    given_splits: Annotated[
        bool | None, typer.Option(help="Keep the splits that a published benchmark came with. Default: keep.")
    ] = None,
    reshuffle: Annotated[bool, typer.Option("--reshuffle", help="Forget earlier splits and start afresh.")] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Split the accepted crops into train, val and test with no leak, and write dataset.parquet."""
    if test_source is not None and no_test_source:
        raise UserError("Give --test-source or --no-test-source, not both.")
    if test_source == "":  # an unset shell variable, most likely
        raise UserError("--test-source needs a source's name. To stop holding one out, use --no-test-source.")
    result = pipeline.split(
        workspace=workspace,
        ratio=ratio,
        seed=seed,
        group_by=group_by,
        min_per_species=min_per_species,
        test_source="" if no_test_source else test_source,
        given_splits=given_splits,
        reshuffle=reshuffle,
    )
    conclude(result, as_json, workspace, "train")
