"""Ingest: Latin names, folders, URL tables and archives become records in the catalog and files in photos/."""

import os
from collections.abc import Sequence

from manifests.schemas import PHOTOS
from pipeline.settings import validated
from pipeline.settings.ingest import Description, IngestSettings
from pipeline.settings.services import ServicesSettings
from pipeline.stages.ingest_result import IngestResult
from pipeline.workspace import CATALOG_FILE, WorkspaceLike, workspace_root
from taxonomy.errors import UserError

__all__ = ["IngestResult", "ingest"]


def ingest(
    *inputs: str | os.PathLike[str],
    workspace: WorkspaceLike = None,
    sources: str | Sequence[str] | None = None,
    per_species: int | None = None,
    allow_licenses: str | Sequence[str] | None = None,
    size: str | None = None,
    life_stage: str | None = None,
    basis: str | None = None,
    country: str | None = None,
    bbox: str | None = None,
    since: str | None = None,
    until: str | None = None,
    subspecies: bool | None = None,
    source_name: str | None = None,
    license: str | None = None,
    credit: str | None = None,
    setting: str | None = None,
    label_basis: str | None = None,
    species: str | None = None,
    pattern: str | None = None,
    own_labels: bool | None = None,
    own_splits: bool | None = None,
    offline: bool | None = None,
    allow_private_hosts: bool | None = None,
    refresh: bool = False,
    dry_run: bool = False,
) -> IngestResult:
    """Each input is a Latin name, a checklist, a folder of photos, a table of URLs or a Darwin Core Archive.

    With none, it tops up and retries the earlier ones, or reads `species.txt`. The options from `sources` to
    `subspecies` are remembered for the workspace, and those from `source_name` to `own_splits` for the folders and
    tables that they came with. The rest hold for this call alone. docs/sources.md explains them all.
    """
    from pipeline.ingesting import inputs as given
    from pipeline.ingesting.job import Job
    from pipeline.ingesting.trial import on_trial, scratch_copy

    options = {
        **{"sources": sources, "per_species": per_species, "allow_licenses": allow_licenses, "size": size},
        **{"life_stage": life_stage, "basis": basis, "country": country, "bbox": bbox, "since": since, "until": until},
    }
    told = {
        **{"source_name": source_name, "license": license, "credit": credit, "setting": setting, "species": species},
        **{"label_basis": label_basis, "pattern": pattern, "own_labels": own_labels, "own_splits": own_splits},
    }
    root = workspace_root(workspace)
    named = list(dict.fromkeys(given.classify(argument, root) for argument in inputs))
    if not named and not (root / CATALOG_FILE).exists():
        named = [given.default_checklist(root)]
    if stated := {key: value for key, value in told.items() if value}:
        validated(Description, stated)
        if all(one.is_list_of_names for one in named):
            raise UserError(
                f"--{next(iter(stated)).replace('_', '-')} describes a folder or a table of URLs, so give one with it. "
                "For Latin names, see --source, --allow-licenses and --basis."
            )
    with scratch_copy(root) if dry_run else on_trial(workspace) as ws:
        settings = ws.settings.resolve(IngestSettings, **options)
        services = ws.settings.resolve(ServicesSettings, offline=offline, allow_private_hosts=allow_private_hosts)
        chosen = {one: given.describe(ws.catalog, one, told) for one in named or given.earlier_inputs(ws.catalog, root)}
        with Job(ws, chosen, settings, services, top_up=not inputs, refresh=refresh) as job:
            job.read_inputs(subspecies)
            given.remember(ws.catalog, chosen)
            ws.settings.remember(IngestSettings, **options)
            if dry_run:
                return ws.report(job.survey())
            result = job.run()
            if job.has_photos():
                return ws.finish(result)
            ws.emit(PHOTOS)
            raise UserError("\n  ".join(["No photo came in.", *result.details()]))
