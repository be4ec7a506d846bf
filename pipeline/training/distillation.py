"""A finished run as the teacher of a new one (Touvron et al., 2021): half of each target is the teacher's answer."""

from typing import Literal

import pyarrow.parquet as pq
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from pipeline.training.classifier import load_classifier
from pipeline.training.runs import Run, finished_run
from pipeline.training.snapshot import Snapshot
from pipeline.training.speed import precision
from taxonomy.errors import UserError


class Teacher:
    def __init__(self, run: Run, snapshot: Snapshot, form: Literal["hard", "soft"], device: torch.device) -> None:
        _require_unseen_exams(run, snapshot)
        self._classifier = load_classifier(run.folder).requires_grad_(False).to(device)
        positions = {species: index for index, species in enumerate(self._classifier.species)}
        if unknown := [species for species in snapshot.species if species not in positions]:
            raise UserError(f"The teacher '{run.name}' does not know {unknown[0]}. Train a teacher on this dataset.")
        self._columns = torch.tensor([positions[species] for species in snapshot.species], device=device)
        self._form, self._precision = form, precision(self._classifier, device)

    @torch.no_grad()
    def taught(self, pixels: Tensor, targets: Tensor) -> Tensor:
        """The teacher sees what the student does, at its own size and under its own normalisation."""
        if (side := self._classifier.preprocessing.side) != pixels.shape[1]:
            images = interpolate(pixels.permute(0, 3, 1, 2).float(), side, mode="bilinear", antialias=True)
            pixels = images.permute(0, 2, 3, 1)
        with self._precision:
            logits = self._classifier(pixels).logits[:, self._columns]
        hard = torch.zeros_like(logits).scatter_(1, logits.argmax(1, keepdim=True), 1)
        return (targets + (hard if self._form == "hard" else logits.softmax(1))) / 2


def _require_unseen_exams(teacher: Run, snapshot: Snapshot) -> None:
    """What a teacher has learnt by heart reaches its student, and so does what the teacher's teacher has."""
    exams = snapshot.table(["photo_id", "group_id", "split"]).to_pandas().query("split != 'train'")
    taught = pq.read_table(teacher.snapshot, columns=["photo_id", "group_id"], filters=[("split", "=", "train")])
    seen = taught.to_pandas()
    if leaked := int((exams.photo_id.isin(seen.photo_id) | exams.group_id.isin(seen.group_id)).sum()):
        raise UserError(
            f"'{teacher.name}' was trained on the photos of {leaked:,} crops that are now for validation or test, "
            "so its student's scores would be too high. Train a teacher on this split."
        )
    if earlier := teacher.read("settings")["asked"].get("teacher"):
        _require_unseen_exams(finished_run(teacher.folder.parents[1], earlier), snapshot)
