"""Which finished runs may stand in one table, and which of them are seeds of one model."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from pipeline.console import counted
from pipeline.settings.train import TrainSettings
from pipeline.stages.split_result import listed
from pipeline.training.runs import Run, finished_run, list_runs
from taxonomy.errors import UserError


def scored_on(runs: Sequence[Run]) -> dict[Run, str]:
    """Equal text for equal test sets, which are read only if the datasets differ."""
    datasets = {run: run.read("settings")["dataset_hash"] for run in runs}
    examples = {dataset: run for run, dataset in datasets.items()}
    tests = {dataset: _test_set(run) if len(examples) > 1 else dataset for dataset, run in examples.items()}
    return {run: tests[dataset] for run, dataset in datasets.items()}


def _test_set(run: Run) -> str:
    """A hash of its crops and their species; empty if it is."""
    from pipeline.training.snapshot import Snapshot

    snapshot = Snapshot(run.snapshot)
    crops = sorted(zip(*(snapshot.column(name, "test") for name in ("sample_id", "path", "species")), strict=True))
    return hashlib.sha256(json.dumps(crops).encode()).hexdigest() if crops else ""


def named_runs(root: Path, names: Sequence[str]) -> list[Run]:
    """A name may be typed as the path of the run's folder, as a shell's runs/* gives it."""
    folders = (Path(name).absolute() for name in names)
    inside = [
        folder.name if folder.parent.resolve() == (root / "runs").resolve() else name
        for name, folder in zip(names, folders, strict=True)
    ]
    return [finished_run(root, name) for name in dict.fromkeys(inside)]


def latest_runs(root: Path) -> tuple[list[Run], list[Run]]:
    """The finished runs that share the newest one's test set, and the others."""
    finished_run(root, None)
    test_sets = scored_on([run for run in list_runs(root) if run.finished])
    newest = next(filter(None, reversed(test_sets.values())), None)
    same = [run for run, test_set in test_sets.items() if newest in (test_set, None)]
    return same, [run for run in test_sets if run not in same]


def require_one_test_set(runs: Sequence[Run]) -> None:
    groups = defaultdict(list)
    for run, test_set in scored_on(runs).items():
        groups[test_set].append(run)
    if len(groups) > 1:
        lines = "".join(
            f"\n  {counted(same[0].read('metrics')['test_crops'], 'test crop')}: {listed([run.name for run in same])}"
            for same in groups.values()
        )
        raise UserError(
            f"These runs were scored on different test sets, so their scores cannot be compared.{lines}\n"
            "Name the runs of one line, or train the others again on today's dataset."
        )


def setup(run: Run, *, teacher: bool = True) -> str:
    """Equal for runs that differ only in their seed, and in that of their teachers."""
    settings = run.read("settings")
    asked = TrainSettings(**settings["asked"]).model_dump(exclude={"seed", "teacher", "release", "method"})
    if teacher and (name := settings["asked"].get("teacher")):
        taught_by = Run(run.folder.parent / name)
        asked["teacher"] = setup(taught_by) if taught_by.finished and taught_by != run else name
    # The recipe holds what was chosen in the end, however it was typed.
    chosen = {key: value for key, value in (asked | settings["recipe"]).items() if value is not None}
    return json.dumps([settings["method"], chosen, settings["dataset_hash"]], sort_keys=True)


def by_model(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Named after their first run. A repeat of a seed gets a row of its own, since it would shrink the spread."""
    groups, met = defaultdict(list), Counter[tuple[str, int]]()
    for run in runs:
        key = setup(run), run.read("settings")["asked"]["seed"]
        groups[key[0], met[key]].append(run)
        met[key] += 1
    return {seeds[0].name + (f" +{len(seeds) - 1}" if seeds[1:] else ""): seeds for seeds in groups.values()}
