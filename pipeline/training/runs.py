"""The folders under runs/. Light to import, so that finding a finished run needs no torch."""

import hashlib
import json
import re
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from manifests.atomic import replacing
from pipeline.releases import file_hash
from pipeline.settings.train import TrainSettings
from pipeline.training.migration import current_settings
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
    def weights(self) -> Path:
        return self.folder / "weights.safetensors"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.pt"

    @property
    def midway(self) -> Path:
        """The state within the epoch after the checkpoint's."""
        return self.folder / "midway.pt"

    @property
    def log(self) -> Path:
        return self.folder / "log.jsonl"

    @property
    def finished(self) -> bool:
        """metrics.json is written last."""
        return (self.folder / "metrics.json").exists()

    def remove_checkpoints(self) -> None:
        for path in self.checkpoint, self.midway:
            path.unlink(missing_ok=True)

    def read(self, name: str) -> dict[str, Any]:
        """The contents of `name`.json; empty if there is no such file yet."""
        path = self.folder / f"{name}.json"
        if not path.exists():
            return {}
        try:
            contents = dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise UserError(f"{path} is damaged. Restore it, or move {self.folder} out of the workspace.") from error
        return current_settings(contents, path) if name == "settings" else contents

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


def as_recorded(asked: TrainSettings) -> TrainSettings:
    """With each weights file known by its contents: it may move or change, and its path is private."""
    return asked.model_copy(update={"backbone": _fingerprint(asked.backbone), "weights": _fingerprint(asked.weights)})


def _fingerprint(text: str | None) -> str | None:
    if not text or not (path := Path(text)).is_absolute() or not path.exists():
        return text
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]:
        digest.update(bytes.fromhex(file_hash(file)))
    return f"sha256:{digest.hexdigest()}"


def find_run(root: Path, name: str | None, dataset_hash: str, asked: TrainSettings) -> Run:
    """The run, finished or not, that has this dataset and these settings; or else a new one. None is overwritten."""
    wanted = as_recorded(asked).model_dump(exclude={"release"})  # the dataset's hash says whether it is the same

    def matches(run: Run) -> bool:
        settings = run.read("settings")
        return bool(settings["dataset_hash"] == dataset_hash and wanted.items() <= settings["asked"].items())

    if name:
        run = Run(root / "runs" / name)
        if run.read("settings") and not matches(run):
            raise UserError(f"The run '{name}' has another dataset or other settings. Choose a new --name.")
        return run
    unused = (Run(root / "runs" / f"run-{number}") for number in count(1))
    return next(filter(matches, reversed(list_runs(root))), None) or next(
        run for run in unused if not run.read("settings")
    )
