"""When does PLN-DPM's sample selection help? Keep rates against wrong labels and a steeper tail.

python -m benchmarks.train_selection WORKSPACE [--wrong 0 0.1 0.2] [--steep] [--folds 3] [--set recipe=quick ...]

The test split is never read. The training and validation crops are dealt into three folds, and each is scored, with its
true labels, by a model of the other two as it stands after its last epoch.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from manifests.shots import FEW_BELOW
from pipeline.console import console
from pipeline.settings.train import TrainSettings
from pipeline.training.experiment import Experiment
from pipeline.training.recipes import many_shot_share
from pipeline.training.runs import Run
from pipeline.training.snapshot import Snapshot

RAREST_CROPS = 2  # in a steep tail


def spoilt(train: pd.DataFrame, wrong: float, steep: bool, rng: np.random.Generator) -> pd.DataFrame:
    """A wrong label is that of another crop, of another species, so the tail keeps its shape."""
    if steep:  # counts that fall as a power of the rank
        counts = train.species.value_counts()
        power = np.log(counts.iloc[0] / RAREST_CROPS) / np.log(len(counts))
        limits = pd.Series(counts.iloc[0] / np.arange(1, len(counts) + 1) ** power, counts.index).round()
        train = train[train.groupby("species").cumcount() < train.species.map(limits)]
    sources = np.arange(len(train))
    for row in rng.choice(len(train), round(wrong * len(train)), replace=False):
        sources[row] = rng.choice(np.flatnonzero(train.species != train.species.iloc[row]))
    return train.assign(species=train.species.to_numpy()[sources], label=train.label.to_numpy()[sources])


def predictions(root: Path, rows: pd.DataFrame, settings: TrainSettings) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        rows.to_parquet(Path(folder, "rows.parquet"))
        experiment = Experiment(root, Run(Path(folder)), Snapshot(Path(folder, "rows.parquet")), settings)
        experiment.begin(pending=0)
        experiment.complete()
        return pd.read_parquet(Path(folder, "predictions.parquet"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--wrong", type=float, nargs="+", default=[0, 0.1, 0.2], help="shares of wrong labels")
    parser.add_argument("--keep", nargs="+", default=["control", "1", "0.95", "0.9", "0.75", "paper"])
    parser.add_argument("--steep", action="store_true")
    parser.add_argument("--folds", type=int, default=3, help="how many of the three to run")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="settings of [train]")
    asked = parser.parse_args()
    console.quiet = True
    dataset = pd.read_parquet(asked.workspace / "manifests/dataset.parquet")
    counts, rows = dataset.species.value_counts(), dataset[dataset.split != "test"]
    folds = list(StratifiedGroupKFold(3, shuffle=True, random_state=0).split(rows, rows.species, rows.group_id))
    special = {"control": {"method": "ensemble"}, "paper": {"keep_rate": many_shot_share(counts.tolist())}}
    print(f"top-1 / few-shot. The paper's keep rate is {special['paper']['keep_rate']:.2f}.")
    print("wrong", *(f"{keep:>12}" for keep in asked.keep))
    for wrong in asked.wrong:
        tables = [
            pd.concat(
                [
                    spoilt(rows.iloc[train], wrong, asked.steep, np.random.default_rng(fold)).assign(split="train"),
                    rows.iloc[held_out].assign(split="test"),
                ]
            )
            for fold, (train, held_out) in enumerate(folds[: asked.folds])
        ]
        print(f"{wrong:5.0%}", end="")
        for keep in asked.keep:
            settings = TrainSettings(
                **dict(pair.split("=") for pair in asked.set), **special.get(keep, {"keep_rate": keep})
            )
            scored = pd.concat(predictions(asked.workspace, table, settings) for table in tables)
            right = 100 * (scored.species == scored.predicted)
            few = right[scored.species.map(counts) < FEW_BELOW]
            print(f"{f'{right.mean():.1f} / {few.mean():.1f}':>13}", end="", flush=True)
        print()


if __name__ == "__main__":
    main()
