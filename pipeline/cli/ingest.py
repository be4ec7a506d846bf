"""`pipeline ingest`."""

from typing import Annotated, Any

import typer

import pipeline
from pipeline.cli.cluster import RayOption
from pipeline.cli.common import FOR_REAL, JsonOption, WorkspaceOption, conclude, suggest
from pipeline.settings.ingest import SOURCE_NAMES


def _choice(metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="What to download")


def _fact(metavar: str | None, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="About a folder or table")


def ingest(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="INPUT",
            help="Latin names in quotes, checklists, folders of photos, tables of URLs, Darwin Core Archives, "
            "a published dataset.parquet. With none: tops up and retries the earlier ones, or reads species.txt.",
        ),
    ] = None,
    sources: Annotated[
        list[str] | None,
        _choice("NAME", f"In order of preference: {', '.join(SOURCE_NAMES)}. Default: the first two.", "--source"),
    ] = None,
    per_species: Annotated[int | None, _choice("N", "Photos to get of each species. Default: 500.")] = None,
    allow_licenses: Annotated[
        list[str] | None,
        _choice("SET", "commercial, open (the default: those that allow cropping), cc, any, or codes: cc0,cc-by."),
    ] = None,
    size: Annotated[str | None, _choice("NAME", "medium (500 px), large (1024 px, the default) or original.")] = None,
    life_stage: Annotated[
        str | None, _choice("STAGE", "adult (the default, which includes unmarked), larva, nymph, pupa, egg or any.")
    ] = None,
    basis: Annotated[str | None, _choice("KIND", "field, specimen or any (the default).")] = None,
    country: Annotated[str | None, _choice("CODES", "Such as SE,NO; or any.")] = None,
    bbox: Annotated[str | None, _choice("W,S,E,N", "A box in degrees; or any.")] = None,
    since: Annotated[str | None, _choice("DATE", "Such as 2015 or 2015-06-01; or any.")] = None,
    until: Annotated[str | None, _choice("DATE", "The last year, month or day; or any.")] = None,
    subspecies: Annotated[bool | None, _choice(None, "Keep subspecies as classes of their own.")] = None,
    source_name: Annotated[str | None, _fact("NAME", "Whose photos these are, such as a museum's short name.")] = None,
    license: Annotated[str | None, _fact("TEXT", "Their licence, such as CC-BY-4.0.")] = None,
    credit: Annotated[str | None, _fact("TEXT", "Whom to credit.")] = None,
    setting: Annotated[str | None, _fact("KIND", "field or specimen.")] = None,
    label_basis: Annotated[str | None, _fact("KIND", "Who named them: expert, community or search.")] = None,
    species: Annotated[str | None, _fact("NAME", "The species of them all.")] = None,
    pattern: Annotated[str | None, _fact("TEXT", "Facts in file names, such as '{species}_{specimen}_{view}'.")] = None,
    own_labels: Annotated[bool | None, _fact(None, "Take the labels as they are, Latin or not.")] = None,
    own_splits: Annotated[bool | None, _fact(None, "Keep a benchmark's train, val and test.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what is available, and store nothing.")] = False,
    refresh: Annotated[bool, typer.Option("--refresh", help="Read every file and ask every service again.")] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Contact no photo or name service.")] = False,
    allow_private_hosts: Annotated[
        bool, typer.Option("--allow-private-hosts", help="Let photo URLs lead to this machine or its network.")
    ] = False,
    ray: RayOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Collect photos by Latin name, or from folders, URL tables and archives, each with its licence and credit."""
    result = pipeline.ingest(
        *inputs or (),
        workspace=workspace,
        sources=sources or None,
        per_species=per_species,
        allow_licenses=allow_licenses or None,
        size=size,
        life_stage=life_stage,
        basis=basis,
        country=country,
        bbox=bbox,
        since=since,
        until=until,
        subspecies=subspecies,
        source_name=source_name,
        license=license,
        credit=credit,
        setting=setting,
        label_basis=label_basis,
        species=species,
        pattern=pattern,
        own_labels=own_labels,
        own_splits=own_splits,
        offline=offline or None,
        allow_private_hosts=allow_private_hosts or None,
        refresh=refresh,
        dry_run=dry_run,
        ray=ray,
    )
    conclude(result, as_json, workspace, None if dry_run else "split" if result.rebuilt else "review")
    if dry_run:
        suggest(FOR_REAL)
