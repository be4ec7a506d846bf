"""The model's species, and the crops of an exam that it may fairly be scored on."""

from collections import Counter

import pandas as pd

from manifests.shots import shot_group
from pipeline.evaluation.exams import Exam
from pipeline.evaluation.familiar import familiar_photos
from pipeline.training.runs import Run
from pipeline.workspace import Workspace
from taxonomy.errors import UserError

LINEAGE = ["order", "suborder", "infraorder", "family", "subfamily", "genus"]
SLICES = ["life_stage", "sex", "source", "setting"]
PICTURE = ["path", "license", "attribution"]
COLUMNS = ["sample_id", "photo_id", "species", "group_id", *SLICES, *PICTURE]


def species_table(run: Run) -> pd.DataFrame:
    """One row per class: its lineage, its crops in the run's dataset, and whether it trained on specimens alone."""
    rows = pd.read_parquet(run.snapshot, columns=["species", "split", "setting", *LINEAGE])
    trained = rows.split == "train"
    rows = rows.assign(crops=1, train_crops=trained, specimens=trained & rows.setting.eq("specimen"))
    table = rows.drop_duplicates("species").set_index("species")[LINEAGE]
    table = table.join(rows.groupby("species")[["crops", "train_crops", "specimens"]].sum())
    table = table.reindex(run.read("settings")["species"]).reset_index()
    table["specimen_only"] = (table.pop("specimens") == table.train_crops) & (table.train_crops > 0)
    table["shot_group"] = table.crops.map(shot_group)
    return table


def exam_crops(ws: Workspace, run: Run, exam: Exam) -> tuple[pd.DataFrame, dict[str, int]]:
    """The crops to score, each with its class as `truth`; and how many were left out for each reason."""
    test_only = None if exam.kind == "collection" else [("split", "==", "test")]
    crops = pd.read_parquet(exam.dataset, columns=COLUMNS, filters=test_only)
    if crops.empty:
        raise UserError(
            f"There is nothing to score '{run.name}' on: {exam.title} is empty. "
            "Score it on other photos with --on WORKSPACE, or split with a test share and train again."
        )
    classes = {name: number for number, name in enumerate(run.read("settings")["species"])}
    left_out = {}
    if exam.kind != "test":
        synonyms = _synonyms(ws, exam.workspace, set(classes))
        crops["species"] = crops.species.map(lambda name: synonyms.get(name, name))
        shared = crops[crops.species.isin(classes)]
        if shared.empty:
            raise UserError(
                f"'{run.name}' knows none of the species of {exam.title}, such as {crops.species.iloc[0]}. "
                "If they go by other names there, map them in that workspace's names.csv."
            )
        fresh = shared[~shared.photo_id.isin(familiar_photos(ws, run, exam, shared))]
        left_out = {"unknown_species": len(crops) - len(shared), "seen_in_training": len(shared) - len(fresh)}
        if fresh.empty:
            raise UserError(
                f"'{run.name}' trained on every photo that {exam.title} has of its species, or on a copy of it. "
                "Score it on photos that it has not seen."
            )
        crops = fresh.reset_index(drop=True)
    return crops.assign(truth=crops.species.map(classes)), left_out


def _synonyms(ws: Workspace, other: Workspace, known: set[str]) -> dict[str, str]:
    """For a name that the model lacks, its own name for that species, where either workspace has equated the two."""
    query = "SELECT given_name, species FROM names WHERE species != given_name"
    pairs = {tuple(row) for workspace in (ws, other) for row in workspace.catalog.execute(query)}
    pairs = {(name, ours) for pair in pairs for name, ours in (pair, pair[::-1]) if ours in known and name not in known}
    meanings = Counter(name for name, _ in pairs)
    return {name: ours for name, ours in pairs if meanings[name] == 1}
