"""The frozen MobileNetV3 that describes a crop."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from detector.backbones import fold_batch_norms, load_backbone, normalised
from detector.devices import inference_precision
from pipeline.embeddings import BACKBONE, SIDE


def pretrained_network() -> Any:
    return load_backbone(BACKBONE, num_classes=0)


def embedder_pixels(crop: Image.Image) -> NDArray[np.uint8]:
    """[SIDE, SIDE, 3], from a crop that was opened with `at_least=SIDE`."""
    return np.asarray(crop.resize((SIDE, SIDE)))


class Embedder(nn.Module):
    def __init__(self, network: Any, device: torch.device) -> None:
        """Takes the network over: it cannot be saved afterwards."""
        super().__init__()
        # glibc keeps freed memory up to twice the largest block that it has seen, if that was under 32 MB. Without
        # this one, each batch's activations go back to the system, and faulting them in again adds a third.
        np.empty(31 << 20, np.uint8)
        fold_batch_norms(network)
        self.network, self._device = network.to(device, memory_format=torch.channels_last), device
        self.batch_size = 8 if device.type == "cpu" else 128  # a small batch stays in the processor's cache

    def forward(self, pixels: Tensor) -> Any:
        facts = self.network.pretrained_cfg
        return self.network(normalised(pixels, facts["mean"], facts["std"]))

    @torch.inference_mode()
    def describe(self, crops: Sequence[NDArray[np.uint8]]) -> NDArray[np.float16]:
        """[len(crops), WIDTH], not normalised."""
        with inference_precision(self._device):
            return np.asarray(self(torch.from_numpy(np.stack(crops)).to(self._device)).half().cpu())
