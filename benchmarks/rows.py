"""Time and memory of every step that reads only the catalog or the manifests, on made-up rows.

    python -m benchmarks.rows [--samples 850000] [--seed 0] [--all] FOLDER

FOLDER must be new, and keeps the workspaces (5 GB at 850,000). Each step runs in a process of its own, as a command
and as a Python call on a twin workspace. Above 200,000 samples the export and the slowest calls need --all.

There are no image files. So `verify --quick` finds them all missing, the report has no thumbnails, triage checks
neither species nor sharpness, and the export withholds every crop, which leaves its tables to write.
"""

import argparse
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.measuring import HEADER, Measured, measure, measure_call, measure_command

MOST_FOR_EVERYTHING = 200_000
MORE = 100


class Step(NamedTuple):
    name: str
    command: str | None
    call: str  # up to its last argument, the workspace
    slow: bool = False  # such a step comes first, or changes nothing that a later one needs


FIRST = [
    Step("writing photos, crops and taxa.parquet", "dedup", "dedup(", slow=True),
    Step("triage", "crop", "crop(", slow=True),
    Step("split, first", "split", "split(", slow=True),
    Step("split, nothing new", "split", "split("),
    Step("status", "status", "status("),
    Step("taxonomy", "taxonomy", "taxonomy("),
    Step("release, first", "release v1", "release('v1', "),
]
AFTER_MORE = [
    Step(f"split, {MORE} more, with triage", "split", "split("),
    Step("release, second", "release v2", "release('v2', "),
    Step("review --export", "review --export queue.csv", "review(export='queue from Python.csv', "),
    Step("load_dataset", None, "load_dataset("),
    Step("report", "report", "report(", slow=True),
    Step("verify --quick", "verify --quick", "verify(quick=True, ", slow=True),
]
EXPORT = Step("export, as links", "export --allow-licenses cc0", "export(allow_licenses='cc0', ")


def grow(workspace: Path, samples: int, seed: int) -> Measured:
    """In another process, since this one's peak of memory would count for each step."""
    code = f"from benchmarks.split_catalog import Path, grow; grow(Path({str(workspace)!r}), {samples}, {seed})"
    return measure_call(code, cwd=Path(__file__).parents[1])


def by_command(command: str, workspace: Path) -> Measured:
    arguments = [*command.split(), "-w", workspace]
    if arguments[0] != "verify":
        return measure_command(*arguments, cwd=workspace.parent)
    measured = measure(["sh", "-c", '"$@" || true', "sh", sys.executable, "-m", "pipeline", *arguments])
    if not all(said in measured.output for said in ("verify: 2 faults", "Photos are missing", "Crops are missing")):
        raise SystemExit(f"verify should find the files missing, and nothing else:\n{measured.output}")
    return measured


def run(steps: list[Step], workspace: Path, twin: Path, everything: bool) -> None:
    for step in steps:
        calling = everything or not step.slow
        if calling and not twin.exists():
            shutil.copytree(workspace, twin)
        if step.command:
            print(by_command(step.command, workspace).row(step.name), flush=True)
        if calling:
            measured = measure_call(f"pipeline.{step.call}workspace={str(twin)!r})", cwd=twin.parent)
            print(measured.row(f"{step.name}, from Python"), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--samples", type=int, default=850_000)
    parser.add_argument("--seed", type=int, default=0, help="of the made-up rows")
    parser.add_argument("--all", action="store_true")
    options = parser.parse_args()
    if options.folder.exists():
        parser.error(f"{options.folder} exists. Name a new folder.")
    workspace, twin = (options.folder.absolute() / name for name in ("commands", "calls"))
    everything = options.all or options.samples <= MOST_FOR_EVERYTHING

    made = grow(workspace, options.samples, options.seed)
    print(f"{options.samples:,} samples, made in {made.seconds:.0f} s\n\n{HEADER}", flush=True)
    run(FIRST, workspace, twin, everything)
    for folder in workspace, twin:
        grow(folder, MORE, options.seed + 1)
    run([*AFTER_MORE, EXPORT] if everything else AFTER_MORE, workspace, twin, everything)


if __name__ == "__main__":
    main()
