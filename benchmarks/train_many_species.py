"""Does a recipe hold up with 900 species and a steep tail?

python -m benchmarks.train_many_species WORKSPACE [--crops 9000] [--set recipe=quick ...]

Each real species becomes 18 made-up ones, by turning the hue of its crops. Training counts fall as a power of the rank,
and every species gets two test crops, made from the workspace's validation split. The test split is never read.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from pipeline.settings.train import TrainSettings
from pipeline.training.experiment import Experiment
from pipeline.training.runs import Run
from pipeline.training.snapshot import Snapshot

HUES = 18
TEST_CROPS = 2


def recoloured(path: Path, turn: int) -> Image.Image:
    hue, *rest = Image.open(path).convert("HSV").split()
    return Image.merge("HSV", [hue.point(lambda value: (value + turn * 256 // HUES) % 256), *rest]).convert("RGB")


def made_up_rows(workspace: Path, root: Path, crops: int) -> pd.DataFrame:
    real = pd.read_parquet(workspace / "manifests/dataset.parquet")
    train, val = (dict(list(real[real.split == split].groupby("species"))) for split in ("train", "val"))
    kinds = [(species, turn) for species in sorted(train, key=lambda one: -len(train[one])) for turn in range(HUES)]
    shares = 1 / (np.arange(len(kinds)) + 25) ** 1.05
    rows = []
    for label, ((species, turn), share) in enumerate(zip(kinds, shares / shares.sum(), strict=True)):
        for split, part in (
            ("train", train[species].head(max(1, round(share * crops)))),
            ("test", val[species].head(TEST_CROPS)),
        ):
            for row in part.to_dict("records"):
                name = f"{row['sample_id']}-{turn}"
                recoloured(workspace / row["path"], turn).save(root / f"{name}.jpg", quality=95)
                made_up = {"sample_id": name, "path": f"{name}.jpg", "species": f"{species} {turn}", "label": label}
                rows.append(row | made_up | {"split": split})
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--crops", type=int, default=9000, help="for training, as far as the species have them")
    parser.add_argument("--keep", nargs="+", default=["0.95", "1", "0.35"])
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="settings of [train]")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        rows = made_up_rows(asked.workspace, root, asked.crops)
        rows.to_parquet(root / "rows.parquet")
        counts = rows[rows.split == "train"].species.value_counts()
        print(
            f"{len(counts)} species, {counts.sum():,} training crops, from {counts.max()} down to {counts.min()} each"
        )
        for keep in asked.keep:
            started, run = time.perf_counter(), Run(root / keep)
            settings = TrainSettings(**dict(pair.split("=") for pair in asked.set), keep_rate=keep)
            experiment = Experiment(root, run, Snapshot(root / "rows.parquet"), settings)
            experiment.begin(pending=0)
            experiment.complete()
            scored = pd.read_parquet(run.folder / "predictions.parquet")
            right, known = scored.species == scored.predicted, scored.species.map(counts)
            print(
                f"keep {keep}: top-1 {right.mean():.1%}; from 20 training crops {right[known >= 20].mean():.1%}, "
                f"with under 5 {right[known < 5].mean():.1%}; {time.perf_counter() - started:.0f} s, "
                f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB",
                flush=True,
            )


if __name__ == "__main__":
    main()
