"""Second-order pooling: a crop is described by which features occur together, and not only by their averages.

Wings differ by pattern, which averaging loses. The pooled map is the one before a CNN's last stage: it is finer, and
less bent to ImageNet's own classes.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from pipeline.training.layers import Backbone, Indivisible

MOST_PAIRS = 9216  # channels are paired within groups, as large as this allows
CNN_STAGES = 4  # a hybrid shows fewer, and the last of those is an early one
LENGTH = 2.0  # of the vector that a head reads; the heads' learning rates suit it


class SecondOrder(nn.Module):
    def __init__(self, network: Any, shape: tuple[int, ...]) -> None:
        """`shape` is that of one sample's features: [channels, rows, columns], or [tokens, channels]."""
        super().__init__()
        self.network = network
        channels = shape[0] if len(shape) == 3 else shape[1]
        self.group = max(size for size in range(1, 2 * MOST_PAIRS // channels + 1) if channels % size == 0)
        rows, columns = torch.triu_indices(self.group, self.group, 1)
        self.pairs = nn.Buffer(rows * self.group + columns, persistent=False)
        pairs = channels // self.group * len(self.pairs)
        # A transformer's own summary is what it was pretrained to give, so it is kept beside the pairs.
        self.widths = [pairs] if len(shape) == 3 else [pairs, network.head_hidden_size]
        self.head_hidden_size = sum(self.widths)
        self.channel_means: Tensor = nn.Buffer(torch.zeros(channels))
        self.means: Tensor = nn.Buffer(torch.zeros(self.head_hidden_size))
        self.scales: Tensor = nn.Buffer(torch.ones(self.head_hidden_size))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(inputs))

    def forward_features(self, inputs: Tensor) -> Tensor:
        features: Tensor = self.network.forward_features(inputs)
        return features

    def forward_head(self, features: Tensor, pre_logits: bool = True) -> Tensor:
        groups = normalize(self._channels(features) - self.channel_means[:, None], dim=2).unflatten(1, (-1, self.group))
        pooled: Tensor = (groups @ groups.transpose(2, 3)).flatten(2).index_select(2, self.pairs).flatten(1).float()
        if features.ndim == 3:
            pooled = torch.cat([pooled, self.network.forward_head(features, pre_logits=True).float()], 1)
        return (pooled - self.means) * self.scales

    def centre_channels(self, batches: Iterable[Tensor]) -> None:
        self.channel_means = torch.cat([self._channels(self.forward_features(one)).mean(2) for one in batches]).mean(0)

    def standardise(self, vectors: Tensor) -> None:
        """Sets the statistics from outputs [samples, width] that had none applied, and applies them to these too."""
        spreads, self.means = torch.std_mean(vectors, 0, correction=0)
        parts = [(part + 0.1 * part.mean() + 1e-6) * len(part) ** 0.5 for part in spreads.split(self.widths)]
        self.scales = LENGTH / len(parts) ** 0.5 / torch.cat(parts)
        vectors.sub_(self.means).mul_(self.scales)

    def _channels(self, features: Tensor) -> Tensor:
        """[batch, channels, places]."""
        if features.ndim == 4:
            return features.flatten(2).float()
        return features[:, self.network.num_prefix_tokens :].transpose(1, 2).float()


def with_second_order(backbone: Backbone) -> Backbone:
    network: Any = backbone.network
    if len(backbone.stages) >= CNN_STAGES:
        lower, upper = backbone.cut(backbone.stages[-1])
        network, shape = lower.network, tuple(upper.example.shape[1:])
    elif hasattr(network, "num_prefix_tokens"):
        shape = backbone.layers[-1].shape
    else:
        raise Indivisible('This --backbone has no map for second-order pooling. Set pooling = "average".')
    return Backbone(SecondOrder(network, shape), backbone.example)
