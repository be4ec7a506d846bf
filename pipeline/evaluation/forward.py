"""Runs a classifier over stored crops."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from detector.devices import Batcher, to_device
from pipeline.console import progress
from pipeline.evaluation.predictions import Predictions
from pipeline.stored_images import open_stored
from pipeline.threads import ahead
from pipeline.training.classifier import Classifier

Pixels = NDArray[np.uint8]
Vectors = NDArray[np.float32]


def device_of(classifier: Classifier) -> torch.device:
    return next(classifier.parameters()).device


def pixels_of(classifier: Classifier, path: Path) -> Pixels:
    return classifier.preprocessing.pixels(open_stored(path, at_least=classifier.preprocessing.decoded_side))


def answer(classifier: Classifier, paths: Sequence[Path], embedded: NDArray[np.int64]) -> tuple[Predictions, Vectors]:
    """The predictions for all crops, and the embeddings of those at the sorted positions `embedded`."""
    device = device_of(classifier)

    def run(batch: Sequence[Pixels]) -> list[Any]:
        logits, members, embeddings = classifier(to_device(torch.from_numpy(np.stack(batch)), device))
        top = (logits / classifier.temperature).softmax(1).topk(min(5, logits.shape[1]))
        parts = top.indices, top.values, members.argmax(2).T, embeddings
        return list(zip(*(part.cpu().numpy() for part in parts), strict=True))

    batcher = Batcher(run, 16 if device.type == "cpu" else 128)
    crops = ahead(lambda path: pixels_of(classifier, path), paths, depth=2 * batcher.size)
    wanted = set(embedded.tolist())
    answers: list[Any] = []
    vectors = []
    with progress("Scoring", len(paths)) as advance, torch.inference_mode():
        while batch := list(islice(crops, batcher.size)):
            for *answered, embedding in batcher(batch):
                if len(answers) in wanted:
                    vectors.append(embedding.copy())  # a view would keep its whole batch alive
                answers.append(answered)
            advance(len(batch))
    return Predictions(*map(np.array, zip(*answers, strict=True))), np.array(vectors)
