"""What a run is scored on: its own test split, a release's, or another collection. Light to import."""

import hashlib
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from manifests.schemas import DATASET
from pipeline.releases import file_hash, release_dataset
from pipeline.stages.split import split
from pipeline.training.runs import Run
from pipeline.workspace import CATALOG_FILE, Workspace, WorkspaceLike, open_workspace, workspace_root
from taxonomy.errors import UserError

PREDICTIONS, EMBEDDINGS, SPECIES, REPORT = "predictions.parquet", "embeddings.parquet", "species.csv", "report.html"
LEFT_OUT = {
    "unknown_species": "of species that the model does not know",
    "seen_in_training": "of training photos, their copies or the same animals",
}
# A change in one of these can tie a photo to a training photo, or give a species another name.
TYING_TABLES = ("records", "links", "verdicts", "names")


@dataclass(frozen=True)
class Exam:
    kind: Literal["test", "release", "collection"]
    name: str
    workspace: Workspace  # that holds its crops
    dataset: Path
    folder: Path  # for the results
    pending: int | None  # crops that were out of the dataset, awaiting review
    stamp: str  # changes whenever the results could

    @property
    def title(self) -> str:
        titles = {
            "test": "its test split",
            "release": "the test split of release {}",
            "collection": "the collection {}",
        }
        return titles[self.kind].format(self.name)


def own_test_split(ws: Workspace, run: Run) -> Exam:
    return Exam("test", run.name, ws, run.snapshot, run.folder, run.read("settings")["pending_crops"], "")


def release_test_split(ws: Workspace, run: Run, name: str) -> Exam:
    dataset = release_dataset(ws.root, name)
    stamp = file_hash(dataset) + ws.catalog.stamp(TYING_TABLES)
    return Exam("release", name, ws, dataset, run.folder / "evaluations" / f"release-{name}", None, stamp)


def open_collection(where: WorkspaceLike) -> AbstractContextManager[Workspace]:
    if not ((root := workspace_root(where)) / CATALOG_FILE).exists():
        raise UserError(
            f"--on takes a workspace, and there is none in {root}. "
            "Make one from a folder of photos with `pipeline ingest PHOTOS -w DIR`, then give --on DIR."
        )
    return open_workspace(where, lock=False)


def other_collection(ws: Workspace, run: Run, other: Workspace) -> Exam:
    """Brings the other workspace up to date. All its splits are scored, since the run trained on none of them."""
    split(workspace=other)
    dataset, place = other.manifest_path(DATASET), other.root.resolve()
    pending = other.catalog.value("SELECT count(*) FROM crop_state WHERE status = 'pending'")
    stamp = f"{file_hash(dataset)} {pending} {ws.catalog.stamp(TYING_TABLES)} {other.catalog.stamp(TYING_TABLES)}"
    # Most workspaces are called "dataset", so the name alone would let one overwrite another's scores.
    words = "-".join(re.findall(r"\w+", place.name))[:40]
    folder = run.folder / "evaluations" / f"on-{words}-{hashlib.sha256(bytes(place)).hexdigest()[:6]}"
    return Exam("collection", place.name, other, dataset, folder, pending, stamp)
