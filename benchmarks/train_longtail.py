"""The default and quick recipes beside a plain ResNet-18 fine-tune, on one split, as whole processes.

python -m benchmarks.train_longtail PHOTOS FOLDER [--seeds 0 1 2] [--recipes quick default resnet18]

PHOTOS has a folder of tight crops for each species. FOLDER becomes the workspace. A recipe's first seed starts with no
cached features, and only its time compares with the ResNet-18's.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import mean

import pipeline
from manifests.shots import FEW_BELOW


def prepare(photos: Path, root: Path) -> None:
    """Taken whole, so that no model removes a crop."""
    if not root.exists():
        pipeline.ingest(photos, workspace=root, offline=True)
        pipeline.crop(workspace=root, whole=True)
    pipeline.split(workspace=root)


def plain_resnet18(root: Path) -> dict[str, float]:
    """As people usually do it: torchvision's loader, float32, AdamW and one cycle."""
    import pandas as pd
    import timm
    import torch
    from PIL import Image
    from torch.utils.data import DataLoader, Dataset
    from torchvision import transforms as t

    rows = pd.read_parquet(root / "manifests/dataset.parquet")
    rows = rows.assign(number=pd.factorize(rows.species)[0], count=rows.species.map(rows.species.value_counts()))
    train, test = rows[rows.split == "train"], rows[rows.split == "test"]

    class Crops(Dataset):
        def __init__(self, part, *steps):
            self.samples = list(zip(part.path, part.number, strict=True))
            self.transform = t.Compose(
                [*steps, t.ToTensor(), t.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])]
            )

        def __len__(self):
            return len(self.samples)

        def __getitem__(self, index):
            path, number = self.samples[index]
            return self.transform(Image.open(root / path).convert("RGB")), number

    torch.manual_seed(0)
    network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=rows.number.max() + 1)
    lessons = DataLoader(Crops(train, t.RandomResizedCrop(160, (0.45, 1)), t.RandomHorizontalFlip()), 32, shuffle=True)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, epochs=8, steps_per_epoch=len(lessons))
    for _ in range(8):
        for images, numbers in lessons:
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(network(images), numbers).backward()
            optimiser.step()
            schedule.step()
    with torch.no_grad():
        exams = DataLoader(Crops(test, t.Resize((176, 176))), 32)
        right = torch.cat([network.eval()(images).argmax(1) == numbers for images, numbers in exams]).numpy()
    return {"top1": float(right.mean()), "few": float(right[test["count"] < FEW_BELOW].mean())}


def timed(*arguments: object) -> tuple[dict, float]:
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", *map(str, arguments)], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout), time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--recipes", nargs="+", default=["quick", "default", "resnet18"])
    parser.add_argument("--peer", action="store_true", help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if asked.peer:
        print(json.dumps(plain_resnet18(asked.folder)))
        return
    prepare(asked.photos, asked.folder)
    for recipe in asked.recipes:
        if recipe == "resnet18":
            scores, seconds = timed("benchmarks.train_longtail", asked.photos, asked.folder, "--peer")
            print(f"resnet18: top-1 {scores['top1']:.2%}, few-shot {scores['few']:.2%}, {seconds:.0f} s", flush=True)
            continue
        shutil.rmtree(asked.folder / "cache/features", ignore_errors=True)
        runs = []
        for seed in asked.seeds:
            options = "--recipe", recipe, "--seed", seed, "--name", f"{recipe}-{seed}", "-w", asked.folder, "--json"
            result, seconds = timed("pipeline", "train", *options)
            runs.append(scores := result["metrics"])
            took = f"{seconds:.0f} s" if result["trained"] else "trained earlier"
            print(
                f"{recipe}, seed {seed}: top-1 {scores['top1']:.2%}, few-shot {scores['few']:.2%}, {took}", flush=True
            )
        print(
            f"{recipe}, mean:", *(f"{key} {mean(run[key] for run in runs):.2%}" for key in ("top1", "few", "macro_f1"))
        )


if __name__ == "__main__":
    main()
