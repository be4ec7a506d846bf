"""The learning-rate schedule of the detector and the classifier."""

import math

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

WARMUP_SHARE = 0.1


def warmup_cosine(optimiser: Optimizer, steps: int) -> LambdaLR:
    warmup = math.ceil(WARMUP_SHARE * steps)
    return LambdaLR(optimiser, lambda step: min(1, (step + 1) / warmup) * (1 + math.cos(math.pi * step / steps)) / 2)
