"""Compare: finished runs side by side, or a whole study from its file."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.comparing.measures import MEASURES, Spread
from pipeline.console import counted
from pipeline.evaluation.exams import REPORT, open_collection
from pipeline.stages.split_result import listed
from pipeline.training.runs import Run
from pipeline.workspace import Workspace, WorkspaceLike, open_workspace, workspace_root
from taxonomy.errors import UserError

if TYPE_CHECKING:
    from pipeline.comparing.running import Plan

FOLDER = "comparisons"
PAGE_VERSION = 1  # a new one outdates every comparison
IN_TERMINAL = ("top1", "macro_f1", "few", "flops")


@dataclass(frozen=True)
class CompareResult:
    report: Path | None  # None after a dry run
    runs: dict[str, list[str]]  # by model
    to_train: list[str]  # the runs that were missing when the command began
    models: list[dict[str, Any]]  # the rows of models.csv
    notes: list[str]

    def summary(self) -> str:
        what = f"{counted(len(self.runs), 'model')} in {counted(sum(map(len, self.runs.values())), 'run')}"
        if self.report is None:
            lines = [f"compare: the study is sound: {what}, {len(self.to_train):,} of them to train.", *self.to_train]
        else:
            trained = f", {len(self.to_train):,} of them trained now" if self.to_train else ""
            lines = [f"compare: {what}{trained}.", *self._table(), f"Open {self.report}; the CSV files are beside it."]
        return "\n  ".join(lines + self.notes)

    def _table(self) -> list[str]:
        rows = [["Model", "Seeds", *(MEASURES[key].heading for key in IN_TERMINAL)]]
        for row in sorted(self.models, key=lambda row: -row["top1"]):
            figures = (MEASURES[key].show(Spread(row[key], row[f"{key}_sd"])) for key in IN_TERMINAL)
            rows.append([row["model"], str(row["seeds"]), *figures])
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        return ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]


def compare(
    *runs: str | os.PathLike[str],
    workspace: WorkspaceLike = None,
    name: str | None = None,
    on: WorkspaceLike = None,
    skip: Sequence[str] = (),
    seeds: Sequence[int] = (),
    epochs: int | None = None,
    release: str | None = None,
    dry_run: bool = False,
) -> CompareResult:
    """`runs` are names of runs, or one study: a TOML file, "paper-a" or "paper-b". The last five options need a study.

    With none, it takes every finished run that shares the newest one's test set.
    """
    from pipeline.comparing import choosing

    if name is not None and not re.fullmatch(r"\w[\w.-]{0,79}", name):
        raise UserError(f"'{name}' cannot name a folder. Use up to 80 letters, digits, dots, dashes and underscores.")
    given = [os.fspath(run) for run in runs]
    with open_workspace(workspace, lock=False) as ws:
        if on is not None:
            with open_collection(on):  # a mistyped folder should not wait for the study
                pass
        if path := _study_path(ws.root, given):
            from pipeline.comparing.running import plan_study
            from pipeline.comparing.study import read_study

            study = read_study(path, seeds, epochs, release).without([skip] if isinstance(skip, str) else skip)
            return ws.report(_conduct(ws, plan_study(ws, study), name or _folder_name(path), on, dry_run))
        if skip or seeds or epochs is not None or release or dry_run:
            raise UserError("--skip, --seed, --epochs, --release and --dry-run need a study: a .toml file, or paper-a.")
        chosen, others = (choosing.named_runs(ws.root, given), []) if given else choosing.latest_runs(ws.root)
        notes = [f"Left out, as scored on another test set: {listed([run.name for run in others])}."] if others else []
        title = name or f"Runs of {ws.root.name}"
        return ws.report(_tabulate(ws, name or "runs", title, choosing.by_model(chosen), on, [], notes))


def _study_path(root: Path, arguments: list[str]) -> Path | None:
    """A run of the same name comes first."""
    from pipeline.comparing.study import shipped_studies

    others = [text for text in arguments if not (root / "runs" / text / "settings.json").is_file()]
    files = (shipped_studies().get(text, Path(text).expanduser().absolute()) for text in others)
    studies = [file for file in files if file.suffix.lower() == ".toml" or file.is_file()]
    if studies and len(arguments) > 1:
        raise UserError(f"{studies[0]} is a study. Give one study, or names of runs, but not both.")
    return studies[0] if studies else None


def _folder_name(study: Path) -> str:
    return study.stem.strip(". ") or "study"


def _conduct(ws: Workspace, plan: "Plan", name: str, on: WorkspaceLike, dry_run: bool) -> CompareResult:
    from pipeline.comparing.running import carry_out

    models, missing = plan.runs_by_model(), [job.run.name for job in plan.missing]
    if dry_run:
        return CompareResult(None, _names(models), missing, [], [f"The study's file: {plan.study.path}"])
    carry_out(ws, plan)
    return _tabulate(ws, name, plan.study.title, models, on, missing, [])


def _tabulate(
    ws: Workspace,
    name: str,
    title: str,
    runs: dict[str, list[Run]],
    on: WorkspaceLike,
    trained: list[str],
    notes: list[str],
) -> CompareResult:
    from pipeline.comparing.choosing import require_one_test_set
    from pipeline.comparing.models import Model, score

    require_one_test_set([run for seeds in runs.values() for run in seeds])
    models = [Model(model, [score(ws, run, on) for run in seeds]) for model, seeds in runs.items()]
    folder, elsewhere = ws.root / FOLDER / name, workspace_root(on).name if on else None
    shown = [(model.name, seed, (seed.run.folder / REPORT).exists()) for model in models for seed in model.seeds]
    stamp = hashlib.sha256(repr([PAGE_VERSION, title, notes, elsewhere, shown]).encode()).hexdigest()
    last = ws.catalog.recall(f"compare.{name}", {})
    if last.get("stamp") != stamp or last["files"] != _written(folder):
        from pipeline.comparing.writing import caveats, write_comparison

        notes = notes + caveats(models)
        rows = write_comparison(folder, title, models, notes, elsewhere)
        last = {"stamp": stamp, "files": _written(folder), "rows": rows, "notes": notes}
        ws.catalog.remember(f"compare.{name}", last)
    return CompareResult(folder / REPORT, _names(runs), trained, last["rows"], last["notes"])


def _written(folder: Path) -> dict[str, int]:
    return {file.name: file.stat().st_mtime_ns for file in folder.glob("[!.]*")}


def _names(runs: dict[str, list[Run]]) -> dict[str, list[str]]:
    return {model: [run.name for run in seeds] for model, seeds in runs.items()}
