"""`pipeline ingest` plus `pipeline dedup` beside imagededup, each as whole processes on one folder.

    python -m benchmarks.dedup_speed PHOTOS... --peer PYTHON --side 500 --methods cnn cnn-large phash
    python -m benchmarks.dedup_speed PHOTOS... --peer PYTHON --side 2048 --methods phash

PHOTOS hold one folder per species. They are brought to --side, with grain where that enlarges them, so that files are
as slow to decode as a camera's. Some get an edited copy. PYTHON has imagededup and timm installed.
"""

import argparse
import compileall
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageChops, ImageOps

from benchmarks.dedup_edits import plant
from pipeline.images import open_image
from pipeline.threads import ahead
from pipeline.workspace import open_workspace


def make_folder(sources: Sequence[Path], side: int, seed: int, every: int, scratch: Path) -> list[tuple[str, str, str]]:
    grain = Image.effect_noise((side, side), 4).convert("RGB")

    def resize(number: int) -> None:
        photo = open_image(sources[number])
        sized = ImageOps.contain(photo, (side, side))
        if side > 1.5 * max(photo.size):
            sized = ImageChops.add(sized, grain, offset=-128)
        folder = scratch / "sized" / sources[number].parent.name
        folder.mkdir(parents=True, exist_ok=True)
        sized.save(folder / f"{number}.jpg", quality=90)

    list(ahead(resize, range(len(sources))))
    return plant((scratch / "sized").glob("*/*.jpg"), scratch / "photos", seed, every=every)


def timed(*commands: Sequence[str | Path]) -> tuple[float, float, str]:
    """Wall seconds, CPU seconds, and what was printed."""
    before, start = os.times(), time.perf_counter()
    runs = [subprocess.run(command, capture_output=True, text=True) for command in commands]
    wall, after = time.perf_counter() - start, os.times()
    for run in runs:
        if run.returncode:
            sys.exit(run.stderr)
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return wall, cpu, "".join(run.stdout for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--peer", required=True, help="the Python that has imagededup")
    parser.add_argument("--side", type=int, default=500)
    parser.add_argument("--count", type=int, default=1500, help="originals, at most")
    parser.add_argument("--methods", nargs="*", default=["cnn", "phash"], choices=["cnn", "cnn-large", "phash"])
    parser.add_argument("--every", type=int, default=3, help="copy one photo in this many")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    sources = sorted(path for folder in args.photos for path in folder.glob("*/*.jpg"))
    sources = random.Random(args.seed).sample(sources, min(args.count, len(sources)))

    for package in "pipeline", "manifests", "taxonomy":  # as an installer does, and has done for the peer
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=2)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        truth = make_folder(sources, args.side, args.seed, args.every, scratch)
        folder, count = scratch / "photos", len(sources) + len(truth)
        print(f"| {count:,} photos at {args.side} px | Wall s | CPU s | Photos/s | Times as long | Copies found |")
        print("|---" * 6 + "|")

        def report(tool: str, wall: float, cpu: float, found: list[bool] | None) -> None:
            recall = f"{sum(found) / len(found):.1%}" if found else "untrained network"
            print(
                f"| {tool} | {wall:.1f} | {cpu:.1f} | {count / wall:.0f} | {wall / ours:.1f} | {recall} |", flush=True
            )

        command, where = [sys.executable, "-m", "pipeline"], ["-w", scratch / "dataset"]
        ours, cpu, _ = timed([*command, "ingest", folder, "--offline", *where], [*command, "dedup", *where])
        with open_workspace(scratch / "dataset") as ws:
            group = ws.catalog.mapping("SELECT source_ref, duplicate_group FROM record_state")
        group = {Path(path).name: value for path, value in group.items()}
        report("pipeline", ours, cpu, [group[Path(copy).name] == group[Path(source).name] for copy, source, _ in truth])

        for method in args.methods:
            wall, cpu, said = timed(
                [args.peer, Path(__file__).with_name("dedup_peer.py"), method, folder, scratch / "out"]
            )
            pairs = json.loads((scratch / "out").read_text(encoding="utf-8"))
            found = None if "untrained" in said else [source in pairs[copy] for copy, source, _ in truth]
            report(f"imagededup {method}", wall, cpu, found)


if __name__ == "__main__":
    main()
