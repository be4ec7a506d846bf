"""One evaluation. The figures are saved before the page is drawn, so the page can be added later."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from detector.devices import pick_device
from manifests.atomic import replacing
from pipeline.evaluation import embeddings, forward
from pipeline.evaluation.cost import measure_cost
from pipeline.evaluation.crops import LINEAGE, SLICES, exam_crops, species_table
from pipeline.evaluation.exams import EMBEDDINGS, PREDICTIONS, REPORT, SPECIES, Exam
from pipeline.evaluation.figures import classification_figures
from pipeline.evaluation.predictions import Predictions
from pipeline.evaluation.scored import Scored
from pipeline.exporting.spreadsheets import write_csv
from pipeline.training.classifier import load_classifier
from pipeline.training.runs import Run
from pipeline.workspace import Workspace

SPECIES_COLUMNS = ["species", *LINEAGE, "shot_group", "specimen_only", "train_crops", "test_crops", "right"]
SPECIES_COLUMNS += ["recall", "precision", "f1", "taken_for"]


class Evaluation:
    def __init__(self, ws: Workspace, run: Run, exam: Exam) -> None:
        """Writes nothing, so an exam that cannot be scored leaves no folder behind."""
        self.run, self.exam, self.results = run, exam, Run(exam.folder)
        self.crops, self.left_out = exam_crops(ws, run, exam)
        self.species = species_table(run)
        self.classifier = load_classifier(run.folder).to(pick_device())
        self.embedded = embeddings.sample(len(self.crops), embeddings.SILHOUETTE_CROPS)

    def complete(self, stamp: str, *, rescore: bool, report: bool) -> None:
        predictions = self._saved_predictions()
        if rescore or not predictions:
            # Training has answered for the run's own test split. Those answers stand, so its scores never move.
            predictions = self._score(predictions if self.exam.kind == "test" else None, stamp)
        if report:
            from pipeline.evaluation.page.report import write_report

            write_report(self.run, self.exam, self._scored(predictions), self.classifier, self.embedded)

    def _scored(self, predictions: Predictions) -> Scored:
        return Scored(self.crops, self.species, predictions, self.classifier.member_names)

    def _score(self, predictions: Predictions | None, stamp: str) -> Predictions:
        cost = measure_cost(self.classifier)  # first, so that its memory does not add to the embeddings'
        if predictions:
            vectors = forward.answer(self.classifier, self._paths(self.embedded), np.arange(len(self.embedded)))[1]
        else:
            predictions, vectors = forward.answer(self.classifier, self._paths(slice(None)), self.embedded)
        scored = self._scored(predictions)
        figures = classification_figures(scored)
        figures["calibration"]["temperature"] = self.classifier.temperature
        figures |= {
            "pending_crops": self.exam.pending,
            "left_out": self.left_out,
            "embeddings": embeddings.embedding_figures(
                vectors, self.species.iloc[scored.truth[self.embedded]], len(self.crops)
            ),
            "cost": cost,
            "evaluation": {"run": self.run.name, "kind": self.exam.kind, "name": self.exam.name, "stamp": stamp},
        }
        (self.exam.folder / REPORT).unlink(missing_ok=True)  # a page that exists is of the current figures
        self._write_tables(scored, vectors)
        self.results.write("metrics", self.results.read("metrics") | figures)
        return predictions

    def _paths(self, rows: Any) -> list[Path]:
        return [self.exam.workspace.root / path for path in self.crops.path.iloc[rows]]

    def _saved_predictions(self) -> Predictions | None:
        model, sample_ids = self.classifier, self.crops.sample_id.tolist()
        return Predictions.read(self.exam.folder / PREDICTIONS, sample_ids, model.species, model.member_names)

    def _write_tables(self, scored: Scored, vectors: embeddings.Vectors) -> None:
        folder, model = self.exam.folder, self.classifier
        facts = {name: pa.array(self.crops[name], pa.string()) for name in ("group_id", "path", *SLICES)}
        columns = {
            **{name: pa.array(self.crops[name], pa.string()) for name in ("sample_id", "species")},
            **scored.predictions.columns(model.species, model.member_names),
            "correct": scored.right,
            **facts,
        }
        with replacing(folder / PREDICTIONS) as partial:
            pq.write_table(pa.table(columns), partial)
        embeddings.write_embeddings(folder / EMBEDDINGS, self.crops.sample_id.iloc[self.embedded].tolist(), vectors)
        table = scored.per_species[SPECIES_COLUMNS].round(4).astype(object)
        write_csv(folder / SPECIES, SPECIES_COLUMNS, table.where(table.notna(), None).itertuples(index=False))
