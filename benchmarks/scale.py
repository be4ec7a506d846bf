"""Times every command and its Python call, with peak memory, on a generated collection of photo files.

    python -m benchmarks.scale CHECKLIST WORK --photos 72000 --seed 1
    python -m benchmarks.scale CHECKLIST WORK --photos 72000 --seed 1 --steps "idle: *" "first: verify*"

Each row is one whole process: a first run, a rerun with nothing to do, or a run after 100 photos were added to the
folder. Above 2,000 photos the first runs are by command only. WORK keeps the photos, workspaces, logs and rows, so the
same command goes on where it was stopped. `--steps` runs the matching rows, even those that are done.

The networks are the cheapest that take the usual paths. The detector is the light Faster R-CNN at 128 px (not 320) with
6 proposals (not 16), trained here on 400 other drawings. The classifier is the quick recipe on MobileNetV3-Small at
64 px. The features for likeness and the species check, and the teacher, are the usual ones.
"""

import argparse
import json
import shutil
import sys
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks.measuring import HEADER, measure
from benchmarks.scale_steps import ADDING, FIRST, FORMATS, IDLE, SMALL_ONLY, TEACH

WAYS = ("command", "call")
SMALL = 2000
SETTINGS = """\
[crop]
detector = {detector}

[train]
recipe = "quick"
backbone = "mobilenetv3_small_100.lamb_in1k"
side = 64
"""


class Bench:
    def __init__(self, checklist, work, photos, seed):
        self.checklist, self.photos, self.seed = checklist, photos, seed
        self.work = work.absolute() / f"{photos}-photos-seed-{seed}"
        (self.work / "logs").mkdir(parents=True, exist_ok=True)
        self.record = self.work / "rows.json"
        self.rows = json.loads(self.record.read_text()) if self.record.exists() else {}

    def plan(self):
        """Each row's name, step, way, and the batch of photos that the collection has reached by then."""
        small = self.photos <= SMALL
        for step in TEACH, *FIRST, *(SMALL_ONLY if small else []):
            for way in WAYS if small else ["command" if step.command else "call"]:
                if getattr(step, way):
                    yield f"first: {step.name} ({way})", step, way, 0
        for step in IDLE:
            for way in WAYS:
                yield f"idle: {step.name} ({way})", step, way, 0
        for batch, way in enumerate(WAYS, 1):
            for step in ADDING:
                yield f"100 more: {step.name} ({way})", step, way, batch

    def run(self, name, step, way, batch):
        # The first calls need workspaces of their own, with their work still to do.
        home = self.work / ("by-call" if way == "call" and name.startswith("first") and step.command else "by-command")
        paths = {
            "PHOTOS": self.drawn("photos", batch),
            "LESSONS": self.drawn("lessons", 8, count=400, photos=72_000),  # in the colours of every species
            "UNSEEN": self.drawn("unseen", 9),
            "DETECTOR": self.work / "by-command/teaching/detector/faster-rcnn.safetensors",
            "OUT": home,
        }
        workspace = home / step.workspace
        workspace.mkdir(parents=True, exist_ok=True)
        if step.workspace in ("dataset", "run") and not (settings := workspace / "pipeline.toml").exists():
            settings.write_text(SETTINGS.format(detector=json.dumps(str(paths["DETECTOR"]))))
        for exported in *FORMATS, "model":  # each is as large as the dataset
            shutil.rmtree(home / exported, ignore_errors=True)
        line = (_command if way == "command" else _call)(step, paths, workspace)
        label = f"{name}, not from scratch" if name in self.rows and not name.startswith("idle") else name
        self.note(name, None)
        measured = measure(line, env={"PIPELINE_CHECK_SPECIES": str(int(step.check_species))}, until=step.until)
        (self.work / "logs" / f"{name.replace(':', '')}.txt").write_text(measured.output)
        self.note(name, measured.row(label))

    def note(self, name, row):
        self.rows[name] = row
        self.record.write_text(json.dumps(self.rows, indent=1))

    def drawn(self, folder, batch, count=100, photos=None):
        """In another process, since this one's memory would count towards the peaks."""
        if not (self.work / f"{folder}-boxes-{batch}.csv").exists():
            options = {"photos": photos or self.photos, "seed": self.seed, "batch": batch, "count": count}
            line = [sys.executable, "-m", "benchmarks.scale_photos", self.checklist, self.work / folder]
            measure([*line, *(f"--{option}={value}" for option, value in options.items())])
        return self.work / folder


def _command(step, paths, workspace):
    def filled(word):
        return next((f"{paths[key]}{word.removeprefix(key)}" for key in paths if word.startswith(key)), word)

    module = "benchmarks.small_detector" if step.detects else "pipeline"
    return [sys.executable, "-m", module, *map(filled, step.command.split()), "-w", workspace]


def _call(step, paths, workspace):
    call = step.call.replace(")", f", workspace={str(workspace)!r})", 1).replace("(, ", "(", 1)
    imports = "import pipeline, benchmarks.small_detector" if step.detects else "import pipeline"
    names = [f"{key} = {str(path)!r}" for key, path in paths.items()]
    return [sys.executable, "-c", "\n".join([imports, *names, f"pipeline.{call}"])]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checklist", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--photos", type=int, default=72_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", nargs="+", metavar="PATTERN", help="names of rows, with * for any text")
    options = vars(parser.parse_args())
    patterns, failures = options.pop("steps"), 0
    bench = Bench(**options)
    print(HEADER, flush=True)
    for name, *step in bench.plan():
        if patterns and not any(fnmatchcase(name, pattern) for pattern in patterns):
            continue
        try:
            if patterns or not bench.rows.get(name):
                bench.run(name, *step)
        except RuntimeError as error:  # the other rows are still worth having
            print(error, file=sys.stderr)
            failures += 1
        print(bench.rows.get(name) or f"| {name} | failed | | |", flush=True)
    sys.exit(f"{failures} failed." if failures else 0)


if __name__ == "__main__":
    main()
