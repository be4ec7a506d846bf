"""Crop: finds the animals in each kept photo and cuts them out."""

from pathlib import Path
from typing import Any

from manifests.catalog import Catalog
from pipeline.cluster.workers import working_on
from pipeline.cropping.detectors import Detectors, adopt
from pipeline.cropping.jobs import list_jobs, species_targets
from pipeline.cropping.results import CropResult
from pipeline.reviewing.triage import triage
from pipeline.settings.crop import CropSettings
from pipeline.stages.dedup import dedup
from pipeline.workspace import Workspace, WorkspaceLike, open_workspace

TABLES = ("pictures", "names", "taxa", "crops")
COUNTED_TABLES = ("crops", "pictures", "records", "triage", "decisions", "names")  # those behind crop_state
# The view is slow, so it is asked only about the photos that have some cause not to be accepted.
NOT_ACCEPTED = """
SELECT status, flags, count(*) FROM crop_state WHERE status != 'accepted' AND photo_id IN (
    SELECT photo_id FROM crops WHERE doubt IS NOT NULL
        OR NOT EXISTS (SELECT 1 FROM pictures WHERE photo_id = crops.photo_id AND NOT conflict)
    UNION ALL SELECT photo_id FROM decisions
    UNION ALL SELECT photo_id FROM records
    WHERE given_name NOT IN (SELECT given_name FROM names WHERE species IS NOT NULL)
) GROUP BY 1, 2 ORDER BY 3 DESC, 2"""


def crop(
    *,
    workspace: WorkspaceLike = None,
    target: str | None = None,
    larvae: bool | None = None,
    whole: bool | None = None,
    margin: float | None = None,
    detector: str | Path | None = None,
    ray: str | None = None,
) -> CropResult:
    """Searches the photos that are new, or whose settings changed. The options hold for later calls too.

    `ray` does not: it is the address of a cluster that does this call's per-photo work.
    """
    with open_workspace(workspace) as ws, working_on(ray, ws.root):
        options = {"target": target, "larvae": larvae, "whole": whole, "margin": margin}
        options["detector"] = None if detector is None else adopt(ws, detector)
        settings = ws.settings.resolve(CropSettings, **options)
        detectors = Detectors(ws, settings.detector)
        dedup(workspace=ws)
        ws.settings.remember(CropSettings, **options)
        searched: dict[str, int] = {}
        notes: list[str] = []
        if not is_up_to_date(ws):
            searched, notes = _update(ws, settings, detectors)
            ws.catalog.remember("crop", _stamp(ws))
        triage(ws)
        result = CropResult(**_counts(ws.catalog), searched=searched, notes=notes)
        return ws.finish(result, worked=bool(searched or notes))


def is_up_to_date(ws: Workspace) -> bool:
    """It does not ask whether the earlier stages are."""
    return bool(ws.catalog.recall("crop") == _stamp(ws))


def _stamp(ws: Workspace) -> str:
    settings = ws.settings.resolve(CropSettings)
    return ws.catalog.stamp(TABLES, [settings.model_dump(), Detectors(ws, settings.detector).key])


def _counts(catalog: Catalog) -> dict[str, Any]:
    """Remembered, since every later stage runs this one first."""
    last, stamp = catalog.recall("crop.counts", {}), catalog.stamp(COUNTED_TABLES)
    if last.get("stamp") != stamp:
        groups = list(map(list, catalog.execute(NOT_ACCEPTED)))
        accepted = catalog.value("SELECT count(*) FROM crops") - sum(count for _, _, count in groups)
        last = {"stamp": stamp, "groups": [*groups, ["accepted", None, accepted]]}
        catalog.remember("crop.counts", last)
    counts: dict[str, Any] = {"accepted": 0, "pending": 0, "rejected": 0}
    for status, _, count in last["groups"]:
        counts[status] += count
    return counts | {"pending_reasons": {flags: n for status, flags, n in last["groups"] if status == "pending"}}


def _update(ws: Workspace, settings: CropSettings, detectors: Detectors) -> tuple[dict[str, int], list[str]]:
    from pipeline.cropping.lessons import record_lessons
    from pipeline.cropping.planning import search_new_photos
    from pipeline.cropping.searching import Searcher
    from pipeline.cropping.storing import recut

    jobs = list_jobs(ws.catalog, settings, detectors.key, finished=False)
    searcher = Searcher(ws, detectors, jobs, settings.margin, species_targets(ws.catalog, settings))
    notes = []
    if todo := [job for job in jobs if not job.done]:
        record_lessons(ws.catalog, jobs)
    if settings.whole:
        searcher.take_whole(todo)
    else:
        notes = search_new_photos(searcher, todo, settings)
    if count := recut(ws, settings.margin):
        notes.append(f"Cut {count:,} again, with a margin of {settings.margin:g}.")
    return dict(searcher.searched), notes
