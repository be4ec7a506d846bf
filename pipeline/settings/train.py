"""The [train] section. What is left as None, the recipe chooses."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from pipeline.settings.section import Section

MethodName = Literal["pln-dpm", "pln", "plain", "ensemble", "pmg", "hse", "bbn", "drc", "ride", "logit-adjusted"]
Pooling = Literal["average", "second-order"]
Augmentation = Literal["none", "shift", "resized-crop"]
PathText = Annotated[str, BeforeValidator(str)]  # a notebook may give a Path


class TrainSettings(Section):
    section = "train"
    options_add_up = False  # the options of one command describe one run

    recipe: Literal["default", "quick", "fine-tune", "paper", "insects"] = "default"
    method: MethodName | None = None
    release: str | None = None
    seed: int = Field(0, ge=0, lt=2**32)
    backbone: PathText | None = None
    weights: PathText | None = None
    epochs: int | None = Field(None, ge=1)
    batch_size: int | None = Field(None, ge=2)
    learning_rate: float | None = Field(None, gt=0)
    side: int | None = Field(None, ge=32, le=1024)
    tuned_blocks: int | None = Field(None, ge=0)
    pooling: Pooling | None = None
    augmentation: Augmentation | None = None
    label_smoothing: float | None = Field(None, ge=0, lt=1)

    teacher: str | None = None
    distillation: Literal["hard", "soft"] = "hard"
    drc_variant: Literal["crt", "tau-norm", "lws"] = "crt"

    balance: float | None = Field(None, ge=0)
    keep_rate: float | None = Field(None, gt=0, le=1)
    keep_warmup_epochs: int | None = Field(None, ge=0)
    selection_scope: Literal["agreed", "batch"] = "agreed"
    penalty: float = Field(0.2, ge=0)
    temperature_scale: float = Field(1.5, gt=0)
    temperature_spread: float = Field(0.05, ge=0, lt=1)
    temperature_form: Literal["ratio", "paper"] = "ratio"
