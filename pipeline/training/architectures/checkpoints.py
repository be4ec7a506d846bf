"""Other people's weight files: finding them, reading them without running their code, and fitting them to a network."""

import argparse
import json
import pickle
import sys
from pathlib import Path
from typing import Any

import timm.models
import torch
from safetensors import SafetensorError
from torch import Tensor

from pipeline.console import counted
from taxonomy.errors import UserError

SUFFIXES = (".safetensors", ".pth", ".pt", ".tar", ".bin", ".ckpt")  # the first is preferred
AUXILIARY_HEAD = "AuxLogits"  # Inception's, in torchvision's files


def weights_file(path: Path) -> Path:
    """The file itself, or the one in a model's folder. Links stay links: a hub cache's targets have no suffix."""
    path = path.expanduser().absolute()
    if path.is_file():
        return path
    if not path.is_dir():
        raise UserError(f"There is no file or folder {path}. Check the path given to --weights or --backbone.")
    for suffix in SUFFIXES:
        found = sorted(file for file in path.glob(f"[!.]*{suffix}") if file.is_file())
        if len(found) > 1:
            raise UserError(f"{path} holds several weight files ({', '.join(file.name for file in found)}). Name one.")
        if found:
            return found[0]
    raise UserError(f"{path} holds no weight file. Give --weights or --backbone one ending in {', '.join(SUFFIXES)}.")


def config_beside(weights: Path) -> dict[str, Any]:
    """The config.json that timm saves with a model; empty if there is none, or it is another program's."""
    path = weights.with_name("config.json")
    try:
        config = json.loads(path.read_bytes()) if path.is_file() else None
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON ({error}). Download it again, or move it away.") from error
    if not isinstance(config, dict) or not isinstance(config.get("architecture"), str):
        return {}
    # Older releases of timm wrote the preprocessing at the top level.
    return config | (config["pretrained_cfg"] if isinstance(config.get("pretrained_cfg"), dict) else {})


def read_weights(path: Path) -> dict[str, Tensor]:
    """The averaged weights if the file has them, without the prefixes that wrappers add."""
    try:
        with torch.serialization.safe_globals([argparse.Namespace]):  # training scripts save their options
            state = timm.models.load_state_dict(str(path), weights_only=True)
    except (OSError, EOFError, RuntimeError, pickle.UnpicklingError, SafetensorError, *_MALFORMED) as error:
        raise UserError(
            f"{path} cannot be read as weights. It is damaged or not fully downloaded, or it holds Python objects, "
            "which are never loaded. Give --weights a .safetensors file, or one from torch.save(model.state_dict())."
        ) from error
    return {key: value for key, value in state.items() if isinstance(value, Tensor)}


# What unpickling, and timm's translation of keys, raise on something that they did not expect.
_MALFORMED = (LookupError, ValueError, TypeError, AttributeError, AssertionError)


def fit_weights(network: Any, state: dict[str, Tensor], source: str) -> None:
    """Loads all but the head. timm would let missing keys pass here, which leaves layers at their random start."""
    config = network.pretrained_cfg
    problem = f"{source} does not fit {config['architecture']}"
    remedy = "Name the architecture that it was saved from with --backbone."
    heads = config.get("classifier") or ()
    dropped = tuple(f"{head}." for head in (*([heads] if isinstance(heads, str) else heads), AUXILIARY_HEAD))
    # Each family's own translation: from its authors' keys, and of position embeddings to this side.
    translate = getattr(sys.modules[type(network).__module__], "checkpoint_filter_fn", lambda state, _: state)
    try:
        body = {key: tensor for key, tensor in translate(state, network).items() if not key.startswith(dropped)}
        missing, unexpected = network.load_state_dict(body, strict=False)
    except (RuntimeError, *_MALFORMED) as error:
        raise UserError(f"{problem}: its layers have other sizes. {remedy}") from error
    faults = [
        f"{counted(len(keys), 'key')} {fault}, such as {keys[0]}"
        for keys, fault in ((missing, "missing"), (unexpected, "left over"))
        if keys
    ]
    if faults:
        raise UserError(f"{problem}: {'; '.join(faults)}. {remedy}")
