"""Cutting networks, pooling, the warm start, augmentation, sampling, stores and calibration."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from pipeline.training import store
from pipeline.training.augmentation import draw_views, mixed, viewed
from pipeline.training.layers import Indivisible
from pipeline.training.methods.base import Answers
from pipeline.training.sampling import batch_rows, rare_first, step_count
from pipeline.training.scoring import fit_temperature
from pipeline.training.second_order import with_second_order
from pipeline.training.team import Team
from pipeline.training.warm_start import RIDGE, balanced_ridge
from tests.pipeline.training.kit import backbone, batch, targets


def size(module):
    return sum(weights.numel() for weights in module.parameters())


@pytest.mark.parametrize(
    "name", ["test_resnet", "test_efficientnet", "test_convnext", "test_vit", "mobilenetv3_small_050"]
)
def test_the_two_parts_of_a_cut_hold_each_weight_once_and_give_the_same_answer(name):
    whole, images = backbone(name), batch().inputs
    for position in *whole.blocks[-2:], *whole.stages, len(whole.layers):
        lower, upper = whole.cut(position)
        torch.testing.assert_close(upper.network(lower(images)), whole.network(images))
        assert size(lower) + size(upper.network) == size(whole.network)


def test_a_network_that_is_not_a_chain_is_not_cut():
    whole = backbone("test_convnext")
    whole.network.__class__ = type(
        "Doubling", (type(whole.network),), {"forward_features": lambda self, x: self.stages(self.stem(x)).square()}
    )
    with pytest.raises(Indivisible):
        whole.cut(whole.blocks[-1])


def test_second_order_pooling_tells_apart_maps_with_equal_averages():
    pooler = with_second_order(backbone()).network
    together = torch.rand(1, 1, 4, 4).expand(1, len(pooler.channel_means), 4, 4)
    apart = together.clone()
    apart[:, ::2] = together[:, ::2].flip(3)
    assert not pooler.forward_head(together).allclose(pooler.forward_head(apart), atol=0.01)
    torch.testing.assert_close(pooler.forward_head(apart), pooler.forward_head(apart.flip(2)))


def test_the_warm_start_is_scikit_learns_balanced_ridge():
    vectors = torch.randn(30, 50, generator=torch.Generator().manual_seed(0))
    classes = np.repeat([0, 1, 2], [24, 5, 1])
    length = vectors.square().sum(1).mean().item()
    weights = 1 / np.bincount(classes)[classes]
    peer = Ridge(RIDGE * length, fit_intercept=False)
    peer.fit(np.c_[vectors, np.full(30, length**0.5)], np.eye(3)[classes], weights / weights.mean())
    head, _ = balanced_ridge(vectors, classes, 3)
    np.testing.assert_allclose(head / head.norm(), peer.coef_[:, :-1] / np.linalg.norm(peer.coef_[:, :-1]), atol=1e-5)


def test_the_warm_starts_crops_hold_every_species_of_a_steep_tail():
    classes = np.repeat(np.arange(900), np.maximum(1, 5000 // np.arange(1, 901) ** 1.3).astype(int))
    rows = rare_first(classes, np.random.default_rng(0))
    assert sorted(rows) == list(range(len(classes))) and len(set(classes[rows[:900]])) == 900


def test_the_papers_augmentation_is_an_exact_window_mirrored_half_the_time():
    pixels = torch.arange(16 * 16, dtype=torch.uint8).view(1, 16, 16, 1).expand(200, 16, 16, 3)
    views = viewed(pixels, draw_views("shift", 200, 16, 14, np.random.default_rng(0)), 14).round()[..., 0]
    windows = [pixels[0, y : y + 14, x : x + 14, 0].float() for y in range(3) for x in range(3)]
    found = [[view.equal(window) - view.flip(1).equal(window) for window in windows] for view in views]
    assert (np.abs(found).sum(1) == 1).all() and np.abs(found).any(0).all() and abs(np.sum(found)) < 40


@pytest.mark.parametrize("seed", range(8))
def test_mixed_targets_are_in_proportion_to_the_mixed_pixels(seed):
    pixels = torch.stack([torch.zeros(20, 20, 3), torch.ones(20, 20, 3)])
    blend, shares = mixed(pixels, targets([0, 1]), np.random.default_rng(seed))
    torch.testing.assert_close(blend.mean((1, 2, 3)), shares[:, 1])


def test_only_a_last_batch_of_one_is_dropped():
    assert [step_count(count, 8) for count in (2, 8, 9, 10)] == [1, 1, 1, 2]


def test_processes_share_out_each_batch_and_none_gets_a_single_sample():
    shares = [batch_rows(np.arange(19), 8, rank, 2) for rank in range(2)]
    assert sorted(np.concatenate(shares[0] + shares[1])) == list(range(16))


@pytest.mark.parametrize(("memory", "disk", "reads"), [(1 << 20, 0, 7), (0, 0.5, 7), (0, 0, 11)])
def test_a_store_reads_each_crop_once_unless_it_has_no_room(tmp_path, monkeypatch, memory, disk, reads):
    monkeypatch.setattr(store, "MOST_MEMORY", memory)
    monkeypatch.setattr(store, "DISK_SHARE", disk)
    asked = []

    def read(path):
        asked.append(path)
        return torch.full((2, 2), int(path), dtype=torch.bfloat16)

    held = store.Store(read, list("012345"), Team(torch.device("cpu")), tmp_path)
    for _ in range(2):
        assert [part[:, 0, 0].tolist() for part in held.batches([np.array([5, 0, 5]), np.array([2, 3])])] == [
            [5, 0, 5],
            [2, 3],
        ]
    assert len(asked) == reads and not list(tmp_path.iterdir())


def test_the_temperature_undoes_overconfidence_and_perfect_validation_gives_no_certainty():
    torch.manual_seed(0)
    logits = 2 * torch.randn(4000, 5)
    classes = torch.distributions.Categorical(logits=logits).sample()
    assert fit_temperature([(Answers(3 * logits, logits, logits), classes)]) == pytest.approx(3, rel=0.1)
    right = 4 * targets([0, 1, 2] * 3)
    temperature = fit_temperature([(Answers(right, right, right), right.argmax(1))])
    assert 0.8 < (right / temperature).softmax(1).max() < 0.95
    assert fit_temperature([]) == 1
