"""Settles doubts by comparing crops with the sure ones.

A camouflaged butterfly gets a low score from a detector, yet looks much like the others of its kind. A flower or a
caterpillar does not. The comparison costs a hundredth of a second opinion.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from sqlite3 import Row

import numpy as np
from numpy.typing import NDArray

from detector.boxes import DOUBTFUL_BOX, NOTHING_FOUND, SEVERAL_ANIMALS, TEACHER_NAME
from detector.targets import Target
from manifests.catalog import Catalog
from pipeline.cropping.jobs import Job
from pipeline.cropping.storing import COMPARE, SECOND_LOOK
from pipeline.embeddings import cache_features, embed_crops
from pipeline.workspace import Workspace

NEIGHBOURS = 3
ALIKE = 0.45  # mean cosine to the nearest sure crops, from which a doubtful box is accepted
BELOW_MEDIAN = 0.25  # where all photos share a ground, even empty ones are alike: the bar follows the sure crops up
LEEWAY = 0.05  # a sure box becomes doubtful this far below the bar,
BEYOND_DOUBT = 0.55  # unless the teacher gave it this score
STUDENT_REFERENCE = 0.99  # a Faster R-CNN gives 0.9 to things unlike any in its lessons, and they resemble each other
SPECIES_REFERENCES = 150
SHARED_REFERENCES = 300  # of any species with the same target, for the sake of species with few photos
BLOCK = 1024  # subjects at a time

Vectors = NDArray[np.float32]
Update = tuple[str | None, float, str | None, str]  # doubt, likeness, next_step, sample_id


def settle(workspace: Workspace, jobs: Sequence[Job], target_of: dict[str, Target], step: str) -> None:
    """Takes every crop that awaits this comparison to its next step. `target_of` has all species of the dataset."""
    catalog, job_of = workspace.catalog, {job.photo_id: job for job in jobs if not job.reviewed}
    waiting: dict[str, list[Row]] = defaultdict(list)
    for crop in catalog.execute("SELECT * FROM crops WHERE next_step = ? ORDER BY 1", [step]):
        if crop["photo_id"] in job_of:
            waiting[job_of[crop["photo_id"]].species].append(crop)
    if not waiting:
        return
    own, shared = _references(catalog, target_of)
    references = {species: own[species][:SPECIES_REFERENCES] for species in waiting}
    needed = {crop["path"] for crops in waiting.values() for crop in crops}
    cache_features(workspace, needed.union(*references.values(), *shared.values()))

    def read(paths: list[str]) -> dict[str, Vectors]:
        return dict(zip(paths, unit(embed_crops(workspace, paths)), strict=True))

    common = read([path for paths in shared.values() for path in paths])
    updates: list[Update] = []
    for species, crops in waiting.items():  # one at a time: the features of 850,000 crops are 2 GB
        paths = [crop["path"] for crop in crops]
        vector_of = common | read([*{*paths, *references[species]}])
        subjects, kin, everyone = (
            np.array([vector_of[path] for path in wanted], np.float32)
            for wanted in (paths, references[species], sorted({*references[species], *shared[target_of[species]]}))
        )
        bar = likeness_bar(everyone)
        typical = _median_likeness(kin)
        measured = zip(crops, likeness(subjects, everyone).tolist(), likeness(subjects, kin).tolist(), strict=True)
        for _, of_photo in groupby(measured, lambda entry: entry[0]["photo_id"]):
            updates += _judge(list(of_photo), bar, typical)
    catalog.execute_many("UPDATE crops SET doubt = ?, likeness = ?, next_step = ? WHERE sample_id = ?", updates)


def _references(catalog: Catalog, target_of: dict[str, Target]) -> tuple[dict[str, list[str]], dict[Target, list[str]]]:
    """The paths of the sure crops, surest first: by species, and by target with the species in turn."""
    own: dict[str, list[str]] = defaultdict(list)
    shared: dict[Target, list[str]] = defaultdict(list)
    for path, species in catalog.execute(
        """SELECT c.path, species FROM crops c JOIN crop_state s USING (sample_id)
           WHERE status = 'accepted' AND doubt IS NULL AND (likeness IS NULL OR likeness >= ?)
           AND c.score >= iif(c.detector = ?, 0, ?) ORDER BY c.detector = ? DESC, c.score DESC, sample_id""",
        [ALIKE, TEACHER_NAME, STUDENT_REFERENCE, TEACHER_NAME],
    ):
        own[species].append(path)
    for rank in range(SPECIES_REFERENCES):
        for species, paths in own.items():
            if species in target_of and len(shared[target_of[species]]) < SHARED_REFERENCES:
                shared[target_of[species]] += paths[rank : rank + 1]
    return own, shared


def likeness(subjects: Vectors, references: Vectors) -> Vectors:
    """[subjects], from unit vectors. A crop is not its own neighbour. NaN where there are too few references."""
    if len(references) <= NEIGHBOURS:
        return np.full(len(subjects), np.nan, np.float32)
    means = np.empty(len(subjects), np.float32)
    for start in range(0, len(subjects), BLOCK):
        cosines = subjects[start : start + BLOCK] @ references.T
        cosines[cosines > 0.9999] = -1
        means[start : start + BLOCK] = np.partition(cosines, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:].mean(1)
    return means


def unit(vectors: NDArray[np.float16]) -> Vectors:
    wide = vectors.astype(np.float32)
    return np.asarray(wide / np.linalg.norm(wide, axis=1, keepdims=True).clip(min=1e-6))


def likeness_bar(references: Vectors) -> float:
    return max(ALIKE, _median_likeness(references) - BELOW_MEDIAN)


def remaining_doubt(doubt: str | None, detector: str, score: float, to_target: float, bar: float) -> str | None:
    """A box's doubt once its likeness is known; None if it shows the animal. Comparisons with NaN are false."""
    if doubt not in (None, SEVERAL_ANIMALS):
        return None if doubt != NOTHING_FOUND and to_target >= bar else doubt
    # With nothing to compare with, the teacher is believed and the Faster R-CNN is not.
    if detector == TEACHER_NAME:
        return DOUBTFUL_BOX if to_target < bar - LEEWAY and score < BEYOND_DOUBT else None
    return None if to_target >= bar - LEEWAY else DOUBTFUL_BOX


def _median_likeness(references: Vectors) -> float:
    return float(np.median(likeness(references, references))) if len(references) else np.nan


def _judge(crops: list[tuple[Row, float, float]], bar: float, typical: float) -> Iterator[Update]:
    """One photo's crops, each with its likeness to the target and to the species."""
    doubts = {
        crop["sample_id"]: remaining_doubt(crop["doubt"], crop["detector"], crop["score"], to_target, bar)
        for crop, to_target, _ in crops
    }
    animals = [(np.nan_to_num(kinship), crop["score"], crop["sample_id"]) for crop, _, kinship in crops]
    animals = sorted((animal for animal in animals if doubts[animal[2]] is None), reverse=True)
    # The name belongs to the animal that looks most like the species. Another must look typical of it to share it.
    doubts |= {key: SEVERAL_ANIMALS for kinship, _, key in animals[1:] if not kinship >= typical}
    next_step = SECOND_LOOK if not animals and crops[0][0]["next_step"] == COMPARE else None
    for crop, to_target, _ in crops:
        yield doubts[crop["sample_id"]], to_target, next_step, crop["sample_id"]
