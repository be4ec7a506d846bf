"""Photos per second from files to boxes, and of the whole `pipeline crop`, beside the teacher and torchvision.

    python -m benchmarks.crop_speed PHOTOS DETECTOR

PHOTOS holds one folder per species, and DETECTOR is a file from `pipeline detector train` that never saw them.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from torchvision.models.detection import fasterrcnn_resnet50_fpn
from torchvision.transforms.functional import to_tensor

import pipeline
from detector.devices import pick_device
from detector.looking import look_closer
from detector.student import Student
from detector.targets import Target
from detector.teacher import Teacher
from detector.views import View
from pipeline.images import open_image
from pipeline.threads import ahead


def rate(detect, files, side=None, batch=8):
    def load(start):
        views = [View(open_image(file), Target("butterfly")) for file in files[start : start + batch]]
        for view in views if side else ():
            view.pixels(side)
        return views

    detect(load(0)[:1])
    started = time.perf_counter()
    for views in ahead(load, range(0, len(files), batch), depth=1):
        detect(views)
    return len(files) / (time.perf_counter() - started)


def whole_crop(photos, detector):
    with tempfile.TemporaryDirectory() as workspace:
        pipeline.ingest(photos, workspace=workspace, offline=True)
        pipeline.dedup(workspace=workspace)
        command = [sys.executable, "-m", "pipeline", "crop", "--detector", detector, "--json", "-w", workspace]
        started = time.perf_counter()
        done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
        return time.perf_counter() - started, json.loads(done.stdout)["searched"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("detector", type=Path)
    arguments = parser.parse_args()
    files = sorted(arguments.photos.rglob("*.jpg"))
    random.Random(0).shuffle(files)
    device = pick_device()
    student, teacher = Student.load(arguments.detector, device), Teacher(device)
    usual = fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None).to(device).eval()

    @torch.inference_mode()
    def torchvision_default(views):
        return [usual([to_tensor(view.photo).to(device)])[0]["boxes"].cpu() for view in views]

    def with_closer_look(views):
        return look_closer(student, views, student.detect(views), tiles=True)

    rates = {
        "teacher (OWL-ViT), one look": rate(teacher.detect, files[:24], teacher.side),
        "fasterrcnn_resnet50_fpn, defaults, random weights": rate(torchvision_default, files[:8]),
        "Faster R-CNN, one look": rate(student.detect, files, student.side),
        "Faster R-CNN, with tiles and zoom where unsure": rate(with_closer_look, files, student.side),
    }
    seconds, searched = whole_crop(arguments.photos, arguments.detector)
    rates["pipeline crop, whole process"] = searched[student.name] / seconds
    slow_teacher, slow_usual, *_ = rates.values()
    print(f"| On {device} | Photos/s | x teacher | x torchvision |\n|---|---|---|---|")
    for name, value in rates.items():
        print(f"| {name} | {value:.2f} | {value / slow_teacher:.1f} | {value / slow_usual:.0f} |")
    print(f"Second opinions: {searched.get('second opinion', 0) / searched[student.name]:.1%} of the photos.")


if __name__ == "__main__":
    main()
