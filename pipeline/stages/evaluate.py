"""Evaluate: a finished run's scores, embeddings, cost and Grad-CAM, as files and one page."""

import hashlib
import json
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.console import counted
from pipeline.evaluation import exams
from pipeline.stages.train import describe_metrics
from pipeline.training.runs import Run, finished_run
from pipeline.workspace import Workspace, WorkspaceLike, exclusive, open_workspace
from taxonomy.errors import UserError

FIGURES_VERSION = 1  # a new one outdates every evaluation


@dataclass(frozen=True)
class EvaluateResult:
    name: str  # of the run
    scored_on: str
    folder: Path
    evaluated: bool  # False if it was up to date
    metrics: dict[str, Any]
    report: Path | None

    def summary(self) -> str:
        metrics = self.metrics
        lines = [f"evaluate: {self.name} on {self.scored_on}{'' if self.evaluated else ' is up to date'}."]
        lines.append(describe_metrics(metrics))
        if ends := metrics["intervals"]["top1"]:
            lines.append(f"The 95% interval of top-1 is {ends[0]:.1%} to {ends[1]:.1%}.")
        if never := metrics["never_recognised"]:
            lines.append(f"Never recognised: {len(never):,} of {metrics['test_species']:,} species.")
        left_out = metrics["left_out"].items()
        lines += [f"Left out: {counted(crops, 'crop')} {exams.LEFT_OUT[why]}." for why, crops in left_out if crops]
        lines.append(f"Open {self.report} in a browser." if self.report else f"The figures are in {self.folder}.")
        return "\n  ".join(lines)


def evaluate(
    run: str | None = None,
    *,
    workspace: WorkspaceLike = None,
    on: WorkspaceLike = None,
    release: str | None = None,
    report: bool = True,
) -> EvaluateResult:
    """Scores a run, by default the newest finished one, on its own test split.

    `on` scores it on another workspace, and `release` on a release's test split. Those results go to a folder of their
    own. Without `report` the page is not drawn, nor UMAP and Grad-CAM, which only it shows.
    """
    if on is not None and release is not None:
        raise UserError("Give --on or --release, not both.")
    if on == "":  # an unset shell variable, most likely
        raise UserError("--on needs the folder of a workspace.")
    # Only the run's own folder is written, so other commands may go on.
    with open_workspace(workspace, lock=False) as ws, ExitStack() as stack:
        chosen = finished_run(ws.root, run)
        if on is not None:
            exam = exams.other_collection(ws, chosen, stack.enter_context(exams.open_collection(on)))
        elif release is not None:
            exam = exams.release_test_split(ws, chosen, release)
        else:
            exam = exams.own_test_split(ws, chosen)
        worked = _bring_up_to_date(ws, chosen, exam, report)
        page, metrics = exam.folder / exams.REPORT, Run(exam.folder).read("metrics")
        result = EvaluateResult(chosen.name, exam.title, exam.folder, worked, metrics, page if page.exists() else None)
        return ws.report(result) if worked or ws.depth == 0 else result


def _bring_up_to_date(ws: Workspace, run: Run, exam: exams.Exam, report: bool) -> bool:
    inputs = [FIGURES_VERSION, run.name, run.read("settings"), run.read("calibration"), exam.stamp]
    stamp = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]
    scored = Run(exam.folder).read("metrics").get("evaluation", {}).get("stamp") == stamp and all(
        (exam.folder / name).exists() for name in (exams.PREDICTIONS, exams.EMBEDDINGS, exams.SPECIES)
    )
    if scored and (not report or (exam.folder / exams.REPORT).exists()):
        return False
    from pipeline.evaluation.job import Evaluation

    evaluation = Evaluation(ws, run, exam)
    exam.folder.mkdir(parents=True, exist_ok=True)
    with exclusive(exam.folder):
        evaluation.complete(stamp, rescore=not scored, report=report)
    return True
