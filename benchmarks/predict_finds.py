"""In what share of each folder's photos `pipeline predict` finds an animal, and how quickly.

python -m benchmarks.predict_finds WORKSPACE FOLDER... [--detector FILE] [--quick] [--count 100]
"""

import argparse
import random
import time
from pathlib import Path

from pipeline.predicting.model import open_model
from pipeline.predicting.predictor import Predictor


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--run")
    parser.add_argument("--detector")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--count", type=int, default=100, help="the most photos of a folder, drawn at random")
    arguments = parser.parse_args()
    model = open_model(arguments.workspace, arguments.run, None).choosing(arguments.detector, arguments.quick)
    predictor = Predictor(model)
    predictor.warm_up()
    print("| Folder | Photos | With an animal | Photos a second |\n|---|---|---|---|")
    for folder in arguments.folders:
        files = sorted(folder.rglob("*.jpg"))
        files, started = random.Random(0).sample(files, min(arguments.count, len(files))), time.perf_counter()
        named = sum(photo.status == "named" for photo in predictor.name_files(files))
        rate = len(files) / (time.perf_counter() - started)
        print(f"| `{folder.name}` | {len(files)} | {named / len(files):.0%} | {rate:.1f} |", flush=True)


if __name__ == "__main__":
    main()
