"""PLN-DPM: two peers pick samples for each other, and are penalised for answering alike.

docs/training.md gives the formulas, and says where this reading departs from the paper.
"""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from detector.devices import to_device
from manifests.shots import MANY_ABOVE
from taxonomy.errors import UserError


def head_share(counts: Tensor) -> float:
    """The paper's CR: the share of images in many-shot species. With no such species there is nothing to thin."""
    return int(counts[counts > MANY_ABOVE].sum()) / int(counts.sum()) or 1.0


def keep_rate_in(epoch: int, final: float, warmup_epochs: int) -> float:
    """Falls from 1 in epoch 0 to `final` in the last epoch of the warm-up."""
    return 1 - (1 - final) * (min(epoch / (warmup_epochs - 1), 1) if warmup_epochs > 1 else 1)


def class_temperatures(counts: Tensor, scale: float, spread: float, form: Literal["ratio", "paper"]) -> Tensor:
    """[classes], from training counts. `scale` is the paper's alpha, and `spread` its lambda."""
    mean = counts.double().mean()
    beta = spread * counts.double() / mean + 1 - spread
    if form == "ratio":  # equal to the paper's Eq. 9 to first order, and positive however long the tail
        return (scale * beta / beta.max()).float()
    temperatures = scale * (beta + 1 - beta.max())
    if temperatures.min() <= 0:
        raise UserError(
            "With these species counts, the paper's formula gives a temperature of zero or less. Set "
            f'temperature_spread below {mean / (counts.max() - counts.min()):.3g}, or temperature_form = "ratio".'
        )
    return temperatures.float()


@dataclass(frozen=True)
class PlnDpm:
    temperatures: Tensor
    penalty: float
    scope: Literal["agreed", "batch"] = "agreed"

    def losses(self, logits: Tensor, labels: Tensor, keep_rate: float) -> tuple[Tensor, Tensor]:
        """From logits [2, batch, classes]: each peer's loss [2], and the samples that it learns from [2, batch].

        Masks stand in for index lists, so that a GPU never waits for the host.
        """
        logits = logits.float()
        entropy = torch.stack([functional.cross_entropy(peer, labels, reduction="none") for peer in logits])
        agreed = logits[0].argmax(1) == logits[1].argmax(1)
        selected = self._select(entropy.detach().flip(0), agreed, keep_rate)

        own = functional.log_softmax(logits / self.temperatures, dim=2)
        divergence = functional.kl_div(own, own.detach().flip(0), reduction="none", log_target=True).sum(2)
        # The paper has no cap, and then a peer can lower its loss without end by inflating one logit.
        divergence = divergence.clamp(max=math.log(logits.shape[2]))

        used = selected | ~agreed
        total = (entropy * used - self.penalty * divergence * selected).sum(1)
        return total / used.sum(1).clamp(min=1), used

    def _select(self, other_entropy: Tensor, agreed: Tensor, keep_rate: float) -> Tensor:
        """The agreed samples that the other peer finds easiest."""
        candidates = agreed if self.scope == "agreed" else torch.ones_like(agreed)
        ranks = other_entropy.masked_fill(~candidates, math.inf).argsort(dim=1, stable=True).argsort(dim=1)
        quotas = torch.tensor([max(1, math.floor(keep_rate * size + 1e-9)) for size in range(len(agreed) + 1)])
        quota = to_device(quotas, agreed.device).gather(0, candidates.sum(0, keepdim=True))
        return agreed & (ranks < quota)
