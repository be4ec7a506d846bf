"""Ingest: Latin names, folders, URL tables and archives become records in the catalog and files in photos/."""

import os
from collections.abc import Sequence

from manifests.schemas import PHOTOS
from pipeline.cluster.workers import working_on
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
    ray: str | None = None,
) -> IngestResult:
    """Each input is a Latin name, a checklist, a folder, a table of URLs, a Darwin Core Archive or a dataset.parquet.

    With none, it tops up and retries the earlier ones, or reads `species.txt`. `per_species`, `allow_licenses`, `size`
    and `subspecies` are remembered for the workspace. The last five options hold for this call alone, and the others
    are remembered for the inputs that they came with. docs/sources.md explains them, and docs/cluster.md `ray`.
    """
    from pipeline.ingesting import inputs as given
    from pipeline.ingesting.job import Job
    from pipeline.ingesting.trial import on_trial, scratch_copy

    shared = {"per_species": per_species, "allow_licenses": allow_licenses, "size": size}
    # Kept with their inputs: a search engine or larvae asked for one species must not top up all the others.
    scope = {"sources": sources, "life_stage": life_stage, "basis": basis, "country": country, "bbox": bbox}
    scope |= {"since": since, "until": until}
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
        # A published dataset keeps its own labels and splits anyway.
        others = [key.replace("_", "-") for key in stated if not key.startswith("own_")]
        if others and named and all(one.kind == "published" for one in named):
            raise UserError(f"A published dataset is rebuilt as it stands, so leave out --{others[0]}.")
        if all(one.is_list_of_names for one in named):
            raise UserError(
                f"--{next(iter(stated)).replace('_', '-')} describes a folder or a table of URLs, so give one with it. "
                "For Latin names, see --source, --allow-licenses and --basis."
            )
    with scratch_copy(root) if dry_run else on_trial(workspace) as ws, working_on(None if dry_run else ray, root):
        settings = ws.settings.resolve(IngestSettings, **shared)
        services = ws.settings.resolve(ServicesSettings, offline=offline, allow_private_hosts=allow_private_hosts)
        plans = {
            one: given.plan(ws, one, scope | told, shared) for one in named or given.earlier_inputs(ws.catalog, root)
        }
        with Job(ws, plans, settings, services, top_up=not inputs, refresh=refresh) as job:
            job.read_inputs(subspecies)
            given.remember(ws.catalog, plans)
            ws.settings.remember(IngestSettings, **shared)
            if dry_run:
                return ws.report(job.survey())
            result = job.run()
            if job.has_photos():
                return ws.finish(result)
            ws.emit(PHOTOS)
            raise UserError("\n  ".join(["No photo came in.", *result.details()]))
