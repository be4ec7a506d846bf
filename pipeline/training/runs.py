"""The folders under runs/. Light to import, so that finding a finished run needs no torch."""

import json
import re
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from manifests.atomic import replacing
from taxonomy.errors import UserError

MODEL_FILES = ("settings.json", "weights.safetensors", "calibration.json")  # early runs lack the last


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def snapshot(self) -> Path:
        return self.folder / "dataset.parquet"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.pt"

    @property
    def log(self) -> Path:
        return self.folder / "log.jsonl"

    @property
    def finished(self) -> bool:
        """metrics.json is written last."""
        return (self.folder / "metrics.json").exists()

    def read(self, name: str) -> dict[str, Any]:
        """The contents of `name`.json; empty if there is no such file yet."""
        path = self.folder / f"{name}.json"
        return dict(json.loads(path.read_bytes())) if path.exists() else {}

    def write(self, name: str, contents: dict[str, Any]) -> None:
        with replacing(self.folder / f"{name}.json") as partial:
            partial.write_text(json.dumps(contents, indent=2) + "\n", encoding="utf-8")


def list_runs(root: Path) -> list[Run]:
    """Oldest first."""
    runs = [Run(path.parent) for path in root.glob("runs/*/settings.json")]
    return sorted(runs, key=lambda run: run.read("settings")["started_at"])


def finished_run(root: Path, name: str | None) -> Run:
    """The run of that name, or else the newest finished one."""
    finished = {run.name: run for run in list_runs(root) if run.finished}
    if not finished:
        raise UserError(f"{root} has no finished run. Train one with `pipeline train`.")
    if name is not None and name not in finished:
        raise UserError(f"No finished run is named '{name}'. Finished: {', '.join(finished)}.")
    return finished[name or next(reversed(finished))]


def check_run_name(name: str | None) -> None:
    if name is not None and not re.fullmatch(r"\w[\w.-]{0,79}", name):
        raise UserError(f"'{name}' cannot name a run. Use up to 80 letters, digits, dots, dashes and underscores.")


def find_run(root: Path, name: str | None, dataset_hash: str, asked: dict[str, Any]) -> Run:
    """The run, finished or not, that has this dataset and these settings; or else a new one. None is overwritten."""

    def matches(run: Run) -> bool:
        settings = run.read("settings")
        # A setting that a run does not record is one that its release did not have.
        same_settings = all(asked.get(key) == value for key, value in settings["asked"].items())
        return bool(settings["dataset_hash"] == dataset_hash and same_settings)

    if name:
        run = Run(root / "runs" / name)
        if run.read("settings") and not matches(run):
            raise UserError(f"The run '{name}' has another dataset or other settings. Choose a new --name.")
        return run
    unused = (Run(root / "runs" / f"run-{number}") for number in count(1))
    return next(filter(matches, reversed(list_runs(root))), None) or next(
        run for run in unused if not run.read("settings")
    )
