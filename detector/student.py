"""A trained Faster R-CNN at work."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save

from detector.backbones import fold_batch_norms
from detector.boxes import DOUBTFUL_BOX, Find
from detector.card import Card, file_name, read_card
from detector.devices import Batcher, inference_precision
from detector.merging import distinct
from detector.network import ARCHITECTURES, Network
from detector.views import View

LOWEST_SCORE = 0.05


def serialise(network: Network, card: Card) -> bytes:
    return save({key: value.contiguous() for key, value in network.state_dict().items()}, card.header())


class Student:
    further_score = 0.7  # from here on, a box besides the best one counts as another animal

    def __init__(self, network: Network, card: Card, name: str, device: torch.device) -> None:
        """Takes the network over: it cannot be trained or saved afterwards."""
        self.card, self.name, self.side, self._device = card, name, network.architecture.side, device
        fold_batch_norms(network)
        self.network: Network = network.to(device, memory_format=torch.channels_last)
        # On a CPU a small batch is faster, since it stays in the cache.
        self.detect = Batcher(self._detect, 4 if device.type == "cpu" else 64)

    @classmethod
    def load(cls, path: Path, device: torch.device) -> "Student":
        card = read_card(path)
        network = Network(ARCHITECTURES[card.architecture], pretrained=False)
        network.load_state_dict(load_file(path))
        return cls(network, card, file_name(path), device)

    @torch.inference_mode()
    def candidates(self, views: Sequence[View]) -> torch.Tensor:
        """As `Network.candidates`, on the host."""
        pixels = torch.from_numpy(np.stack([view.pixels(self.side) for view in views])).to(self._device)
        with inference_precision(self._device):
            return self.network.candidates(pixels).cpu()

    def _detect(self, views: Sequence[View]) -> list[list[Find]]:
        """Each view's boxes, best first."""
        return [
            distinct(
                Find(view.to_photo(box), score, self.name, DOUBTFUL_BOX if score < self.card.sure_score else None)
                for *box, score in rows
                if score >= LOWEST_SCORE
            )
            for view, rows in zip(views, self.candidates(views).tolist(), strict=True)
        ]
