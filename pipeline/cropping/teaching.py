"""Teaches a Faster R-CNN: has the teacher label a sample, trains on it, and checks the result on held-out photos."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from math import ceil

import torch

from detector.augment import Lesson
from detector.boxes import TEACHER_NAME
from detector.card import ID_LENGTH, Card, file_name
from detector.checking import NEVER_SURE, check, hold_out
from detector.fitting import BATCH_SIZE, fit
from detector.network import ARCHITECTURES, Network
from detector.student import Student, serialise
from detector.trimming import trimmed
from manifests.catalog import Catalog
from pipeline.checkpoints import Bookmark
from pipeline.console import progress, say
from pipeline.cropping.detectors import Detectors
from pipeline.cropping.jobs import Job, spread_over_species
from pipeline.cropping.lessons import record_lessons, taught_photos
from pipeline.cropping.results import DetectorResult
from pipeline.cropping.searching import Searcher
from pipeline.settings.detector import DetectorSettings
from pipeline.threads import ahead
from taxonomy.errors import UserError

FEWEST_ANIMALS = 20
MOST_EPOCHS = 30
SAVE_SECONDS = 60


@dataclass(frozen=True)
class Budget:
    teach_from: int  # photos
    sample: int
    steps: int


# On a CPU, training takes about as long as the teacher does for 900 photos.
ON_CPU, ON_GPU = Budget(1500, 600, 1500), Budget(300, 3000, 8000)


def budget(settings: DetectorSettings, device: torch.device) -> Budget:
    chosen = settings.model_dump(include={"teach_from", "sample"}, exclude_none=True)
    return replace(ON_CPU if device.type == "cpu" else ON_GPU, **chosen)


def labelled_photos(catalog: Catalog, candidates: Sequence[Job]) -> set[str]:
    """Those that the teacher has searched. After a kill, some have boxes that are not yet settled into lessons."""
    unsettled = catalog.mapping(
        "SELECT photo_id, 1 FROM crops WHERE next_step NOT NULL AND detector = ?", [TEACHER_NAME]
    )
    return {
        *taught_photos(catalog, candidates),
        *(j.photo_id for j in candidates if j.done and j.photo_id in unsettled),
    }


def label_sample(searcher: Searcher, candidates: Sequence[Job], size: int) -> None:
    """Has the teacher search more of the candidates, until it has searched `size` of them."""
    catalog = searcher.workspace.catalog
    record_lessons(catalog, searcher.jobs)
    taught = labelled_photos(catalog, candidates)
    fresh = [job for job in candidates if job.photo_id not in taught and not job.reviewed]
    known = [job for job in candidates if job.photo_id in taught]
    searcher.ask_teacher(spread_over_species(fresh, size - len(known), known))
    searcher.resolve_doubts()
    record_lessons(catalog, searcher.jobs)


def can_teach(lessons: Collection[Lesson]) -> bool:
    return len({lesson.group for lesson in lessons if lesson.boxes}) >= FEWEST_ANIMALS


def teach(
    detectors: Detectors, lessons: Mapping[str, Lesson], targets: Collection[str], settings: DetectorSettings
) -> DetectorResult:
    """`lessons` are by photo_id. The new detector becomes the workspace's own."""
    if not can_teach(lessons.values()):
        raise UserError(
            f"A detector needs boxes on at least {FEWEST_ANIMALS} unrelated photos, and there are too few. "
            "Add photos with `pipeline ingest`, accept boxes with `pipeline review`, or give a file with --boxes."
        )
    device = detectors.device
    train, held_out = hold_out(list(ahead(trimmed, (lessons[photo_id] for photo_id in sorted(lessons)))))
    per_epoch = ceil(sum(lesson.weight for lesson in train) / BATCH_SIZE)
    steps = (
        per_epoch * settings.epochs if settings.epochs else min(per_epoch * MOST_EPOCHS, budget(settings, device).steps)
    )
    say(f"detector: teaching a {settings.model} Faster R-CNN on {device}: {len(train):,} photos, {steps:,} steps.")
    torch.manual_seed(0)
    network = Network(ARCHITECTURES[settings.model], pretrained=True)
    task = _task(lessons, settings.model, steps)
    bookmark = Bookmark(detectors.workspace.cache / "detector.pt", task, SAVE_SECONDS)
    with progress("Teaching Faster R-CNN", steps) as advance:
        if saved := bookmark.load():
            say(f"Resuming after step {saved['steps']:,}.")
            advance(saved["steps"])
        for state in fit(network, train, steps, device, ahead, saved):
            advance(1)
            if bookmark.is_due:
                bookmark.save(state())

    seen = {lesson.group for lesson in train}
    trained_on = sorted(photo_id[:ID_LENGTH] for photo_id, lesson in lessons.items() if lesson.group in seen)
    card = Card(settings.model, sorted(targets), NEVER_SURE, trained_on)
    outcome = check(Student(deepcopy(network), card, "unchecked", device), held_out)
    path = detectors.install(serialise(network, replace(card, sure_score=outcome.sure_score)))
    bookmark.remove()
    return DetectorResult(file_name(path), path, card.targets, len(train), outcome.photos, outcome.found, outcome.sure)


def _task(lessons: Mapping[str, Lesson], model: str, steps: int) -> str:
    """A hash of all that decides the weights."""
    taught = [(key, one.boxes, one.group, one.weight, one.has_antennae) for key, one in sorted(lessons.items())]
    return hashlib.sha256(repr((taught, ARCHITECTURES[model], steps)).encode()).hexdigest()
