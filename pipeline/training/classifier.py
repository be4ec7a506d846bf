"""A trained model, as evaluation and prediction use it."""

from pathlib import Path
from typing import Any, NamedTuple

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from detector.backbones import normalised
from pipeline.training.peers import Peers
from pipeline.training.preprocessing import Preprocessing
from pipeline.training.runs import Run


class Answers(NamedTuple):
    logits: Tensor  # [batch, classes]: the model's answer
    members: Tensor  # [members, batch, classes]: each peer, expert or head on its own
    embeddings: Tensor  # [batch, width]: what the first member's head reads


class Classifier(nn.Module):
    def __init__(self, network: Any, species: list[str], preprocessing: Preprocessing) -> None:
        super().__init__()
        self.network, self.species, self.preprocessing = network, species, preprocessing
        self.member_names = ["peer1", "peer2"]
        self.temperature = 1.0  # softmax(logits / temperature) is calibrated

    def forward(self, pixels: Tensor) -> Answers:
        """From uint8 [batch, side, side, 3], as `preprocessing.pixels` gives them."""
        images = normalised(pixels, self.preprocessing.mean, self.preprocessing.std)
        features = [backbone(images) for backbone in self.network.backbones]
        members = torch.stack([head(vector) for head, vector in zip(self.network.heads, features, strict=True)])
        return Answers(members.mean(0), members, features[0])

    def backbones(self) -> list[Any]:
        """The timm networks that end each branch: one for each peer or expert."""
        return list(self.network.backbones)


def load_classifier(folder: Path) -> Classifier:
    """On the CPU, ready to answer. It reads only a run's `MODEL_FILES`, downloads nothing, and runs no code of theirs."""
    settings = Run(folder).read("settings")
    backbone = timm.create_model(settings["recipe"]["backbone"], num_classes=0)
    network = Peers(backbone, len(settings["species"]))
    network.load_state_dict(load_file(folder / "weights.safetensors"))
    return Classifier(network, settings["species"], Preprocessing(**settings["preprocessing"])).eval()
