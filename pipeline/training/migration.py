"""Reads the files of runs in earlier formats as today's. The files themselves are left as they are.

Format 1 has no number in it. It knew only PLN-DPM on whole networks, and its weights have today's keys.
"""

from pathlib import Path
from typing import Any

from pipeline.settings.train import TrainSettings
from taxonomy.errors import UserError

RUN_FORMAT = 2


def current_settings(settings: dict[str, Any], path: Path) -> dict[str, Any]:
    if (version := settings.get("format", 1)) > RUN_FORMAT:
        raise UserError(f"{path} was written by a newer release, in format {version}. Upgrade butterfly-pipeline.")
    if version == RUN_FORMAT:
        return settings | {"asked": current_asked(settings["asked"])}
    warmup = settings["asked"]["keep_warmup_epochs"]
    recipe = settings["recipe"] | {"keep_rate": settings["keep_rate"], "keep_warmup_epochs": warmup}
    if recipe["optimiser"] == "adamw-cosine":
        recipe |= {"head_rate_factor": 4, "warmup_share": 0.1}
    return settings | {"asked": current_asked(settings["asked"]), "recipe": recipe}


def current_asked(asked: dict[str, Any]) -> dict[str, Any]:
    """The keys of [train], with the defaults of those that have been added since."""
    if "method" not in asked and asked["keep_warmup_epochs"] == 10:  # in format 1, that stood for "not set"
        asked = asked | {"keep_warmup_epochs": None}
    return TrainSettings().model_dump() | asked


def current_checkpoint(checkpoint: dict[str, Any]) -> dict[str, Any]:
    return {"method" if key == "peers" else key: value for key, value in checkpoint.items()}
