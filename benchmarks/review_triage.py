"""Swaps labels in a folder of real crops, and counts the swaps that reach the review queue.

    python -m benchmarks.review_triage PHOTOS [--workspace DIR] [--seeds 100 101 ...]

PHOTOS holds one folder of tight crops per species. Beside triage runs the usual recipe on the same features: 5-fold
balanced logistic regression, queuing each crop whose predicted species is not its label. Thresholds were set on seeds
below 100.
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pipeline
from pipeline.reviewing.reasons import SPOT_CHECK
from pipeline.reviewing.triage import triage
from pipeline.stages.crop import crop
from pipeline.workspace import Workspace, open_workspace

SWAPPED_SHARE = 0.05


def prepare(photos: Path, root: Path) -> None:
    root.mkdir(parents=True, exist_ok=True)
    (root / "pipeline.toml").write_text("[review]\ncheck_species = true\n")
    pipeline.ingest(photos, workspace=root, offline=True)
    crop(workspace=root, whole=True)


@contextmanager
def swapped(ws: Workspace, seed: int) -> Iterator[set[str]]:
    """Yields the swapped crops. Every other one goes to its own genus or, where that has no other species, family."""
    rng = random.Random(seed)
    taxa = {row["species"]: row for row in ws.catalog.execute("SELECT * FROM taxa ORDER BY species")}
    names = ws.catalog.mapping("SELECT species, given_name FROM names")
    crops = ws.catalog.execute("SELECT * FROM crop_state WHERE status = 'accepted' ORDER BY sample_id").fetchall()
    wanted, swaps = round(SWAPPED_SHARE * len(crops)), dict[str, tuple[str, str]]()
    for row in rng.sample(crops, len(crops)):
        others = [species for species in taxa if species != row["species"]]
        if len(swaps) % 2:
            kin = [[s for s in others if taxa[s][rank] == taxa[row["species"]][rank]] for rank in ("genus", "family")]
            others = kin[0] or kin[1]
        if others and len(swaps) < wanted:
            swaps[row["sample_id"]] = names[rng.choice(others)], row["record_id"]
    ws.catalog.execute("BEGIN")
    try:
        ws.catalog.execute_many("UPDATE records SET given_name = ? WHERE record_id = ?", swaps.values())
        yield set(swaps)
    finally:
        ws.catalog.execute("ROLLBACK")


def queue_of(ws: Workspace) -> tuple[set[str], int]:
    """The whole queue, whatever the reason, and the number of crops."""
    triage(ws)
    queued = ws.catalog.mapping("SELECT sample_id, queued FROM crop_state")
    return {key for key in queued if queued[key]}, len(queued)


def flagged_by_rarity(ws: Workspace) -> tuple[float, float]:
    """The share of crops flagged among the rarest third of species, and among the rest. A spot check is no flag."""
    triage(ws)
    crops = ws.catalog.execute("SELECT species, queued AND flags != ? FROM crop_state", [SPOT_CHECK]).fetchall()
    counts = Counter(species for species, _ in crops)
    rare = set(sorted(counts, key=lambda species: (counts[species], species))[: round(len(counts) / 3)])
    rarest, rest = ([flag for species, flag in crops if (species in rare) == side] for side in (True, False))
    return sum(rarest) / len(rarest), sum(rest) / len(rest)


def usual_recipe(ws: Workspace) -> set[str]:
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from pipeline.embeddings import embed_crops

    query = "SELECT sample_id, path, species FROM crop_state WHERE status = 'accepted' ORDER BY sample_id"
    keys, paths, labels = zip(*ws.catalog.execute(query), strict=True)
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, class_weight="balanced", max_iter=500))
    predicted = cross_val_predict(model, embed_crops(ws, paths).astype("f4"), labels, cv=5)
    return {key for key, label, guess in zip(keys, labels, predicted, strict=True) if label != guess}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--workspace", type=Path, help="kept, so that the features are computed once")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 110))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        prepare(arguments.photos, root := arguments.workspace or Path(scratch))
        with open_workspace(root) as ws:
            rarest, rest = flagged_by_rarity(ws)
            print(f"With no swaps, flagged: {rarest:.1%} of the rarest third of species, {rest:.1%} of the rest.\n")
            print("| Seed | Swaps | Triage finds | Queue | Seconds | Usual recipe finds | Queue | Seconds |")
            print("|---" * 8 + "|")
            for seed in arguments.seeds:
                with swapped(ws, seed) as swaps:
                    start = time.perf_counter()
                    ours, total = queue_of(ws)
                    middle = time.perf_counter()
                    runs = (ours, middle - start), (usual_recipe(ws), time.perf_counter() - middle)
                cells = [f"{len(q & swaps) / len(swaps):.1%} | {len(q) / total:.1%} | {took:.1f}" for q, took in runs]
                print(f"| {seed} | {len(swaps)} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
