"""Holds some lessons out of training, and finds on them the score from which a new detector can be trusted."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from detector.augment import Lesson
from detector.scoring import top_iou
from detector.student import Student
from detector.targets import ANY_INSECT
from detector.views import View

HELD_OUT_SHARE = 0.12
MOST_HELD_OUT = 500
PRECISION = 0.95  # the test of likeness comes on top
LOWEST_SURE_SCORE = 0.9  # a held-out set is too small to vouch for less
NEVER_SURE = 2.0


@dataclass(frozen=True)
class Check:
    photos: int
    found: float  # the share of photos with an animal whose top box is on it
    sure_score: float
    sure: float  # the share of photos whose top box reaches sure_score


def hold_out(lessons: Sequence[Lesson]) -> tuple[list[Lesson], list[Lesson]]:
    """The lessons to train on, and those to check on. Whole groups go one way, and both sides get some animals."""
    held: set[str] = set()
    with_animals = {lesson.group for lesson in lessons if lesson.boxes}
    for groups in with_animals, {lesson.group for lesson in lessons} - with_animals:
        shuffled = sorted(groups, key=lambda group: hashlib.sha256(group.encode()).digest())
        held.update(shuffled[: min(round(HELD_OUT_SHARE * len(groups)), MOST_HELD_OUT)])
    return [each for each in lessons if each.group not in held], [each for each in lessons if each.group in held]


def check(student: Student, lessons: Sequence[Lesson]) -> Check:
    outcomes = []  # the top box's score, and whether it is on an animal
    for lesson in lessons:
        view = View(lesson.load(student.side), ANY_INSECT)
        (finds,) = student.detect([view])
        truth = [view.to_photo(list(box)) for box in lesson.boxes]
        outcomes.append((finds[0].score if finds else 0.0, top_iou(finds, truth) >= 0.5))
    sure_score = lowest_trusted_score(outcomes)
    found = sum(right for _, right in outcomes) / sum(bool(lesson.boxes) for lesson in lessons)
    return Check(len(lessons), found, sure_score, sum(score >= sure_score for score, _ in outcomes) / len(lessons))


def lowest_trusted_score(outcomes: Sequence[tuple[float, bool]]) -> float:
    """The lowest bar above which PRECISION of the boxes are right."""
    for bar in sorted({max(score, LOWEST_SURE_SCORE) for score, _ in outcomes}):
        above = [right for score, right in outcomes if score >= bar]
        if above and sum(above) >= PRECISION * len(above):
            return bar
    return NEVER_SURE
