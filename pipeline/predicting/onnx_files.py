"""A model's networks as ONNX files, each run with ONNX Runtime and compared with torch before it is kept."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from detector.student import LOWEST_SCORE, Student
from detector.views import View
from pipeline.cropping.likeness import NEIGHBOURS
from pipeline.embedder import embedder_pixels
from pipeline.predicting.finding import Finder
from pipeline.predicting.model import Model
from pipeline.training.classifier import Classifier, load_classifier
from taxonomy.errors import UserError

TOLERANCE = 1e-3  # in probabilities, cosines and fractions of the photo
CPU = torch.device("cpu")


class Probabilities(nn.Module):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, pixels: Tensor) -> Any:
        return (self.classifier(pixels).logits / self.classifier.temperature).softmax(1)


class Likeness(nn.Module):
    def __init__(self, finder: Finder) -> None:
        super().__init__()
        self.embedder, self.references, self.bar = finder.embedder, torch.from_numpy(finder.references), finder.bar

    def forward(self, pixels: Tensor) -> Tensor:
        cosines = nn.functional.normalize(self.embedder(pixels)) @ self.references.T
        return cosines.topk(min(NEIGHBOURS, len(self.references))).values.mean(1) - self.bar


class Candidates(nn.Module):
    def __init__(self, student: Student) -> None:
        super().__init__()
        self.network = student.network

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network.candidates(pixels)[0]


def write_onnx(model: Model, folder: Path, samples: Sequence[Image.Image]) -> dict[str, float]:
    """Returns each file's largest difference from torch on the samples, of which there are two or more."""
    onnxruntime.disable_telemetry_events()
    folder.mkdir()
    classifier, finder = load_classifier(model.classifier), Finder(model, CPU, whole=False)
    differences = {}
    for name, output, network, prepare in (
        ("classifier.onnx", "probabilities", Probabilities(classifier), classifier.preprocessing.pixels),
        ("likeness.onnx", "likeness", Likeness(finder), embedder_pixels),
    ):
        pixels = np.stack([prepare(sample) for sample in samples])
        session = _export(network, pixels[:2], folder / name, output)
        with torch.inference_mode():
            expected = network(torch.from_numpy(pixels)).numpy()
        differences[name] = float(np.abs(session.run(None, {"pixels": pixels})[0] - expected).max())
    if finder.student:
        views = [View(sample, model.cutting.target) for sample in samples]
        differences["detector.onnx"] = _write_detector(finder.student, views, folder / "detector.onnx")
    for name, difference in differences.items():
        if not difference <= TOLERANCE:
            raise UserError(f"{name} differs from torch by {difference:.2g}, so nothing was written. Leave out --onnx.")
    return differences


def _write_detector(student: Student, views: Sequence[View], path: Path) -> float:
    session = _export(Candidates(student), views[0].pixels(student.side)[None], path, "boxes")
    differences = [0.0]
    for view, expected in zip(views, student.candidates(views).numpy(), strict=True):
        (found,) = session.run(None, {"pixels": view.pixels(student.side)[None]})
        # Boxes of nearly equal scores may change places.
        differences += [np.abs(found - row).max(1).min() for row in expected if row[4] >= LOWEST_SCORE]
    return float(max(differences))


def _export(network: nn.Module, pixels: NDArray[np.uint8], path: Path, output: str) -> Any:
    """Returns a session on the file. It takes batches of any size if `pixels` holds more than one picture."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            network.eval(),
            (torch.tensor(pixels),),
            input_names=["pixels"],
            output_names=[output],
            dynamic_shapes=({0: "batch"},) if len(pixels) > 1 else None,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():  # the exporter notes each one's stack trace, with this machine's paths
        node.metadata_props.clear()
    program.model.graph.metadata_props.clear()
    program.save(path)
    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
