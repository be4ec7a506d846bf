"""The learning-rate schedule of the detector and the classifier."""

import math

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR


def warmup_cosine(optimiser: Optimizer, steps: int, warmup_share: float = 0.1, final_share: float = 0) -> LambdaLR:
    """The rate rises over `warmup_share` of the steps, and ends at `final_share` of its peak."""
    warmup = max(1, math.ceil(warmup_share * steps))

    def share(step: int) -> float:
        cosine = (1 + math.cos(math.pi * step / steps)) / 2
        return min(1, (step + 1) / warmup) * (final_share + (1 - final_share) * cosine)

    return LambdaLR(optimiser, share)
