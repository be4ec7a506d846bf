"""What a detector learns from: the teacher's boxes, outranked by those of review and of box files."""

import json
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from sqlite3 import Row

from detector.augment import Lesson
from detector.boxes import NOT_AN_ADULT, NOTHING_FOUND, SEVERAL_ANIMALS, TEACHER_NAME, Box
from manifests.catalog import Catalog
from pipeline.cropping.jobs import WHOLE, Job
from pipeline.reviewing.decisions import BOX, BY_HAND
from pipeline.stored_images import open_stored
from pipeline.workspace import Workspace

REVIEWED_WEIGHT = 2  # these are the photos that the detectors found hard
CROPS = """SELECT c.*, s.shows_animal, s.decision FROM crops c JOIN crop_state s USING (sample_id)
           WHERE {} ORDER BY c.photo_id, sample_id"""


def record_lessons(catalog: Catalog, jobs: Sequence[Job]) -> None:
    """Keeps the teacher's settled boxes, before another detector's can take their place."""
    known = taught_photos(catalog, jobs)
    rows = []
    for photo_id, crops in _by_photo(catalog.execute(CROPS.format("c.detector = ?"), [TEACHER_NAME])):
        if photo_id not in known and not any(crop["next_step"] for crop in crops):
            boxes = _animals(crops)
            rows.append((photo_id, json.loads(crops[0]["search"])[0], None if boxes is None else json.dumps(boxes)))
    catalog.execute_many("INSERT OR IGNORE INTO lessons VALUES (?, ?, ?)", rows)


def taught_photos(catalog: Catalog, jobs: Sequence[Job]) -> dict[str, str | None]:
    """The stored boxes of each photo that the teacher has searched for its present target."""
    stored = {(photo_id, target): boxes for photo_id, target, boxes in catalog.execute("SELECT * FROM lessons")}
    return {job.photo_id: stored[key] for job in jobs if (key := (job.photo_id, str(job.target))) in stored}


def workspace_lessons(workspace: Workspace, jobs: Sequence[Job]) -> dict[str, Lesson]:
    """By photo_id. A photo with a box in doubt is left out, lest an animal be taught as background."""
    catalog = workspace.catalog
    boxes = {photo_id: json.loads(stored or "null") for photo_id, stored in taught_photos(catalog, jobs).items()}
    reviewed = CROPS.format("c.photo_id IN (SELECT photo_id FROM crop_state WHERE decision IS NOT NULL)")
    corrected = {photo_id: _animals(crops) for photo_id, crops in _by_photo(catalog.execute(reviewed))}
    boxes |= corrected
    others = "SELECT photo_id FROM crops WHERE detector != ? AND photo_id IN (SELECT photo_id FROM decisions)"
    not_the_teachers = {photo_id for (photo_id,) in catalog.execute(others, [TEACHER_NAME])} & corrected.keys()
    return {
        job.photo_id: lesson(
            workspace.root / job.path,
            [Box(*(corner / length for corner, length in zip(box, job.size * 2, strict=True))) for box in own],
            job.group,
            REVIEWED_WEIGHT if job.photo_id in corrected else 1,
            has_antennae=job.target.is_butterfly_or_moth and job.photo_id not in not_the_teachers,
        )
        for job in jobs
        if (own := boxes.get(job.photo_id)) is not None
    }


def lesson(path: Path, boxes: Iterable[Box], group: str, weight: int = 1, has_antennae: bool = False) -> Lesson:
    return Lesson(lambda side: open_stored(path, at_least=side), tuple(boxes), group, weight, has_antennae)


def _by_photo(crops: Iterable[Row]) -> Iterable[tuple[str, list[Row]]]:
    return ((photo_id, list(rows)) for photo_id, rows in groupby(crops, lambda crop: crop["photo_id"]))


def _animals(crops: list[Row]) -> list[list[int]] | None:
    """The boxes of all the animals in a photo, or None if that is not known."""
    verdicts = list(map(_shows_animal, crops))
    if None in verdicts:
        return None
    return [[crop[key] for key in BOX] for crop, shown in zip(crops, verdicts, strict=True) if shown]


def _shows_animal(crop: Row) -> bool | None:
    unboxed = crop["detector"] == WHOLE or (crop["doubt"] == NOTHING_FOUND and crop["detector"] != BY_HAND)
    if crop["decision"]:
        if crop["shows_animal"] is None or (crop["shows_animal"] and unboxed):  # an animal, but who knows where
            return None
        return bool(crop["shows_animal"])
    if crop["doubt"] in (NOTHING_FOUND, NOT_AN_ADULT):
        return False
    return True if crop["doubt"] in (None, SEVERAL_ANIMALS) and not unboxed else None
