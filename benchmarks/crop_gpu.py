"""The detector's own inference beside a plain batched float32 torchvision loop on the same weights.

    python -m benchmarks.crop_gpu [--model light] [--photos 2048] [--steps 600]

Needs no download: it draws its photos, and trains the network on them from a random start, so that the two sides have
real boxes to agree on. Both are timed from JPEG bytes to boxes on the host.
"""

import argparse
import io
import statistics
import time
from copy import deepcopy

import torch
from torch.utils.data import DataLoader
from torchvision.transforms.functional import to_tensor

from detector.augment import Lesson
from detector.boxes import Box
from detector.card import Card
from detector.devices import pick_device
from detector.fitting import fit
from detector.network import ARCHITECTURES, Network
from detector.student import Student
from detector.targets import ANY_INSECT
from detector.views import View
from pipeline.drawing import PATTERNS, SIZE, draw_photo
from pipeline.images import open_image
from pipeline.threads import WORKERS, ahead

DISTINCT_PHOTOS = 96


class Tensors:
    def __init__(self, files, side):
        self.files, self.side = files, side

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        return to_tensor(View(open_image(self.files[index]), ANY_INSECT).pixels(self.side).copy())


def trained_network(model, drawn, steps, device):
    torch.manual_seed(0)
    network = Network(ARCHITECTURES[model], pretrained=False)
    side = network.architecture.side
    sample = torch.stack([to_tensor(photo.resize((side, side))) for photo, _ in drawn[:8]])
    torch.optim.swa_utils.update_bn([network.transform.normalize(sample)], network.backbone.body)
    lessons = [
        Lesson(lambda _, photo=photo: photo, (Box(*(a / b for a, b in zip(box, SIZE * 2, strict=True))),), "")
        for photo, box in drawn
    ]
    for _ in fit(network, lessons, steps, device, ahead):
        pass
    return network


@torch.inference_mode()
def plain(network, loader, device):
    return [result["boxes"][:1].tolist() for batch in loader for result in network(list(batch.to(device)))]


def ours(student, files, batch):
    def load(file):
        view = View(open_image(file), ANY_INSECT)
        view.pixels(student.side)
        return view

    views = ahead(load, files, depth=batch)
    return [
        student.detect([next(views) for _ in files[start : start + batch]]) for start in range(0, len(files), batch)
    ]


def timed(function):
    function()  # warms up the kernels and the loader's processes
    started = time.perf_counter()
    result = function()
    return time.perf_counter() - started, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=ARCHITECTURES, default="light")
    parser.add_argument("--photos", type=int, default=2048)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--batch", type=int, default=64)
    arguments = parser.parse_args()
    device = pick_device()
    drawn = [draw_photo(list(PATTERNS)[seed % 6], seed) for seed in range(min(DISTINCT_PHOTOS, arguments.photos))]
    encoded = []
    for photo, _ in drawn:
        photo.save(file := io.BytesIO(), "JPEG", quality=90)
        encoded.append(file.getvalue())
    files = [encoded[index % len(encoded)] for index in range(arguments.photos)]
    network = trained_network(arguments.model, drawn, arguments.steps, device)
    student = Student(deepcopy(network), Card(arguments.model, [], 0.9, []), "", device)
    loader = DataLoader(Tensors(files, student.side), arguments.batch, num_workers=WORKERS, persistent_workers=True)

    plain_seconds, expected = timed(lambda: plain(network, loader, device))
    own_seconds, _ = timed(lambda: ours(student, files, arguments.batch))
    # The product averages near-equal boxes and torchvision does not, so each of its boxes is sought before that step.
    gaps = []
    for file, top in zip(encoded, expected, strict=False):
        boxes = student.candidates([View(open_image(file), ANY_INSECT)])[0, :, :4] * student.side
        gaps += [(boxes - torch.tensor(box)).abs().amax(1).min().item() for box in top]
    name = torch.cuda.get_device_name() if device.type == "cuda" else device.type
    print(f"{name}, {arguments.model}, batch {arguments.batch}")
    print(f"plain torchvision loop: {len(files) / plain_seconds:,.0f} photos/s")
    print(f"butterfly-pipeline: {len(files) / own_seconds:,.0f} photos/s ({plain_seconds / own_seconds:.2f}x)")
    if not gaps:
        parser.exit(1, "The network finds nothing yet, so there are no boxes to compare. Raise --steps.\n")
    print(f"top boxes differ by {statistics.median(gaps):.2f} px (median), {max(gaps):.2f} px (most)")


if __name__ == "__main__":
    main()
