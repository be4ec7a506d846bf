"""Crop: finds the animals in each kept photo and cuts them out."""

from dataclasses import dataclass

from pipeline.console import counted
from pipeline.cropping.jobs import WHOLE, list_jobs
from pipeline.settings.crop import CropSettings
from pipeline.stages.dedup import dedup
from pipeline.workspace import WorkspaceLike, open_workspace

TABLES = ("pictures", "names", "taxa", "crops")


@dataclass(frozen=True)
class CropResult:
    searched: int
    accepted: int
    pending: int
    rejected: int

    def summary(self) -> str:
        return f"crop: {counted(self.searched, 'photo')} searched; {self.accepted} accepted, {self.pending} pending."


def crop(*, workspace: WorkspaceLike = None, whole: bool | None = None, margin: float | None = None) -> CropResult:
    with open_workspace(workspace) as ws:
        settings = ws.settings.resolve(CropSettings, whole=whole, margin=margin)
        dedup(workspace=ws)
        ws.settings.remember(CropSettings, whole=whole, margin=margin)
        jobs = []
        if ws.catalog.recall("crop") != ws.catalog.stamp(TABLES, settings.model_dump()):
            from detector.boxes import Find
            from pipeline.cropping.storing import recut, search_photos, store_crops

            jobs = [job for job in list_jobs(ws.catalog, settings, "auto") if not job.done]
            found = search_photos(
                ws, jobs, lambda _, views: [[Find(v.window, float("nan"), WHOLE)] for v in views], None, 32
            )
            store_crops(ws, found, settings.margin, "Cropping", len(jobs))
            recut(ws, settings.margin)
            ws.catalog.remember("crop", ws.catalog.stamp(TABLES, settings.model_dump()))
        counts = ws.catalog.mapping("SELECT status, count(*) FROM crop_state GROUP BY status")
        result = CropResult(len(jobs), *(counts.get(status, 0) for status in ("accepted", "pending", "rejected")))
        return ws.finish(result, worked=bool(jobs))
