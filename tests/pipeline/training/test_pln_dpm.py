import math

import pytest
import torch

from pipeline import UserError
from pipeline.training.methods.pln import Pln, keep_rate_in
from pipeline.training.methods.pln_dpm import PlnDpm, class_temperatures
from pipeline.training.recipes import many_shot_share
from tests.pipeline.training.kit import COUNTS, backbone, batch, targets, task

LABELS = targets([0, 0, 1, 1, 2, 2])
LOGITS = [
    [[3, 0, -1], [1, 0.5, 0], [0, 2, 0], [1.5, 1, 0], [2, 0, 1], [0, 1.5, 1]],
    [[2, 1, 0], [2.5, 0, 0], [0.5, 1, 0], [0, 2, 0.5], [1, 0, 0.5], [0, 0, 2]],
]


def method(penalty=0.2, form="ratio", scope="agreed"):
    return PlnDpm(backbone(), task(penalty=penalty, temperature_form=form, selection_scope=scope))


def test_worked_step_has_the_specified_keep_rate_and_temperatures():
    assert many_shot_share(COUNTS) == pytest.approx(0.6)
    assert method().temperatures.tolist() == pytest.approx([1.5, 1.4351, 1.3918], abs=5e-5)
    assert method(form="paper").temperatures.tolist() == pytest.approx([1.5, 1.4325, 1.3875])


@pytest.mark.parametrize(
    ("variant", "expected", "selected"),
    [
        ({}, [0.720092, 0.395111], [{0, 1}, {0, 2}]),
        ({"penalty": 0}, [0.738604, 0.408444], [{0, 1}, {0, 2}]),
        ({"form": "paper"}, [0.720062, 0.395081], [{0, 1}, {0, 2}]),
        ({"scope": "batch"}, [0.951880, 0.339273], [{1}, {0, 1, 2}]),
    ],
)
def test_worked_step_gives_the_specified_losses(variant, expected, selected):
    losses, used = method(**variant).peer_losses(torch.tensor(LOGITS), LABELS, keep_rate=0.6)
    assert losses.tolist() == pytest.approx(expected, abs=1e-6)
    disagreed = {3, 5}
    assert [set(row.nonzero().flatten().tolist()) for row in used] == [rows | disagreed for rows in selected]


def test_worked_step_sends_each_loss_to_its_own_peer_only():
    logits = torch.tensor(LOGITS, requires_grad=True)
    losses, _ = method().peer_losses(logits, LABELS, keep_rate=0.6)
    first, second = (torch.autograd.grad(loss, logits, retain_graph=True)[0] for loss in losses)
    assert first[0, 0].tolist() == pytest.approx([-0.025094, 0.018012, 0.007596], abs=1e-6)
    assert not first[1].any() and not second[0].any()
    assert not (first + second)[:, 4].any()


def test_inflating_a_logit_cannot_lower_the_loss_without_end():
    losses, _ = method().peer_losses(torch.tensor([[[2.0, 0, 0]], [[2, 0, -1000]]]), targets([0]), keep_rate=1)
    assert losses.min() >= -0.2 * math.log(3)


@pytest.mark.parametrize(("second", "used_by_each"), [([[0.0, 1, 0], [1, 0, 0]], 2), ([[1.0, 0, 0], [0, 1, 0]], 1)])
def test_peers_that_never_or_always_agree_still_learn_from_something(second, used_by_each):
    losses, used = method().peer_losses(torch.tensor([[[1.0, 0, 0], [0, 1, 0]], second]), targets([0, 0]), 0.1)
    assert losses.isfinite().all()
    assert used.sum(1).tolist() == [used_by_each] * 2


def test_keep_rate_falls_over_the_warm_up():
    assert [keep_rate_in(epoch, 0.4, 10) for epoch in (0, 3, 9, 50)] == pytest.approx([1, 0.8, 0.4, 0.4])
    assert keep_rate_in(0, 0.4, 0) == pytest.approx(0.4)


def test_with_no_many_shot_species_everything_is_kept():
    assert many_shot_share([100, 20]) == 1


def test_a_steep_tail_breaks_only_the_papers_temperature_formula():
    counts = torch.tensor([5000] + [2] * 99)
    assert class_temperatures(counts, 1.5, 0.05, "ratio").min() > 0
    with pytest.raises(UserError, match=r"below 0\.0104"):
        class_temperatures(counts, 1.5, 0.05, "paper")


def test_pln_is_the_worked_step_without_the_penalty():
    losses, _ = Pln(backbone(), task()).peer_losses(torch.tensor(LOGITS), LABELS, keep_rate=0.6)
    assert losses.tolist() == pytest.approx([0.738604, 0.408444], abs=1e-6)


@pytest.mark.parametrize(("keep_rate", "agreed", "kept"), [(1 / 3, 3, 1), (0.7, 10, 7), (0.95, 32, 30), (1, 5, 5)])
def test_the_quota_rounds_down_without_losing_a_whole_share(keep_rate, agreed, kept):
    logits = torch.tensor([1.0, 0, 0]).expand(2, agreed, 3)
    assert method().peer_losses(logits, targets([0] * agreed), keep_rate)[1].sum(1).tolist() == [kept] * 2


def test_balancing_changes_the_losses_but_not_which_samples_are_kept():
    balanced = PlnDpm(backbone(), task(recipe={"balance": 1}))
    (plain_losses, plain_used), (losses, used) = (
        one.peer_losses(torch.tensor(LOGITS), LABELS, keep_rate=0.6) for one in (method(), balanced)
    )
    assert used.equal(plain_used) and not losses.allclose(plain_losses)


def test_the_log_gives_the_share_used_of_each_shot_group():
    peers = PlnDpm(backbone(), task(recipe={"keep_rate": 0.6, "keep_warmup_epochs": 0}))
    peers.forward = lambda inputs: type("Answers", (), {"members": torch.tensor(LOGITS)})
    next(peers.losses(batch([0, 0, 1, 1, 2, 2])))
    shares = {"used_share": 4 / 6, "used_share_many": 0.75, "used_share_medium": 0.75, "used_share_few": 0.5}
    assert peers.end_epoch() == pytest.approx(shares | {"keep_rate": 0.6})
