"""Runs a classifier over stored crops."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from detector.devices import Batcher, to_device
from pipeline.console import progress
from pipeline.evaluation.predictions import Predictions
from pipeline.threads import ahead
from pipeline.training.classifier import Answers, Classifier
from pipeline.training.scoring import predictions_of

Pixels = NDArray[np.uint8]
Vectors = NDArray[np.float32]


def device_of(classifier: Classifier) -> torch.device:
    return next(classifier.parameters()).device


def answer(classifier: Classifier, paths: Sequence[Path], embedded: NDArray[np.int64]) -> tuple[Predictions, Vectors]:
    """The predictions for all crops, and the embeddings of those at the sorted positions `embedded`."""
    device = device_of(classifier)

    def run(batch: Sequence[Pixels]) -> list[tuple[Tensor, ...]]:
        logits, members, embeddings = classifier(to_device(torch.from_numpy(np.stack(batch)), device))
        return list(zip(logits, members.transpose(0, 1), embeddings, strict=True))

    batcher = Batcher(run, 16 if device.type == "cpu" else 128)
    crops = ahead(classifier.preprocessing.stored, paths, depth=2 * batcher.size)
    vectors = np.empty((0, 0), np.float32)

    def batches() -> Iterator[Answers]:
        nonlocal vectors
        done = 0
        with progress("Scoring", len(paths)) as advance:
            while batch := list(islice(crops, batcher.size)):
                logits, members, embeddings = map(torch.stack, zip(*batcher(batch), strict=True))
                if not done:
                    vectors = np.empty((len(embedded), embeddings.shape[1]), np.float32)
                own = slice(*embedded.searchsorted([done, done + len(batch)]))
                vectors[own] = embeddings.cpu().numpy()[embedded[own] - done]
                yield Answers(logits, members.transpose(0, 1), embeddings)
                done += len(batch)
                advance(len(batch))

    with torch.inference_mode():
        predictions = predictions_of(batches(), classifier.temperature)
    return predictions, vectors
