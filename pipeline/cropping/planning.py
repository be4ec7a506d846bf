"""Decides who searches which photo: the teacher, or a Faster R-CNN, taught now if that pays."""

from collections.abc import Sequence

from pipeline.console import counted
from pipeline.cropping.jobs import Job, list_jobs
from pipeline.cropping.lessons import workspace_lessons
from pipeline.cropping.searching import Searcher
from pipeline.settings.crop import AUTO, CropSettings
from pipeline.settings.detector import DetectorSettings


def search_new_photos(searcher: Searcher, todo: Sequence[Job], settings: CropSettings) -> list[str]:
    """Returns notes that say why it chose as it did."""
    catalog, detectors = searcher.workspace.catalog, searcher.detectors
    notes = []
    unknown = _beyond_student(searcher, todo)
    if unknown and detectors.choice == AUTO:
        searcher.jobs = list_jobs(catalog, settings, detectors.key)  # finished photos count as lessons
        notes += _teach_if_it_pays(searcher, unknown)
        searched = catalog.mapping("SELECT photo_id, search FROM crops")
        todo = [job for job in todo if searched.get(job.photo_id) != job.search]
        unknown = _beyond_student(searcher, todo)
    if unknown and detectors.student:
        targets = ", ".join(sorted({str(job.target) for job in unknown}))
        notes.append(f"{detectors.student.name} was never taught this target, so the teacher took it: {targets}.")
    searcher.ask_teacher(unknown)
    taken = {job.photo_id for job in unknown}
    searcher.ask_student([job for job in todo if job.photo_id not in taken])
    searcher.resolve_doubts()
    return notes


def _beyond_student(searcher: Searcher, jobs: Sequence[Job]) -> list[Job]:
    student = searcher.detectors.student if jobs else None
    return [job for job in jobs if not student or str(job.target) not in student.card.targets]


def _teach_if_it_pays(searcher: Searcher, unknown: Sequence[Job]) -> list[str]:
    from pipeline.cropping.teaching import budget, can_teach, label_sample, labelled_photos, teach

    workspace, detectors = searcher.workspace, searcher.detectors
    settings = workspace.settings.resolve(DetectorSettings)
    limits = budget(settings, detectors.device)
    targets = {job.target for job in unknown}
    candidates = [job for job in searcher.jobs if job.target in targets]
    # Labelled photos count, so that a stage killed while the teacher labelled its sample decides the same again.
    size = min(limits.sample, 2 * len(candidates) // 3)
    saved = len(unknown) - max(0, size - len(labelled_photos(workspace.catalog, candidates)))
    if len(candidates) < limits.teach_from or saved < limits.teach_from // 3:
        return [
            f"The teacher's boxes stand: teaching a Faster R-CNN pays from about {counted(limits.teach_from, 'photo')} "
            f"on this device ({detectors.device.type}). `pipeline detector train` teaches one regardless."
        ]
    label_sample(searcher, candidates, size)
    lessons = workspace_lessons(workspace, searcher.jobs)
    if not can_teach(lessons.values()):
        return ["The teacher's boxes stand: it was sure of too few to teach a Faster R-CNN. Is --target right?"]
    taught = {str(job.target) for job in searcher.jobs if job.photo_id in lessons}
    workspace.report(teach(detectors, lessons, taught, settings))
    return []
