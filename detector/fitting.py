"""Trains the network on lessons."""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from detector.augment import Lesson, training_example
from detector.devices import training_precision
from detector.network import Network
from detector.schedule import warmup_cosine
from taxonomy.errors import UserError

BATCH_SIZE = 8
WEIGHT_DECAY = 0.05

State = dict[str, Any]
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


def fit(
    network: Network,
    lessons: Sequence[Lesson],
    steps: int,
    device: torch.device,
    mapper: Mapper = map,
    saved: State | None = None,
) -> Iterator[Callable[[], State]]:
    """Trains as it is iterated. `mapper` may make the batches in other threads.

    After each step it yields a function that gives its state, from which, as `saved`, it can go on.
    """
    architecture, body = network.architecture, network.backbone.body
    for name in architecture.frozen:
        body.get_submodule(name).requires_grad_(False)
    network.to(device, memory_format=torch.channels_last).train()
    for layer in body.modules():
        if isinstance(layer, nn.BatchNorm2d):  # a batch of eight is too small to improve on the pretrained statistics
            layer.eval()
    pretrained = set(body.parameters())
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in network.parameters() if weight not in pretrained]},
        {"params": [weight for weight in body.parameters() if weight.requires_grad], "lr": architecture.backbone_rate},
    ]
    optimiser = torch.optim.AdamW(groups, architecture.head_rate, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = warmup_cosine(optimiser, steps)
    parts: dict[str, Any] = {"network": network, "optimiser": optimiser, "schedule": schedule}
    if saved:
        for name, part in parts.items():
            part.load_state_dict(saved[name])
        torch.set_rng_state(saved["random"])

    def state() -> State:
        facts = {"steps": schedule.last_epoch, "random": torch.get_rng_state()}
        return {name: part.state_dict() for name, part in parts.items()} | facts

    def load(draws: list[tuple[int, int]]) -> tuple[Tensor, list[Tensor]]:
        examples = [training_example(lessons, index, architecture.side, seed) for seed, index in draws]
        pixels = torch.from_numpy(np.stack([pixels for pixels, _ in examples]))
        return pixels, [torch.tensor(boxes, dtype=torch.float32).reshape(-1, 4) for _, boxes in examples]

    done = schedule.last_epoch
    draws = islice(enumerate(_shuffled_for_ever(lessons)), done * BATCH_SIZE, None)
    for pixels, boxes in mapper(load, (list(islice(draws, BATCH_SIZE)) for _ in range(done, steps))):
        with training_precision(device):
            loss = network.loss(pixels.to(device), [own.to(device) for own in boxes])
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimiser.step()
        schedule.step()
        if not math.isfinite(loss.item()):
            raise UserError("The detector's loss stopped being finite. Check the boxes that it was given.")
        yield state
    network.eval()


def _shuffled_for_ever(lessons: Sequence[Lesson]) -> Iterator[int]:
    indices = [index for index, lesson in enumerate(lessons) for _ in range(lesson.weight)]
    for epoch in count():
        yield from random.Random(epoch).sample(indices, len(indices))
