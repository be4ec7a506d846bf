"""The passes over the photos. Each crop stores its next step, so a killed stage goes on where it was."""

from collections import Counter
from collections.abc import Sequence
from math import nan

from detector.boxes import NOTHING_FOUND, TEACHER_NAME, Box, Find
from detector.looking import Detector, look_closer, worth_cropping
from detector.views import View
from pipeline.cropping.detectors import Detectors
from pipeline.cropping.jobs import WHOLE, Job
from pipeline.cropping.likeness import settle
from pipeline.cropping.results import CLOSER_LOOK, SECOND_OPINION
from pipeline.cropping.storing import COMPARE, COMPARE_AGAIN, SECOND_LOOK, Search, search_photos, store_crops
from pipeline.workspace import Workspace


class Searcher:
    def __init__(self, workspace: Workspace, detectors: Detectors, jobs: Sequence[Job], margin: float) -> None:
        self.workspace, self.detectors, self.jobs, self.margin = workspace, detectors, jobs, margin
        self.searched: Counter[str] = Counter()  # photos, by who looked first; and second opinions

    def take_whole(self, jobs: Sequence[Job]) -> None:
        self._pass(jobs, lambda _, views: [[Find(view.window, nan, WHOLE)] for view in views], None, None, WHOLE)

    def ask_teacher(self, jobs: Sequence[Job]) -> None:
        if jobs:
            self._first_look(jobs, self.detectors.teacher, closer=False)

    def ask_student(self, jobs: Sequence[Job]) -> None:
        if jobs and self.detectors.student:
            self._first_look(jobs, self.detectors.student, closer=True)

    def resolve_doubts(self) -> None:
        """Cheapest first: likeness to the sure crops, then the teacher's closer look, then likeness for its boxes."""
        settle(self.workspace, self.jobs)
        earlier: dict[str, list[Find]] = {}
        for crop in self.workspace.catalog.execute("SELECT * FROM crops WHERE next_step = ? ORDER BY 1", [SECOND_LOOK]):
            box = Box(crop["x0"], crop["y0"], crop["x1"], crop["y1"])
            earlier.setdefault(crop["photo_id"], []).append(Find(box, crop["score"], crop["detector"], crop["doubt"]))
        doubtful = [job for job in self.jobs if job.photo_id in earlier and not job.reviewed]
        if not doubtful:
            return
        teacher = self.detectors.teacher

        def look_again(jobs: Sequence[Job], views: Sequence[View]) -> list[list[Find]]:
            found = [[find for find in earlier[job.photo_id] if find.doubt != NOTHING_FOUND] for job in jobs]
            return _cropped(teacher, views, look_closer(teacher, views, found, tiles=True))

        def second_opinion(jobs: Sequence[Job], views: Sequence[View]) -> list[list[Find]]:
            # The Faster R-CNN has searched the tiles already. Its guess stays if the teacher has none.
            found = look_closer(teacher, views, teacher.detect(views), tiles=False)
            chosen = zip(jobs, found, _cropped(teacher, views, found), strict=True)
            return [crops if finds else earlier[job.photo_id] for job, finds, crops in chosen]

        taught = {job.photo_id for job in doubtful if earlier[job.photo_id][0].detector == TEACHER_NAME}
        self._pass([job for job in doubtful if job.photo_id in taught], look_again, None, COMPARE_AGAIN, CLOSER_LOOK)
        others = [job for job in doubtful if job.photo_id not in taught]
        self._pass(others, second_opinion, teacher.side, COMPARE_AGAIN, SECOND_OPINION)
        settle(self.workspace, self.jobs)

    def _first_look(self, jobs: Sequence[Job], detector: Detector, closer: bool) -> None:
        def search(_: Sequence[Job], views: Sequence[View]) -> list[list[Find]]:
            found = detector.detect(views)
            return _cropped(detector, views, look_closer(detector, views, found, tiles=True) if closer else found)

        self._pass(jobs, search, detector.side, COMPARE, detector.name)

    def _pass(self, jobs: Sequence[Job], search: Search, side: int | None, next_step: str | None, name: str) -> None:
        if jobs:
            batch_size = 8 if name == WHOLE or self.detectors.device.type == "cpu" else 64
            searched = search_photos(self.workspace, jobs, search, side, batch_size)
            store_crops(self.workspace, searched, self.margin, next_step, f"Cropping ({name})", len(jobs))
            self.searched[name] += len(jobs)


def _cropped(detector: Detector, views: Sequence[View], found: list[list[Find]]) -> list[list[Find]]:
    return [worth_cropping(detector, view, finds) for view, finds in zip(views, found, strict=True)]
