"""Trains a Faster R-CNN on request, and scores a detector against true boxes."""

from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from detector.boxes import Find
from detector.card import ID_LENGTH
from detector.targets import ANY_INSECT, Target
from pipeline.console import progress, say
from pipeline.cropping.detectors import ASKED_FOR, OWN_FILE, Detectors
from pipeline.cropping.jobs import list_jobs
from pipeline.cropping.results import DetectorResult, EvaluationResult
from pipeline.settings.crop import AUTO, TEACHER, CropSettings
from pipeline.settings.detector import DetectorSettings
from pipeline.stages.dedup import dedup
from pipeline.workspace import CATALOG_FILE, WorkspaceLike, open_workspace, workspace_root
from taxonomy.errors import UserError

if TYPE_CHECKING:
    from pipeline.box_files.photos import BoxedPhoto


def train_detector(
    *,
    workspace: WorkspaceLike = None,
    boxes: str | Path | None = None,
    photos: str | Path | None = None,
    categories: Collection[str] = (),
    target: str | None = None,
    model: str | None = None,
    epochs: int | None = None,
) -> DetectorResult:
    """Learns from the teacher's boxes, from review's, and from the file `boxes`. The next `crop` uses the result."""
    from pipeline.cropping.lessons import lesson, workspace_lessons
    from pipeline.cropping.searching import Searcher
    from pipeline.cropping.teaching import budget, label_sample, teach

    drawn = [] if boxes is None else _read_boxes(workspace, boxes, photos, categories)
    with open_workspace(workspace, create=bool(drawn)) as ws:
        settings = ws.settings.resolve(DetectorSettings, model=model, epochs=epochs)
        cropping = ws.settings.resolve(CropSettings, target=target)
        if cropping.whole:
            raise UserError(
                "This dataset takes its photos whole. To find boxes in them, run `pipeline crop --no-whole`."
            )
        dedup(workspace=ws)
        detectors = Detectors(ws, AUTO)
        jobs = list_jobs(ws.catalog, cropping, detectors.key)
        boxed = {photo.photo_id for photo in drawn}
        sample = budget(settings, detectors.device).sample - len(boxed)
        label_sample(
            Searcher(ws, detectors, jobs, cropping.margin), [j for j in jobs if j.photo_id not in boxed], sample
        )

        group_of = {job.photo_id: job.group for job in jobs}
        lessons = workspace_lessons(ws, jobs)
        lessons |= {p.photo_id: lesson(p.path, p.boxes, group_of.get(p.photo_id, p.photo_id)) for p in drawn}
        # A box file may be all there is to learn from; it is then taken to show what this dataset looks for.
        targets = {job.target for job in jobs if drawn or job.photo_id in lessons}
        if cropping.target != AUTO:
            targets.add(Target(cropping.target, cropping.larvae))
        if not targets and drawn:
            raise UserError("Say what the boxes show, with --target butterfly, for example.")
        result = teach(detectors, lessons, set(map(str, targets)), settings)
        with ws.catalog.transaction():
            ws.catalog.remember(ASKED_FOR, result.name)
            ws.settings.remember(CropSettings, detector=AUTO, target=target)
        return ws.finish(result)


def evaluate_detector(
    boxes: str | Path,
    *,
    workspace: WorkspaceLike = None,
    photos: str | Path | None = None,
    categories: Collection[str] = (),
    detector: str | Path | None = None,
    target: str | None = None,
) -> EvaluationResult:
    """COCO AP of one detector's first look, on the photos of `boxes` that it did not train on.

    `detector` is a file or "teacher"; by default, the workspace's own. `target` tells the teacher what to look for.
    """
    from detector.devices import pick_device
    from detector.looking import Detector
    from detector.scoring import score_boxes
    from detector.student import Student
    from detector.views import View
    from pipeline.stored_images import open_stored
    from pipeline.threads import ahead

    drawn = _read_boxes(workspace, boxes, photos, categories)
    model: Detector
    if str(detector) == TEACHER:
        from detector.teacher import Teacher

        model, seen = Teacher(pick_device()), set()
    else:
        student = Student.load(Path(detector or workspace_root(workspace) / OWN_FILE).expanduser(), pick_device())
        model, seen = student, set(student.card.trained_on)
    unseen = [photo for photo in drawn if photo.photo_id[:ID_LENGTH] not in seen]
    if not any(photo.boxes for photo in unseen):
        raise UserError(f"{model.name} trained on every boxed photo of {boxes}. Score it on others.")

    def load(start: int) -> list[View]:
        sought = Target(target) if target else ANY_INSECT
        return [View(open_stored(photo.path, at_least=model.side), sought) for photo in unseen[start : start + 8]]

    found: list[list[Find]] = []
    truth = []
    with progress("Scoring", len(unseen)) as advance:
        for views in ahead(load, range(0, len(unseen), 8), depth=2):
            for view, photo in zip(views, unseen[len(found) :], strict=False):
                truth.append([view.to_photo(list(box)) for box in photo.boxes])
            found += model.detect(views)
            advance(len(views))
    result = EvaluationResult(model.name, len(unseen), len(drawn) - len(unseen), **asdict(score_boxes(found, truth)))
    say(result.summary())
    return result


def _read_boxes(
    workspace: WorkspaceLike, boxes: str | Path, photos: str | Path | None, categories: Collection[str]
) -> "list[BoxedPhoto]":
    from pipeline.box_files.photos import read_boxed_photos

    ingested = []
    if (workspace_root(workspace) / CATALOG_FILE).exists():
        with open_workspace(workspace, lock=False) as ws:
            rows = ws.catalog.execute("SELECT source_ref, path FROM records JOIN photos USING (photo_id)")
            ingested = [(name, ws.root / path) for name, path in rows]
    return read_boxed_photos(
        Path(boxes).expanduser(), Path(photos).expanduser() if photos else None, ingested, categories
    )
