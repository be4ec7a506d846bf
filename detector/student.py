"""A trained Faster R-CNN, and its one file: the weights, with what it knows in the safetensors header."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from detector.backbones import fold_batch_norms
from detector.boxes import Find
from detector.devices import Batcher, inference_precision
from detector.merging import distinct
from detector.network import ARCHITECTURES, Network
from detector.views import View
from taxonomy.errors import UserError

FILE_FORMAT = 1
HEADER_KEY = "butterfly-pipeline.detector"
LOWEST_SCORE = 0.05


@dataclass(frozen=True)
class Card:
    """What travels with the weights."""

    architecture: str
    targets: list[str]  # what it was taught to find
    sure_score: float  # from this score on, its boxes held up on held-out photos; above 1 if none did
    trained_on: list[str]  # the first characters of each photo_id, so that it is never scored on one


def serialise(network: Network, card: Card) -> bytes:
    weights = {key: value.contiguous() for key, value in network.state_dict().items()}
    return save(weights, {HEADER_KEY: json.dumps(asdict(card) | {"format": FILE_FORMAT})})


class Student:
    def __init__(self, network: Network, card: Card, name: str, device: torch.device) -> None:
        """Takes the network over: it cannot be trained or saved afterwards."""
        self.card, self.name, self.side, self._device = card, name, network.architecture.side, device
        fold_batch_norms(network)
        self.network = network.to(device, memory_format=torch.channels_last)
        # On a CPU a small batch is faster, since it stays in the cache.
        self.detect = Batcher(self._detect, 4 if device.type == "cpu" else 64)

    @classmethod
    def load(cls, path: Path, device: torch.device) -> "Student":
        try:
            with safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {})[HEADER_KEY])
            if header.pop("format") > FILE_FORMAT:
                raise UserError(f"The detector {path} comes from a newer release. Upgrade butterfly-pipeline.")
            card = Card(**header)
            network = Network(ARCHITECTURES[card.architecture], pretrained=False)
            network.load_state_dict(load_file(path))
        except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise UserError(f"{path} is not a detector made by `pipeline detector train`, or it is damaged.") from error
        return cls(network, card, f"faster-rcnn-{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}", device)

    @torch.inference_mode()
    def _detect(self, views: Sequence[View]) -> list[list[Find]]:
        """Each view's boxes, best first."""
        pixels = torch.from_numpy(np.stack([view.pixels(self.side) for view in views])).to(self._device)
        with inference_precision(self._device):
            candidates = self.network.candidates(pixels).tolist()
        return [
            distinct([Find(view.to_photo(box), score, self.name) for *box, score in rows if score >= LOWEST_SCORE])
            for view, rows in zip(views, candidates, strict=True)
        ]
