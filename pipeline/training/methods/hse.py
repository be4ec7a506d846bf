"""Hierarchical semantic embedding (Chen et al., 2018): each rank's answer guides where the next rank looks."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, kl_div

from pipeline.training.layers import Backbone, Lower
from pipeline.training.methods.base import Answers, Batch, Method, Task
from taxonomy.errors import UserError

GUIDE_WIDTH = 1024
TAU, GAMMA = 4, 16
RANK_BY_RANK = 0.2  # the share of the steps in which one rank learns at a time, from the top


class Hse(Method):
    title = "HSE"

    def __init__(self, backbone: Backbone, task: Task) -> None:
        super().__init__(task)
        if not backbone.stages:
            raise UserError("HSE needs a convolutional --backbone.")
        self.shared, last = backbone.cut(backbone.stages[-1])
        groups = [torch.tensor(rank) for rank in (*task.ancestors, list(range(task.classes)))]
        self.ranks = nn.ModuleList(_Rank(last, own, above) for own, above in zip(groups, [None, *groups], strict=False))

    def forward(self, inputs: Tensor) -> Answers:
        scores, features = self.scores(self.shared(inputs), len(self.ranks))
        return Answers(scores[-1], scores[-1][None], features)

    def scores(self, shared: Tensor, depth: int) -> tuple[list[Tensor], Tensor]:
        """[batch, groups] for so many ranks from the top, and the last one's features."""
        scores: list[Tensor] = []
        for rank in list(self.ranks)[:depth]:
            score, features = rank(shared, scores[-1].detach() if scores else None)
            scores.append(score)
        return scores, features

    def losses(self, batch: Batch) -> Iterator[Tensor]:
        turn = int(batch.progress / RANK_BY_RANK * len(self.ranks))
        jointly = turn >= len(self.ranks)
        with torch.set_grad_enabled(jointly):
            shared = self.shared(batch.inputs)
        scores, _ = self.scores(shared, turn + 1)
        learning = range(len(self.ranks)) if jointly else [turn]
        yield torch.stack([self.rank_loss(depth, scores, batch.targets) for depth in learning]).sum()

    def rank_loss(self, depth: int, scores: list[Tensor], targets: Tensor) -> Tensor:
        rank, score = self.ranks[depth], scores[depth]
        assert isinstance(rank, _Rank)
        loss = cross_entropy(score, torch.zeros_like(score).index_add_(1, rank.group_of_class, targets))
        if depth == 0:
            return loss
        inherited = (scores[depth - 1].detach()[:, rank.parents] / TAU).log_softmax(1)
        return loss + GAMMA * kl_div((score / TAU).log_softmax(1), inherited, reduction="batchmean", log_target=True)


class _Rank(nn.Module):
    def __init__(self, last_stage: Backbone, group_of_class: Tensor, above: Tensor | None) -> None:
        super().__init__()
        width, groups = last_stage.layers[-1].shape[0], int(group_of_class.max()) + 1
        self.group_of_class = nn.Buffer(group_of_class, persistent=False)
        self.plain, self.plain_head = Lower(last_stage.copy()), nn.Linear(width, groups)
        if above is not None:
            self.parents = nn.Buffer(above.new_zeros(groups).scatter_(0, group_of_class, above), persistent=False)
            self.guided, self.guided_head = Lower(last_stage.copy()), nn.Linear(width, groups)
            self.joint_head = nn.Linear(2 * width, groups)
            self.guide = nn.Linear(int(above.max()) + 1, GUIDE_WIDTH)
            self.attention = nn.Sequential(
                nn.Conv2d(width + GUIDE_WIDTH, GUIDE_WIDTH, 1), nn.Tanh(), nn.Conv2d(GUIDE_WIDTH, width, 1)
            )

    def forward(self, shared: Tensor, parent_scores: Tensor | None) -> tuple[Tensor, Tensor]:
        plain = self.plain(shared).mean((2, 3))
        if parent_scores is None:
            return self.plain_head(plain).float(), plain
        maps = self.guided(shared)
        guide = self.guide(parent_scores.softmax(1))[:, :, None, None].expand(-1, -1, *maps.shape[2:])
        attention = self.attention(torch.cat([maps, guide], 1)).flatten(2).softmax(2)
        guided = (attention * maps.flatten(2)).relu().sum(2)
        joint = torch.cat([plain, guided], 1)
        return (self.plain_head(plain) + self.guided_head(guided) + self.joint_head(joint)).float() / 3, joint
