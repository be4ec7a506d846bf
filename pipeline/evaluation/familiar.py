"""The photos of an exam that a run has in effect seen: its training photos, their copies, and the same animals."""

from collections.abc import Collection

import pandas as pd

from manifests.catalog import Catalog
from manifests.splitting.groups import find_groups
from pipeline.evaluation.exams import Exam
from pipeline.matching.across import copies_across
from pipeline.training.runs import Run
from pipeline.workspace import Workspace
from taxonomy.errors import UserError

# Two collections may number their specimens alike, so one animal also has one species.
ANIMALS = """SELECT photo_id, observation_id || ' ' || species FROM records JOIN names USING (given_name)
WHERE photo_id IS NOT NULL AND observation_id IS NOT NULL AND species IS NOT NULL"""


def familiar_photos(ws: Workspace, run: Run, exam: Exam, crops: pd.DataFrame) -> set[str]:
    """Their photo_ids. `crops` are the exam's, under the model's names."""
    trained = _trained_on(run)
    if missing := trained.keys() - {row[0] for row in ws.catalog.execute("SELECT photo_id FROM fingerprints")}:
        raise UserError(
            f"{len(missing):,} of the photos that '{run.name}' trained on are not in {ws.root}, so their copies "
            "could not be left out. Evaluate it in the workspace where it was trained."
        )
    seen = _with_their_groups(ws.catalog, trained)
    if exam.workspace.root.samefile(ws.root):
        return seen  # dedup has already tied every copy to its group
    other = exam.workspace.catalog
    animals = {animal for photo, animal in ws.catalog.execute(ANIMALS) if photo in seen}
    seen |= {photo for photo, animal in other.execute(ANIMALS) if animal in animals}
    rest = crops[~crops.photo_id.isin(_with_their_groups(other, seen))]
    copies = copies_across(ws, trained, exam.workspace, dict(zip(rest.photo_id, rest.species, strict=True)))
    return _with_their_groups(other, seen | copies)


def _trained_on(run: Run) -> dict[str, str]:
    """Each photo with its species. Validation photos count, since they chose the epoch; and so do a teacher's."""
    rows = pd.read_parquet(run.snapshot, columns=["photo_id", "species"], filters=[("split", "!=", "test")])
    photos = dict(zip(rows.photo_id, rows.species, strict=True))
    name = run.read("settings")["asked"].get("teacher")
    if name and name != run.name and (teacher := Run(run.folder.parent / name)).finished:
        return _trained_on(teacher) | photos
    return photos


def _with_their_groups(catalog: Catalog, photos: Collection[str]) -> set[str]:
    groups = find_groups(catalog, by_observer=False)
    touched = {groups[photo] for photo in photos if photo in groups}
    return {*photos, *(photo for photo, group in groups.items() if group in touched)}
