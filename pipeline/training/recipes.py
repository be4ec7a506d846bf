"""How a run is trained: a recipe's choices, with the user's laid over them. Light to import."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from manifests.shots import MANY_ABOVE
from pipeline.settings.train import Augmentation, MethodName, Pooling, TrainSettings
from taxonomy.errors import UserError

PLN_KEEP_RATE = 0.75
SELECTING = ("pln-dpm", "pln")
PEERS = (*SELECTING, "ensemble")
NEEDS_WHOLE_CNN = ("pmg", "hse")
BRANCHING = (*NEEDS_WHOLE_CNN, "bbn", "ride")  # what sets these apart lies below the heads


@dataclass(frozen=True)
class Recipe:
    backbone: str
    side: int
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    optimiser: Literal["adamw-cosine", "sgd-step", "sgd-cosine"]
    augmentation: Augmentation
    head_rate_factor: float = 1  # new layers learn this much faster than pretrained ones
    warmup_share: float = 0
    final_rate_share: float = 0
    tuned_blocks: int | None = None  # each branch's own; what lies below is frozen and shared. None is everything
    pooling: Pooling = "average"
    label_smoothing: float = 0
    mixing: bool = False  # mixup and cutmix
    patience: int | None = None  # epochs without a lower training loss, after which training stops
    balance: float = 0  # the strength of the peers' logit adjustment
    keep_rate: float = 1
    keep_warmup_epochs: int = 10


# The paper gives no number of epochs; its authors' code trains for 90.
PAPER = Recipe("resnest50d.in1k", 224, 90, 8, 2e-3, 1e-5, "sgd-step", "shift")
RESNET, RESNEXT = "resnet50.tv_in1k", "resnext50_32x4d.tv_in1k"
PAPER_RIVALS = {
    "pln": replace(PAPER, backbone=RESNET),
    "bbn": replace(PAPER, backbone=RESNET),
    "hse": replace(PAPER, backbone=RESNET, side=448),
    "drc": replace(PAPER, backbone=RESNEXT),
    "ride": replace(PAPER, backbone=RESNEXT),
    "pmg": Recipe("seresnext50_32x4d.racm_in1k", 448, 200, 16, 2e-4, 5e-4, "sgd-cosine", "shift", head_rate_factor=10),
}
INSECTS = Recipe(
    *(RESNET, 224, 310, 32, 5e-4, 0.065, "adamw-cosine", "resized-crop"),
    warmup_share=10 / 310,
    final_rate_share=1e-5 / 5e-4,
    label_smoothing=0.1,
    mixing=True,
    patience=10,
)
FINE_TUNE = Recipe(
    *("mobilenetv3_large_100.ra_in1k", 176, 8, 32, 5e-4, 0.05, "adamw-cosine", "resized-crop"),
    head_rate_factor=4,
    warmup_share=0.1,
)
DEFAULT = Recipe(
    *("convnext_tiny.in12k_ft_in1k", 224, 4, 32, 1e-4, 0.05, "adamw-cosine", "none"),
    head_rate_factor=30,
    warmup_share=0.1,
    tuned_blocks=0,
    pooling="second-order",
    label_smoothing=0.1,
    balance=1,
    keep_rate=0.95,
    keep_warmup_epochs=3,
)
QUICK = replace(DEFAULT, side=128)
SMALL_DATASET = 1000  # training crops
LARGE_DATASET = 10_000  # on 1,400 crops, tuning even one of the default's blocks cost a point


def method_of(settings: TrainSettings) -> MethodName:
    """The second paper trains single networks."""
    return settings.method or ("plain" if settings.recipe == "insects" else "pln-dpm")


def many_shot_share(counts: Sequence[int]) -> float:
    """The paper's CR: the share of crops in many-shot species. With no such species there is nothing to thin."""
    return sum(count for count in counts if count > MANY_ABOVE) / sum(counts) or 1.0


def choose_recipe(
    settings: TrainSettings, device_type: str, training_crops: int, paper_keep_rate: float = 1, processes: int = 1
) -> Recipe:
    method = method_of(settings)
    match settings.recipe:
        case "paper":
            recipe = replace(PAPER_RIVALS.get(method, PAPER), keep_rate=paper_keep_rate)
        case "insects":
            recipe = replace(INSECTS, keep_rate=DEFAULT.keep_rate)
        case "quick" if method in NEEDS_WHOLE_CNN:
            raise UserError(f"--method {method} trains a whole network, and --recipe quick only heads. Drop one.")
        case "quick":
            recipe = _sized(QUICK, training_crops, processes)
        case "default" if method not in BRANCHING:
            deeper = replace(DEFAULT, epochs=15, batch_size=64, tuned_blocks=9, augmentation="resized-crop")
            has_means = device_type == "cuda" and training_crops >= LARGE_DATASET
            recipe = _sized(deeper if has_means else DEFAULT, training_crops, processes)
        case _:
            on_card = replace(FINE_TUNE, backbone="resnet50.a1_in1k", side=224, epochs=20, batch_size=64)
            whole = replace(on_card if device_type == "cuda" else FINE_TUNE, keep_rate=DEFAULT.keep_rate)
            recipe = _sized(whole, training_crops, processes)
    if method == "pln":
        recipe = replace(recipe, keep_rate=PLN_KEEP_RATE)
    recipe = replace(recipe, **_overrides(settings))
    if method in NEEDS_WHOLE_CNN and (recipe.tuned_blocks is not None or recipe.pooling != "average"):
        raise UserError(
            f"--method {method} trains a whole network with its own pooling. Unset tuned_blocks and pooling."
        )
    if recipe.batch_size < 2 * processes or training_crops < 2 * processes:
        raise UserError(f"Each of {processes} processes needs two crops a step. Raise --batch-size, or start fewer.")
    return recipe


def whole_network(recipe: Recipe, settings: TrainSettings) -> Recipe:
    """What `default` becomes for a backbone that cannot be cut in two."""
    whole = replace(FINE_TUNE, backbone=recipe.backbone, batch_size=recipe.batch_size, keep_rate=recipe.keep_rate)
    return replace(whole, **_overrides(settings))


def _sized(recipe: Recipe, training_crops: int, processes: int) -> Recipe:
    """A small dataset gets more steps."""
    if training_crops < SMALL_DATASET:
        recipe = replace(recipe, epochs=recipe.epochs * 3 // 2, batch_size=recipe.batch_size // 2)
    return replace(recipe, batch_size=max(recipe.batch_size, 16 * processes))


def _overrides(settings: TrainSettings) -> dict[str, Any]:
    return settings.model_dump(include={field.name for field in fields(Recipe)}, exclude_none=True)
