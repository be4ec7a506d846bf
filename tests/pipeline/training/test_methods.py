"""Each method against the property that defines it."""

import math

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from pipeline import UserError
from pipeline.training.methods import METHODS
from pipeline.training.methods.base import Answers, Batch
from pipeline.training.methods.pmg import jigsaw
from tests.pipeline.training.kit import COUNTS, backbone, batch, learning, targets, task

CLASSES = np.repeat([0, 1, 2], [6000, 3000, 1000])


def made(name, **settings):
    return METHODS[name](backbone(), task(**settings))


def shares(rows):
    return np.bincount(CLASSES[rows]) / len(rows)


def test_plain_is_cross_entropy():
    method, lesson = made("plain"), batch()
    assert next(method.losses(lesson)).item() == pytest.approx(
        cross_entropy(method(lesson.inputs).logits, lesson.targets).item()
    )


def test_logit_adjustment_learns_no_preference_for_common_species():
    """On inputs that say nothing, the plain loss is least at the class priors, and the adjusted one at even odds."""
    lesson = batch([0] * 6 + [1] * 3 + [2])
    slopes = {}
    for name in "plain", "logit-adjusted":
        method = made(name)
        method.head.weight.data.zero_()
        next(method.losses(lesson)).backward()
        slopes[name] = method.head.bias.grad
    assert slopes["plain"][0] < -0.2 and slopes["logit-adjusted"].abs().max() < 1e-6


def test_an_ensembles_peers_share_no_weights_and_learn_as_if_alone():
    method, lesson = made("ensemble"), batch()
    assert not set(method.backbones[0].parameters()) & set(method.backbones[1].parameters())
    next(method.losses(lesson)).backward()
    alone = cross_entropy(method.heads[1](method.backbones[1](lesson.inputs)), lesson.targets)
    torch.testing.assert_close(method.heads[1].weight.grad, torch.autograd.grad(alone, method.heads[1].weight)[0])


def test_the_peers_heads_start_as_specified():
    wide = task(counts=[10] * 914)
    network = backbone()
    network.network.head_hidden_size = 2048
    spreads = {
        name: [head.weight.std().item() for head in METHODS[name](network, wide).heads] for name in ("pln-dpm", "pln")
    }
    assert spreads["pln-dpm"] == pytest.approx([0.0260, 0.03125], abs=1e-4)
    assert spreads["pln"] == pytest.approx([0.03125, 0.03125], abs=1e-4)


def test_a_jigsaw_moves_whole_tiles_alike_in_every_image():
    torch.manual_seed(0)
    tiles = torch.arange(16.0).view(4, 4).repeat_interleave(3, 0).repeat_interleave(3, 1)
    shuffled = jigsaw(torch.stack([tiles, tiles + 100])[:, None], 4)[:, 0]
    corners = shuffled[0, ::3, ::3]
    assert shuffled[0].equal(corners.repeat_interleave(3, 0).repeat_interleave(3, 1)) and not shuffled[0].equal(tiles)
    assert sorted(corners.flatten().tolist()) == list(range(16)) and shuffled[1].equal(shuffled[0] + 100)


def test_pmg_takes_four_steps_that_reach_ever_deeper():
    method, reached = made("pmg"), []
    for loss in method.losses(batch()):
        method.zero_grad()
        loss.backward()
        reached.append([learning(part) for part in (*method.necks, method.parts[2], method.joint_head)])
    assert np.array(reached, int).tolist() == [[1, 0, 0, 0, 0], [0, 1, 0, 0, 0], [0, 0, 1, 1, 0], [1, 1, 1, 1, 1]]


def test_hse_learns_rank_by_rank_and_then_jointly():
    method, reached = made("hse"), []
    for progress in 0, 0.06, 0.11, 0.16, 0.5:
        method.zero_grad()
        next(method.losses(batch(progress=progress))).backward()
        reached.append([learning(part) for part in (method.shared, *method.ranks)])
    assert np.array(reached, int).tolist() == [*np.eye(5, dtype=int)[1:].tolist(), [1] * 5]


def test_hse_pulls_a_rank_towards_its_parents_scores():
    method, families = made("hse"), torch.tensor([[8.0, 0]])
    even = torch.full((1, 3), 1 / 3)  # so that both answers have the same cross-entropy
    with_parents, against = (
        method.rank_loss(2, [families, families, torch.tensor([genera])], even) for genera in ([8.0, 8, 0], [0.0, 8, 8])
    )
    assert with_parents == pytest.approx(cross_entropy(torch.tensor([[8.0, 8, 0]]), even).item())
    assert against > with_parents + 1


def test_bbn_pairs_each_sample_with_one_drawn_by_inverse_frequency():
    order = made("bbn").order(CLASSES, np.random.default_rng(0))
    assert sorted(order[:, 0]) == list(range(len(CLASSES)))
    assert shares(order[:, 1]) == pytest.approx([1 / 9, 2 / 9, 6 / 9], abs=0.02)


@pytest.mark.parametrize(("epoch", "expected"), [(0, [True, False]), (5, [True, True]), (10, [False, True])])
def test_bbn_moves_its_weight_from_the_ordinary_branch_to_the_reversed_one(epoch, expected):
    method = made("bbn")
    next(method.losses(batch(epoch=epoch))).backward()
    assert [learning(branch) for branch in method.branches] == expected


@pytest.mark.parametrize(("variant", "learner"), [("crt", "balanced_head"), ("lws", "scales")])
def test_drcs_second_stage_is_balanced_and_changes_only_the_classifier(variant, learner):
    method = made("drc", drc_variant=variant)
    method.begin_stage(0)
    assert shares(method.order(CLASSES, np.random.default_rng(0))) == pytest.approx([0.6, 0.3, 0.1])
    method.begin_stage(1)
    assert shares(method.order(CLASSES, np.random.default_rng(0))) == pytest.approx([1 / 3] * 3, abs=0.02)
    before = {key: value.clone() for key, value in method.train().state_dict().items()}
    next(method.losses(batch())).backward()
    torch.optim.SGD(method.parameters(), 0.1).step()
    assert {key.split(".")[0] for key, value in method.state_dict().items() if not value.equal(before[key])} == {
        learner
    }


@pytest.mark.parametrize(("truth", "scale"), [(0, 4**-0.4), (1, 1 / 4)])
def test_tau_norm_takes_the_tau_that_validation_prefers(truth, scale):
    method = made("drc", drc_variant="tau-norm")
    method.head.weight.data = torch.eye(3, method.head.in_features) * torch.tensor([[4.0], [1], [1]])
    logits = torch.tensor([[1.9, 1, 0]])
    with torch.no_grad():
        method.finish([(Answers(logits, logits[None], logits), torch.tensor([truth]))])
    assert method.scales.tolist() == pytest.approx([scale, 1, 1])


def test_rides_experts_share_their_lower_stages_and_answer_in_cosines():
    method = made("ride")
    answers = method(batch().inputs)
    assert answers.members.shape == (3, 4, 3) and answers.members.abs().max() <= 30
    assert not any("layer2" in key for key in method.experts.state_dict())
    assert not any("layer3" in key for key in method.shared.state_dict())
    assert method.margins.tolist() == pytest.approx([0.5 * (20 / count) ** 0.25 for count in COUNTS])


def test_ride_rewards_experts_for_differing_and_ends_by_favouring_rare_species():
    method, alike = made("ride"), torch.zeros(3, 2, 3)
    margins = 30 * method.margins[[0, 2]]
    each = [math.log(1 + 2 * math.exp(margin)) for margin in margins]
    assert method.expert_losses(alike, targets([0, 2]), False).tolist() == pytest.approx([np.mean(each)] * 3)
    assert method.expert_losses(alike, targets([0, 2]), True)[0] == pytest.approx(
        np.average(each, weights=[1, 6]), 0.01
    )
    others_differ = alike.clone()
    others_differ[1:, :, 1] = 5
    assert method.expert_losses(others_differ, targets([0, 2]), False)[0] < np.mean(each) - 0.05


@pytest.mark.parametrize("name", ["pmg", "hse"])
def test_a_method_that_needs_stages_refuses_a_transformer(name):
    with pytest.raises(UserError, match="convolutional --backbone"):
        METHODS[name](backbone("test_vit"), task())


@pytest.mark.parametrize("name", METHODS)
def test_no_loss_makes_the_host_wait_for_the_device(name):
    """The meta device has no values, so any read of one fails."""
    method, lesson = made(name).to("meta"), batch()
    for loss in method.losses(Batch(lesson.inputs.to("meta"), lesson.targets.to("meta"), 5, 0.9)):
        loss.backward()
    assert any(weights.grad is not None for weights in method.parameters())


def test_the_peers_compile_as_one_graph():
    method, images = made("pln-dpm"), batch().inputs
    compiled = torch.compile(method, backend="eager", fullgraph=True)
    torch.testing.assert_close(compiled(images).members, method(images).members)
