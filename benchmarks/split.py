"""The splitter beside scikit-learn's, on a real catalog of made-up rows: time, memory and closeness to the ratio.

    python -m benchmarks.split [--samples 85000] [--seed 0]

Each runs in a process of its own. `benchmarks.rows` times the whole stage.
"""

import argparse
import multiprocessing
import resource
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.split_catalog import grow
from manifests.splitting.groups import find_groups
from manifests.splitting.model import SPLITS
from manifests.splitting.plan import Known, plan_split
from manifests.splitting.store import accepted_samples
from pipeline.console import console
from pipeline.workspace import open_workspace

RATIO = (0.6, 0.1, 0.3)
SPLIT_OF_FOLD = np.array([0] * 6 + [1] + [2] * 3)


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measured(work: Callable[[], Any]) -> tuple[Any, str]:
    console.quiet = True
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return result, f"{wall:.2f} | {cpu:.2f} | {peak:.2f}"


def splitter(folder: Path, group_by: str, peer: bool) -> str:
    """Both are handed the same samples and groups, in memory."""
    from sklearn.model_selection import StratifiedGroupKFold

    with open_workspace(folder) as ws:
        samples = accepted_samples(ws.catalog)
        known = Known(find_groups(ws.catalog, by_observer=group_by == "observer"))
    groups = [known.group_of(sample.photo_id) for sample in samples]
    labels = np.unique([sample.species for sample in samples], return_inverse=True)[1]

    def ours() -> Any:
        return list(map(SPLITS.index, plan_split(samples, known, RATIO).splits))

    def theirs() -> Any:
        warnings.simplefilter("ignore")  # of species with fewer samples than folds
        splits = np.empty(len(samples), int)
        folds = StratifiedGroupKFold(10, shuffle=True, random_state=0).split(labels, labels, groups)
        for split, (_, rows) in zip(SPLIT_OF_FOLD, folds, strict=True):
            splits[rows] = split
        return splits

    splits, cost = measured(theirs if peer else ours)
    counts = np.zeros((labels.max() + 1, 3))
    np.add.at(counts, (labels, splits), 1)
    totals = 100 * abs(counts.sum(0) / counts.sum() - RATIO).max()
    species = 100 * abs(counts / counts.sum(1, keepdims=True) - RATIO).max(1).mean()
    untrained, _, untested = (counts == 0).sum(0)
    return f"{cost} | {totals:.2f} | {species:.2f} | {untrained} of {len(counts)} | {untested}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--samples", type=int, default=85_000, help="the peer holds a groups x species array")
    parser.add_argument("--seed", type=int, default=0, help="of the made-up rows")
    arguments = parser.parse_args()

    print(f"| {arguments.samples:,} samples | Groups | Wall s | CPU s | Peak GB | Totals, points off ", end="")
    print("| Mean species, points off | Not in train | Not in test |\n" + "|---" * 9 + "|")
    with TemporaryDirectory() as name:
        apart(grow, Path(name), arguments.samples, arguments.seed)
        for group_by in "observation", "observer":
            for tool, peer in ("pipeline", False), ("StratifiedGroupKFold, 10 folds", True):
                print(f"| {tool} | {group_by} | {apart(splitter, Path(name), group_by, peer)} |", flush=True)


if __name__ == "__main__":
    main()
