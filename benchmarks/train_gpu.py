"""Two ResNeSt-50s, trained by the pipeline's loop and by a plain float32 loop with a torchvision DataLoader.

python -m benchmarks.train_gpu [--batches 8 64] [--crops 4096]

It downloads nothing: the weights are random and the crops drawn. Each loop's second epoch is timed, so decoding the
crops once and compiling, which a real run spreads over 90 epochs, are given apart. To try it on a CPU:
--backbone resnet18 --side 64 --crops 32 --batches 8.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import timm
import torch
from torch.utils.data import DataLoader
from torchvision import transforms as t
from torchvision.datasets import ImageFolder

from detector.devices import pick_device
from pipeline.drawing import draw_photo
from pipeline.settings.train import TrainSettings
from pipeline.threads import WORKERS
from pipeline.training.classifier import Classifier
from pipeline.training.loop import Trainer
from pipeline.training.midway import Midway
from pipeline.training.optimisers import optimiser_for
from pipeline.training.plan import Plan
from pipeline.training.preprocessing import CENTRE, Preprocessing
from pipeline.training.recipes import PAPER, Recipe
from pipeline.training.speed import COMPILE_FROM_STEPS, tune_for_card
from pipeline.training.supply import Supply
from pipeline.training.team import Team

CLASSES = 914
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
DRAWN = ["Danaus plexippus", "Pieris rapae", "Polyommatus icarus"]


def draw_crops(folder: Path, count: int) -> None:
    drawings = [draw_photo(DRAWN[seed % len(DRAWN)], seed) for seed in range(12)]
    crops = [photo.crop(box).resize((400, 320)) for photo, box in drawings]
    for number in range(count):
        (folder / str(number % CLASSES)).mkdir(exist_ok=True)
        crops[number % len(crops)].save(folder / str(number % CLASSES) / f"{number}.jpg", quality=95)


def plain_loop(folder: Path, recipe: Recipe, team: Team) -> Callable[[], float]:
    size = round(recipe.side / CENTRE)
    steps = (
        t.Resize((size, size)),
        t.RandomCrop(recipe.side),
        t.RandomHorizontalFlip(),
        t.ToTensor(),
        t.Normalize(MEAN, STD),
    )
    loader = DataLoader(
        ImageFolder(folder, t.Compose(steps)),
        recipe.batch_size,
        shuffle=True,
        num_workers=min(WORKERS, 8),
        pin_memory=team.device.type == "cuda",
        persistent_workers=True,
    )
    peers = torch.nn.ModuleList(timm.create_model(recipe.backbone, num_classes=CLASSES) for _ in range(2)).to(
        team.device
    )
    optimiser = torch.optim.SGD(peers.parameters(), recipe.learning_rate, 0.9, weight_decay=recipe.weight_decay)

    def epoch() -> float:
        for images, labels in loader:
            images, labels = images.to(team.device), labels.to(team.device)
            loss = sum(torch.nn.functional.cross_entropy(peer(images), labels) for peer in peers)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        return loss.item()

    return epoch


def pipeline_loop(folder: Path, recipe: Recipe, team: Team) -> Callable[[], float]:
    paths = [str(path.relative_to(folder)) for path in sorted(folder.glob("*/*.jpg"))]
    classes, counts = np.array([int(Path(path).parent.name) for path in paths]), [50] * CLASSES
    preprocessing = Preprocessing(recipe.side, CENTRE, MEAN, STD)
    plan = Plan("pln-dpm", TrainSettings(), recipe, preprocessing, list(map(str, range(CLASSES))), counts, counts, [])
    classifier = Classifier(timm.create_model(recipe.backbone, num_classes=0), plan).to(team.device)
    trainer = Trainer(classifier, Supply(folder, classifier, recipe, team), recipe, 0, team)
    tune_for_card(classifier.method, team.device, COMPILE_FROM_STEPS)
    store = trainer.supply.store(paths, training=True)
    optimiser, schedule = optimiser_for(classifier, recipe, len(paths) // recipe.batch_size, recipe.epochs)
    return lambda: trainer.epoch(store, classes, optimiser, schedule, 10, 10, recipe.epochs, Midway({}, None))["loss"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, nargs="+", default=[8, 64])
    parser.add_argument("--crops", type=int, default=4096)
    parser.add_argument("--backbone", default=PAPER.backbone)
    parser.add_argument("--side", type=int, default=PAPER.side)
    asked = parser.parse_args()
    team = Team(pick_device())
    with tempfile.TemporaryDirectory() as folder:
        draw_crops(Path(folder), asked.crops)
        print("On", torch.cuda.get_device_name(team.device) if team.device.type == "cuda" else team.device)
        speeds = {}
        for loop in plain_loop, pipeline_loop:  # in this order, since the pipeline turns cuDNN's autotuning on
            for batch in asked.batches:
                recipe = replace(PAPER, backbone=asked.backbone, side=asked.side, batch_size=batch, keep_rate=0.6)
                started = time.perf_counter()
                epoch = loop(Path(folder), recipe, team)
                epoch()
                ready = time.perf_counter()
                loss = epoch()
                speeds[loop, batch] = asked.crops / (time.perf_counter() - ready)
                print(
                    f"{loop.__name__}, batch {batch}: {speeds[loop, batch]:,.0f} images a second, "
                    f"{speeds[loop, batch] / speeds[plain_loop, batch]:.2f} times the plain loop; loss {loss:.2f}; "
                    f"set-up and first epoch {ready - started:.0f} s",
                    flush=True,
                )


if __name__ == "__main__":
    main()
