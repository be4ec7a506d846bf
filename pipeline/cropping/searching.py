"""The passes over the photos. Each crop stores its next step, so a killed stage goes on where it was."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import nan

from detector.boxes import NOTHING_FOUND, TEACHER_NAME, Box, Find
from detector.looking import Detector, look_closer, worth_cropping
from detector.targets import Target
from detector.views import View
from pipeline.cluster.workers import workers
from pipeline.cropping.detectors import Detectors, Models
from pipeline.cropping.jobs import WHOLE, Job
from pipeline.cropping.likeness import settle
from pipeline.cropping.results import CLOSER_LOOK, SECOND_OPINION
from pipeline.cropping.storing import (
    COMPARE,
    COMPARE_AGAIN,
    SECOND_LOOK,
    Search,
    batch_size_for,
    crop_photos,
    store_crops,
)
from pipeline.workspace import Workspace
from taxonomy.errors import UserError


class Searcher:
    def __init__(
        self,
        workspace: Workspace,
        detectors: Detectors,
        jobs: Sequence[Job],
        margin: float,
        targets: dict[str, Target] | None = None,
    ) -> None:
        """If `jobs` leaves out finished photos, `targets` must give each species' target."""
        self.workspace, self.detectors, self.jobs, self.margin = workspace, detectors, jobs, margin
        self.targets = targets or {job.species: job.target for job in jobs}
        self.searched: Counter[str] = Counter()  # photos, by who looked first; and second opinions

    def take_whole(self, jobs: Sequence[Job]) -> None:
        self._pass(jobs, _whole, None, None, WHOLE)

    def ask_teacher(self, jobs: Sequence[Job]) -> None:
        if jobs:
            teacher = self.detectors.teacher
            self._pass(jobs, partial(_teachers_look, self.detectors), teacher.side, COMPARE, teacher.name)

    def ask_student(self, jobs: Sequence[Job]) -> None:
        if jobs and (student := self.detectors.student):
            self._pass(jobs, partial(_students_look, self.detectors), student.side, COMPARE, student.name)

    def resolve_doubts(self) -> None:
        """Cheapest first: likeness to the sure crops, then the teacher's closer look, then likeness for its boxes."""
        # Each comparison takes its crops all at once, also after a kill, since they are each other's references.
        settle(self.workspace, self.jobs, self.targets, COMPARE)
        self._look_again()
        settle(self.workspace, self.jobs, self.targets, COMPARE_AGAIN)

    def _look_again(self) -> None:
        earlier: dict[str, list[Find]] = {}
        for crop in self.workspace.catalog.execute("SELECT * FROM crops WHERE next_step = ? ORDER BY 1", [SECOND_LOOK]):
            box = Box(crop["x0"], crop["y0"], crop["x1"], crop["y1"])
            earlier.setdefault(crop["photo_id"], []).append(Find(box, crop["score"], crop["detector"], crop["doubt"]))
        doubtful = [
            replace(job, earlier=tuple(earlier[job.photo_id]))
            for job in self.jobs
            if job.photo_id in earlier and not job.reviewed
        ]
        if not doubtful:
            return
        models = self.detectors
        taught = [job for job in doubtful if job.earlier[0].detector == TEACHER_NAME]
        self._pass(taught, partial(_closer_look, models), None, COMPARE_AGAIN, CLOSER_LOOK)
        others = [job for job in doubtful if job.earlier[0].detector != TEACHER_NAME]
        self._pass(others, partial(_second_opinion, models), models.teacher.side, COMPARE_AGAIN, SECOND_OPINION)

    def _pass(self, jobs: Sequence[Job], search: Search, side: int | None, next_step: str | None, name: str) -> None:
        if jobs:
            neural = name != WHOLE
            size = batch_size_for(jobs, 64 if neural and workers().has_gpu() else 8)
            crop = partial(crop_photos, self.workspace.root, search, side, size, self.margin, next_step)
            # A task is one batch, since a network's last digits can depend on what shares a batch.
            cropped = workers().stream(crop, jobs, len(jobs), per_task=size, neural=neural)
            store_crops(self.workspace.catalog, cropped, f"Cropping ({name})", len(jobs))
            self.searched[name] += len(jobs)


def _whole(jobs: Sequence[Job], views: Sequence[View]) -> list[list[Find]]:
    return [[Find(view.window, nan, WHOLE)] for view in views]


def _teachers_look(models: Models, jobs: Sequence[Job], views: Sequence[View]) -> list[list[Find]]:
    return _cropped(models.teacher, views, models.teacher.detect(views))


def _students_look(models: Models, jobs: Sequence[Job], views: Sequence[View]) -> list[list[Find]]:
    if not (student := models.student):
        raise UserError(f"The detector {models.file} has gone missing. Run this command again.")
    return _cropped(student, views, look_closer(student, views, student.detect(views), tiles=True))


def _closer_look(models: Models, jobs: Sequence[Job], views: Sequence[View]) -> list[list[Find]]:
    found = [[find for find in job.earlier if find.doubt != NOTHING_FOUND] for job in jobs]
    return _cropped(models.teacher, views, look_closer(models.teacher, views, found, tiles=True))


def _second_opinion(models: Models, jobs: Sequence[Job], views: Sequence[View]) -> list[list[Find]]:
    # The Faster R-CNN has searched the tiles already. Its guess stays if the teacher has none.
    teacher = models.teacher
    found = look_closer(teacher, views, teacher.detect(views), tiles=False)
    chosen = zip(jobs, found, _cropped(teacher, views, found), strict=True)
    return [crops if finds else list(job.earlier) for job, finds, crops in chosen]


def _cropped(detector: Detector, views: Sequence[View], found: list[list[Find]]) -> list[list[Find]]:
    return [worth_cropping(detector, view, finds) for view, finds in zip(views, found, strict=True)]
