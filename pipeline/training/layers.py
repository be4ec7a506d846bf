"""Cuts a network in two, so that several branches can share its lower part.

Both parts stay timm networks, with the other part's layers replaced by identities, so their weights keep timm's keys.
"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from taxonomy.errors import UserError


class Indivisible(UserError):
    """The network does more between its layers than hand each one's output to the next."""


@dataclass(frozen=True)
class Layer:
    name: str
    shape: tuple[int, ...]  # of one sample's output
    is_block: bool  # rather than a single convolution, norm or activation


class Lower(nn.Module):
    """The part below a cut. It gives the map or the tokens that the part above takes."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: Tensor) -> Tensor:
        features: Tensor = self.network.forward_features(inputs)
        return features


@dataclass(frozen=True)
class Backbone:
    network: Any  # gives [batch, width], and has timm's forward_features and head_hidden_size
    example: Tensor  # a batch of one input

    @property
    def width(self) -> int:
        return int(self.network.head_hidden_size)

    def copy(self) -> Any:
        return deepcopy(self.network)

    @cached_property
    def layers(self) -> list[Layer]:
        """In the order in which `forward_features` runs them."""
        found: list[Layer] = []

        def watch(name: str, module: nn.Module) -> Any:
            is_block = any(list(child.parameters()) for child in module.children())
            return module.register_forward_hook(
                lambda _, __, output: found.append(Layer(name, tuple(getattr(output, "shape", ())[1:]), is_block))
            )

        hooks = [watch(name, module) for name, module in _parts(self.network)]
        _probe(Lower(self.network), self.example)
        for hook in hooks:
            hook.remove()
        return found

    @property
    def blocks(self) -> list[int]:
        """Positions in `layers`."""
        return [position for position, layer in enumerate(self.layers) if layer.is_block]

    @property
    def stages(self) -> list[int]:
        """The positions of the layers that shrink the map. A transformer has none."""
        sizes = [self.example.shape[2:], *(layer.shape[1:] for layer in self.layers)]
        return [
            position
            for position, (before, after) in enumerate(pairwise(sizes))
            if len(before) == len(after) == 2 and after[0] == after[1] < before[0] == before[1]
        ]

    def cut(self, position: int) -> tuple[nn.Module, "Backbone"]:
        """The layers before this position, and the rest."""
        if position == 0:
            return nn.Identity(), self
        below = {layer.name for layer in self.layers[:position]}
        lower, upper = Lower(self.copy()), self.copy()
        for name, _ in _parts(self.network):
            (upper if name in below else lower.network).set_submodule(name, nn.Identity())
        for module in upper.modules():
            if hasattr(module, "_pos_embed"):  # a transformer's tokens got their positions below the cut
                vars(module)["_pos_embed"] = nn.Identity()
                for name, _ in list(module.named_parameters(recurse=False)):
                    setattr(module, name, None)
        try:
            between = _probe(lower, self.example)
            torch.testing.assert_close(_probe(upper, between), _probe(self.network, self.example))
        except Exception as error:  # such a network fails in ways of its own
            raise Indivisible("This needs a network that can be cut in two. Choose another --backbone.") from error
        return lower, Backbone(upper, between)


def _parts(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    for name, child in module.named_children():
        holds_blocks = hasattr(child, "blocks") or hasattr(child, "forward_features") or isinstance(child, Lower)
        if holds_blocks or isinstance(child, nn.Sequential | nn.ModuleList):
            yield from _parts(child, f"{prefix}{name}.")
        elif not isinstance(child, nn.Identity):
            yield prefix + name, child


@torch.no_grad()
def _probe(module: nn.Module, example: Tensor) -> Tensor:
    output: Tensor = module.eval()(example)
    return output
