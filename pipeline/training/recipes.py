"""How a run is trained: a recipe's choices, with the user's laid over them."""

from dataclasses import asdict, dataclass, replace
from typing import Literal

from pipeline.settings.train import TrainSettings


@dataclass(frozen=True)
class Recipe:
    backbone: str
    side: int
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    optimiser: Literal["adamw-cosine", "sgd-step"]
    augmentation: Literal["resized-crop", "shift"]


# The paper gives no number of epochs; its authors' code trains for 90.
PAPER = Recipe("resnest50d.in1k", 224, 90, 8, 2e-3, 1e-5, "sgd-step", "shift")


def choose_recipe(settings: TrainSettings, device_type: str, training_crops: int) -> Recipe:
    recipe = PAPER if settings.recipe == "paper" else _default(device_type, training_crops)
    overrides = settings.model_dump(include=set(asdict(recipe)), exclude_none=True)
    return replace(recipe, **overrides)


def _default(device_type: str, training_crops: int) -> Recipe:
    batch_size = 16 if training_crops < 1000 else 32
    if device_type == "cuda":
        return Recipe("resnet50.a1_in1k", 224, 20, 2 * batch_size, 5e-4, 0.05, "adamw-cosine", "resized-crop")
    epochs = 12 if training_crops < 1000 else 8
    return Recipe("mobilenetv3_large_100.ra_in1k", 176, epochs, batch_size, 5e-4, 0.05, "adamw-cosine", "resized-crop")
