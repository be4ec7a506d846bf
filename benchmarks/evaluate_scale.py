"""Time and memory of `pipeline evaluate` on a large test split, apart from the forward pass.

    python -m benchmarks.evaluate_scale [--crops 175000] [--species 3000] [--keep DIR]

The run is made up: a long tail of species, answers that are better for common ones, and embeddings of 9,024 numbers
that cluster by taxon. Everything else is the real command in a new process: imports, UMAP's compilation, the cost and
Grad-CAM of two untrained ResNet-50, and the page.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import pipeline
from pipeline.drawing import PATTERNS, draw_photo
from pipeline.evaluation.predictions import Predictions
from pipeline.training.runs import Run
from pipeline.workspace import open_workspace

PEERS = ["peer1", "peer2"]


def make_dataset(names: list[str], test_crops: int) -> pd.DataFrame:
    """Four training crops for each test crop, as in the insect paper. `names` come in taxonomic order."""
    rng, count = np.random.default_rng(0), len(names)
    commonness = rng.permutation((np.arange(count) + 20.0) ** -1.8)
    tested = np.r_[np.arange(count), rng.choice(count, test_crops - count, p=commonness / commonness.sum())]
    labels = np.tile(np.sort(tested), 5)
    rows = np.arange(len(labels))

    def column(values: list[Any], chosen: Any) -> Any:
        return pa.array(values, pa.string()).take(chosen)

    def taxa(form: str, size: int) -> Any:
        return column([form.format(number // size) for number in range(count)], labels)

    table = {
        "sample_id": [f"{row:020x}-0" for row in rows],
        "photo_id": [f"{row:064x}" for row in rows],
        "path": column([f"crops/{number}.jpg" for number in range(len(PATTERNS))], labels % len(PATTERNS)),
        **{rank: taxa("Lepidoptera", count) for rank in ("order", "suborder", "infraorder")},
        "family": taxa("Family{:02}idae", 120),
        "subfamily": taxa("Subfamily{:03}inae", 30),
        "genus": column([name.split()[0] for name in names], labels),
        "species": column(names, labels),
        "label": labels,
        "split": column(["test", "train"], (rows >= test_crops).astype(int)),
        "group_id": [f"{row // 2:064x}" for row in rows],
        "setting": column(["field", "specimen"], ((labels % 50 == 0) & (rows >= test_crops // 2)).astype(int)),
        "life_stage": column(["adult", "larva", None], rng.choice(3, len(rows), p=[0.7, 0.1, 0.2])),
        "sex": column(["female", "male", None], rng.integers(3, size=len(rows))),
        "source": column(["inaturalist", "gbif"], rng.integers(2, size=len(rows))),
        "license": taxa("CC-BY", count),
        "attribution": taxa("Observer {}", 1),
    }
    return pa.table(table).to_pandas()


def make_predictions(truth: Any, species: int) -> Predictions:
    rng = np.random.default_rng(1)
    tested = np.bincount(truth)[truth]
    chance = rng.beta(0.5 * np.log1p(tested) + 0.3, 0.6)

    def answers() -> Any:
        relative = truth + rng.integers(1, 4, len(truth)) * rng.choice([-1, 1], len(truth))
        wrong = np.where(rng.random(len(truth)) < 0.8, relative, rng.integers(species, size=len(truth)))
        return np.where(rng.random(len(truth)) < chance, truth, wrong % species)

    probabilities = np.c_[chance, np.outer(np.minimum(chance, 1 - chance), [0.4, 0.3, 0.2, 0.1])].astype(np.float32)
    top = (answers()[:, None] + [0, 1, -1, 2, -2]) % species
    return Predictions(top, probabilities, np.c_[answers(), answers()])


def make_run(root: Path, dataset: pd.DataFrame, backbone: str, side: int) -> Run:
    """A workspace with one finished run, in the files of version 0.1."""
    import timm
    from safetensors.torch import save_file
    from torch import nn

    run, species = Run(root / "runs" / "made-up"), dataset.drop_duplicates("label").species.tolist()
    with open_workspace(root, create=True):
        (root / "crops").mkdir()
    for number, pattern in enumerate(PATTERNS):
        photo, box = draw_photo(pattern, 0)
        photo.crop(box).save(root / f"crops/{number}.jpg")
    recipe = {"backbone": backbone, "side": side, "epochs": 1, "batch_size": 32, "learning_rate": 5e-4}
    settings = {
        "method": "pln-dpm",
        "started_at": "2025-01-01",
        "asked": {"recipe": "default", "seed": 0, "keep_warmup_epochs": 10},
        "recipe": recipe | {"weight_decay": 0.05, "optimiser": "adamw-cosine", "augmentation": "resized-crop"},
        "keep_rate": 1,
        "preprocessing": {"side": side, "centre": 0.875, "mean": [0.5] * 3, "std": [0.25] * 3},
        "pending_crops": 12,
        "species": species,
    }
    run.write("settings", settings)
    backbones: Any = nn.ModuleList(timm.create_model(backbone, num_classes=0) for _ in PEERS)
    heads = nn.ModuleList(nn.Linear(network.head_hidden_size, len(species)) for network in backbones)
    save_file(nn.ModuleDict({"backbones": backbones, "heads": heads}).state_dict(), run.folder / "weights.safetensors")
    dataset.to_parquet(run.snapshot)
    test = dataset[dataset.split == "test"]
    answers = make_predictions(test.label.to_numpy(), len(species)).columns(species, PEERS)
    pq.write_table(pa.table({"sample_id": test.sample_id, **answers}), run.folder / "predictions.parquet")
    run.write("metrics", {"best_epoch": 1})
    return run


def evaluate_without_forward_pass(root: Path, width: int) -> Any:
    from pipeline.evaluation import embeddings

    snapshot = root / "runs/made-up/dataset.parquet"
    labels = pd.read_parquet(snapshot, columns=["label"], filters=[("split", "==", "test")]).label.to_numpy()
    labels = labels[embeddings.sample(len(labels), embeddings.SILHOUETTE_CROPS)]

    def answer(*_: Any) -> Any:
        rng = np.random.default_rng(2)
        centres = rng.standard_normal((labels.max() + 1, width), np.float32)
        vectors = rng.standard_normal((len(labels), width), np.float32)
        for taxon in labels // 120, labels // 5, labels:
            vectors += centres[taxon]
        return None, vectors

    with patch("pipeline.evaluation.forward.answer", answer):
        return pipeline.evaluate(workspace=root)


def _prepare(root: Path, crops: int, species: int) -> None:
    names = [f"Genus{number // 5:03} species{number}" for number in range(species)]
    make_run(root, make_dataset(names, crops), "resnet50", 224)


def _measure(root: Path) -> str:
    page = evaluate_without_forward_pass(root, 9024).report
    usage = resource.getrusage(resource.RUSAGE_SELF)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    seconds = usage.ru_utime + usage.ru_stime
    return f"{seconds:.0f} s of CPU, {peak / 1e9:.2f} GB, a page of {page.stat().st_size / 1e6:.1f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--crops", type=int, default=175_000)
    parser.add_argument("--species", type=int, default=3000)
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the workspace and its page")
    asked = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes,
    ):
        root = asked.keep or Path(scratch)
        processes.submit(_prepare, root, asked.crops, asked.species).result()
        start = time.perf_counter()
        usage = processes.submit(_measure, root).result()
        print(f"{asked.crops:,} predictions, {asked.species:,} species: {time.perf_counter() - start:.0f} s, {usage}")


if __name__ == "__main__":
    main()
