"""The network that a run starts from, by name or from a file.

Each is headless and has timm's interface: `network(images)` gives [batch, head_hidden_size] features.
"""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import timm
from timm.models import PretrainedCfg, get_pretrained_cfg, model_entrypoint

from detector.backbones import load_backbone
from pipeline.training.architectures import bioclip, vitae
from pipeline.training.architectures.checkpoints import SUFFIXES, config_beside, fit_weights, read_weights, weights_file
from taxonomy.errors import UserError

# The families whose position embeddings timm resamples as it loads them.
RESIZABLE = {"timm.models.vision_transformer", "timm.models.deit", "timm.models.eva", bioclip.__name__}
SIDE_STEPS = {"bioclip": bioclip.PATCH, "vitaev2_b": vitae.SIDE_STEP}
HARMLESS_ARGUMENTS = "drop|img_size|num_classes|global_pool|in_chans"  # they change no feature map, or else a key
SMALLEST_SIDES = {"inception_v3": 75, "inception_v4": 75, "inception_resnet_v2": 75}


def resolve_backbone(text: str, weights: Path | None = None, folder: Path = Path()) -> tuple[str, Path | None]:
    """What was given as --backbone and --weights, as a full name and perhaps a file. Downloads nothing.

    If `text` is a relative path, it starts from `folder`.
    """
    name = re.sub(r"^(hf[-_]hub:|https://huggingface\.co/)?timm/", "", text.strip())  # as on a model's web page
    path = folder / Path(text).expanduser()
    if text and not timm.is_model(name) and (path.exists() or text.endswith(SUFFIXES)):
        if weights:
            raise UserError(f"With --weights, --backbone must name an architecture, such as resnet50, and not {text}.")
        weights = weights_file(path)
        if not (name := config_beside(weights).get("architecture", "")):
            raise UserError(
                f"{weights} has no timm config.json beside it to say which network it is. "
                f"Name that too: --backbone NAME --weights {text}, with a NAME such as resnet50."
            )
    config = _config(name)
    if weights and config.origin_url and not config.has_weights and not weights.expanduser().exists():
        raise UserError(f"There is no file {weights}. The weights of {name} are published at {config.origin_url}")
    if weights:
        weights = weights_file(weights)
        tagged = f"{name}.{_saved_config(config, weights).get('tag')}"
        config = _config(tagged) if tagged in timm.list_pretrained(f"{name}.*") else config
    else:
        _require_published(config)
    return ".".join(filter(None, [config.architecture, config.tag])), weights


def input_side(name: str, wanted: int) -> int:
    """The side nearest to `wanted` that the network accepts."""
    config = _config(name)
    architecture = str(config.architecture)
    patch = re.search(r"patch(\d+)", architecture)
    step = int(patch[1]) if patch else SIDE_STEPS.get(architecture)
    if config.fixed_input_size and not (step and model_entrypoint(architecture).__module__ in RESIZABLE):
        return config.input_size[-1]
    step = step or 1
    smallest = SMALLEST_SIDES.get(architecture, 32)
    return step * max(round(wanted / step), -(-smallest // step))


def blank_backbone(name: str, side: int) -> Any:
    """With random weights, to load a run's into. Only a registered name passes, so nothing is fetched or executed."""
    options = _options(name, side)
    return timm.create_model(name, **options)


def pretrained_backbone(name: str, side: int, weights: Path | None = None) -> Any:
    """Never a silent random start: weights that cannot be had, or that do not fit, are an error."""
    config = _config(name)
    if weights is None and name != "bioclip":
        _require_published(config)
        remedy = "Or give a copy of them with --weights FILE, or choose another --backbone."
        return load_backbone(name, remedy, **_options(name, side))
    network = blank_backbone(name, side)
    if weights is None:
        fit_weights(network, bioclip.published_weights(), bioclip.SOURCE)
        return network
    weights = weights_file(weights)
    fit_weights(network, read_weights(weights), str(weights))
    saved = _saved_config(config, weights)
    network.pretrained_cfg.update({key: tuple(saved[key]) for key in ("mean", "std") if key in saved})
    return network


def _config(name: str) -> PretrainedCfg:
    if not timm.is_model(name):
        close = get_close_matches(name.lower().split(".")[0], timm.list_models(), n=3)
        hint = f"Did you mean {' or '.join(close)}? " if close else ""
        raise UserError(f"No network is named '{name}'. {hint}--backbone takes a timm name, or a model's folder.")
    try:
        return get_pretrained_cfg(name) or PretrainedCfg(architecture=name)
    except RuntimeError as error:
        architecture = name.split(".")[0]
        known = ", ".join(timm.list_pretrained(f"{architecture}.*")) or architecture
        raise UserError(f"No weights are named '{name}'. Give --backbone one of: {known}.") from error


def _require_published(config: PretrainedCfg) -> None:
    name = config.architecture
    if not config.has_weights and name != "bioclip":
        where = f"Its authors publish them at {config.origin_url} . " if config.origin_url else ""
        raise UserError(
            f"The weights of {name} cannot be downloaded by name. {where}"
            f"Give the file with --backbone {name} --weights FILE, or choose another --backbone."
        )


def _saved_config(config: PretrainedCfg, weights: Path) -> dict[str, Any]:
    """What config.json says of this file, unless it describes another network."""
    saved = config_beside(weights)
    if saved.get("architecture") != config.architecture:
        return {}
    # Another activation, say, has the same keys, and would give wrong features with no error.
    if changed := [key for key in saved.get("model_args") or () if not re.search(HARMLESS_ARGUMENTS, key)]:
        raise UserError(
            f"{weights} is of a {config.architecture} with its own {changed[0]}, and only timm's standard one "
            "can be built. Choose another --backbone."
        )
    return saved


def _options(name: str, side: int) -> dict[str, Any]:
    if side != (accepted := input_side(name, side)):
        raise UserError(f"{name} cannot take images of {side} pixels. The nearest --side that it takes is {accepted}.")
    config = _config(name)
    resized = config.fixed_input_size and side != config.input_size[-1]
    return {"num_classes": 0, "img_size": side} if resized else {"num_classes": 0}
