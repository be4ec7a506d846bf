"""Gathers what the template shows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from manifests.shots import FEW_BELOW, MANY_ABOVE
from pipeline.console import progress
from pipeline.evaluation import embeddings
from pipeline.evaluation.exams import EMBEDDINGS, LEFT_OUT, REPORT, Exam
from pipeline.evaluation.page import examples, plots
from pipeline.evaluation.page.confusion import confusion_matrices
from pipeline.evaluation.scored import RARE_BELOW, Scored
from pipeline.pages.rendering import write_page
from pipeline.training.classifier import Classifier
from pipeline.training.runs import Run

BANDS = {
    "many": f"Many-shot: over {MANY_ABOVE}",
    "medium": f"Medium-shot: {FEW_BELOW} to {MANY_ABOVE}",
    "few": f"Few-shot: under {FEW_BELOW}",
    "rare": f"of which under {RARE_BELOW}",
}
SLICES = {"life_stage": "Life stage", "sex": "Sex", "source": "Source", "setting": "Field or specimen"}
UNKNOWN = {"family": "", "taken_for": ""}


def write_report(run: Run, exam: Exam, scored: Scored, classifier: Classifier, embedded: NDArray[np.int64]) -> None:
    """`embedded` are the positions of the crops in embeddings.parquet."""
    metrics, root = Run(exam.folder).read("metrics"), exam.workspace.root
    species = scored.per_species
    with progress("Drawing the report", None):
        write_page(
            exam.folder / REPORT,
            "evaluation/page/report.html",
            run=run.name,
            settings=run.read("settings"),
            exam=exam,
            metrics=metrics,
            words={"bands": BANDS, "slices": SLICES, "left_out": LEFT_OUT},
            species=list(
                species[species.test_crops > 0].sort_values(["recall", "species"]).fillna(UNKNOWN).itertuples()
            ),
            against_count=plots.accuracy_against_count(species),
            reliability=plots.reliability(metrics["calibration"]["bins"]),
            matrices=confusion_matrices(scored),
            pairs=examples.confused_pairs(scored, root, run, run.folder.parents[1]),
            right=examples.explained(scored, root, classifier, right=True),
            wrong=examples.explained(scored, root, classifier, right=False),
            umap=_umap(exam, scored, embedded),
        )


def _umap(exam: Exam, scored: Scored, embedded: NDArray[np.int64]) -> dict[str, Any]:
    shown = embeddings.sample(len(embedded), embeddings.UMAP_CROPS)
    facts = {"crops": len(shown), "neighbours": embeddings.NEIGHBOURS, "min_dist": embeddings.MIN_DIST, "maps": {}}
    if len(shown) <= embeddings.NEIGHBOURS:
        return facts
    layout = embeddings.umap_layout(embeddings.read_embeddings(exam.folder / EMBEDDINGS)[shown])
    truth, right = scored.truth[embedded[shown]], scored.right[embedded[shown]]
    taxa = scored.species.iloc[truth]
    maps = {"species": plots.map_by_species(layout, truth, right)}
    if rank := next((rank for rank in ("family", "subfamily", "genus") if taxa[rank].nunique() > 1), None):
        maps[rank] = plots.map_by_taxon(layout, taxa[rank])
    return facts | {"maps": maps}
