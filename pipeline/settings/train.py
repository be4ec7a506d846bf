"""The [train] section. What is left as None, the recipe chooses."""

from typing import Literal

from pydantic import Field

from pipeline.settings.section import Section


class TrainSettings(Section):
    section = "train"
    options_add_up = False  # the options of one command describe one run

    recipe: Literal["default", "paper"] = "default"
    seed: int = Field(0, ge=0, lt=2**32)
    backbone: str | None = None
    epochs: int | None = Field(None, ge=1)
    batch_size: int | None = Field(None, ge=2)
    learning_rate: float | None = Field(None, gt=0)
    side: int | None = Field(None, ge=32, le=1024)

    keep_rate: float | None = Field(None, gt=0, le=1)
    keep_warmup_epochs: int = Field(10, ge=0)
    selection_scope: Literal["agreed", "batch"] = "agreed"
    penalty: float = Field(0.2, ge=0)
    temperature_scale: float = Field(1.5, gt=0)
    temperature_spread: float = Field(0.05, ge=0, lt=1)
    temperature_form: Literal["ratio", "paper"] = "ratio"
