"""What a run writes as it goes: the checkpoint, the log, TensorBoard's events and the curves."""

import json
import shutil
from typing import Any

from manifests.atomic import replacing
from pipeline.checkpoints import Bookmark, load_state, save_state
from pipeline.console import say
from pipeline.training.migration import current_checkpoint
from pipeline.training.runs import Run
from pipeline.training.team import Team

Entry = dict[str, Any]  # one epoch's line of log.jsonl
SAVE_SECONDS = 300  # within an epoch
PANELS = {"Loss": ("loss", "val_loss"), "Validation top-1": ("val_top1",), "Share of samples used": ("used_share",)}


class Journal:
    def __init__(self, run: Run, epochs: int, team: Team) -> None:
        self._run, self._epochs, self._team = run, epochs, team
        self.entries: list[Entry] = []

    def resume(self) -> dict[str, Any]:
        """The last checkpoint, if there is one."""
        saved: dict[str, Any] = {}
        if self._team.share(self._run.checkpoint.exists()):
            saved = current_checkpoint(load_state(self._run.checkpoint))
            self.entries = saved["log"]
        if self._team.leads:
            shutil.rmtree(self._run.folder / "tensorboard", ignore_errors=True)
            if self.entries:
                say(f"Resuming after epoch {len(self.entries)}.")
                self._publish(self.entries)
        return saved

    def bookmark(self) -> Bookmark | None:
        """For the epoch that comes next. A team has none, since each process has a state of its own within one."""
        return Bookmark(self._run.midway, len(self.entries), SAVE_SECONDS) if self._team.size == 1 else None

    def stage(self, number: int) -> list[Entry]:
        return [entry for entry in self.entries if entry.get("stage", 0) == number]

    def add(self, entry: Entry, state: dict[str, Any]) -> None:
        self.entries.append(entry)
        if not self._team.leads:
            return
        save_state(state | {"log": self.entries}, self._run.checkpoint)
        self._run.midway.unlink(missing_ok=True)
        self._publish([entry])
        validation = f", validation top-1 {entry['val_top1']:.1%}" if "val_top1" in entry else ""
        say(f"  epoch {entry['epoch']}/{self._epochs}: loss {entry['loss']:z.3f}{validation}, {entry['seconds']:.0f} s")

    def draw_curves(self) -> None:
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator

        panels = {title: keys for title, keys in PANELS.items() if keys[0] in self.entries[-1]}
        figure = Figure((4 * len(panels), 3.2), layout="constrained")
        for axes, (title, starts) in zip(
            figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
        ):
            for key in filter(lambda key: key.startswith(starts), self.entries[-1]):
                points = {entry["epoch"]: entry[key] for entry in self.entries if key in entry}
                axes.plot(list(points), list(points.values()), marker=".", label=key)
            axes.set(title=title, xlabel="Epoch")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            axes.legend()
        with replacing(self._run.folder / "curves.png") as partial:
            figure.savefig(partial, format="png")

    def _publish(self, new: list[Entry]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        with replacing(self._run.log) as partial:
            partial.write_text("".join(json.dumps(entry) + "\n" for entry in self.entries), encoding="utf-8")
        with SummaryWriter(self._run.folder / "tensorboard") as board:
            for entry in new:
                for key in entry.keys() - {"epoch"}:
                    board.add_scalar(key, entry[key], entry["epoch"])
