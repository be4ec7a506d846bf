"""PLN-DPM: peer learning in which the peers are also rewarded for answering differently.

docs/methods.md gives the formulas, and says where this reading departs from the paper.
"""

import math
from typing import Literal

from torch import Tensor, nn
from torch.nn.functional import kl_div

from pipeline.training.layers import Backbone
from pipeline.training.methods.base import Task
from pipeline.training.methods.pln import Pln
from taxonomy.errors import UserError


class PlnDpm(Pln):
    title = "PLN-DPM"
    first_head_xavier = True

    def __init__(self, backbone: Backbone, task: Task) -> None:
        super().__init__(backbone, task)
        asked = task.settings
        temperatures = class_temperatures(
            task.counts, asked.temperature_scale, asked.temperature_spread, asked.temperature_form
        )
        self.temperatures = nn.Buffer(temperatures, persistent=False)

    def reward(self, logits: Tensor) -> Tensor:
        own = (logits / self.temperatures).log_softmax(2)
        divergence = kl_div(own, own.detach().flip(0), reduction="none", log_target=True).sum(2)
        # The paper has no cap, and then a peer can lower its loss without end by inflating one logit.
        return self.task.settings.penalty * divergence.clamp(max=math.log(logits.shape[2]))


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
