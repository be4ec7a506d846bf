"""Grad-CAM and FLOPs, on small untrained networks of each kind."""

from copy import deepcopy
from types import SimpleNamespace

import pytest
import timm
import torch
from torch import nn

from pipeline.evaluation.cost import multiply_adds
from pipeline.evaluation.gradcam import grad_cam

SMALL = {"img_size": 64, "depth": 2}
NETWORKS = {
    "cnn": ("resnet10t", {}),
    "class token": ("vit_tiny_patch16_224", SMALL),
    "distillation token": ("deit_tiny_distilled_patch16_224", SMALL),
    "registers": ("vit_tiny_patch16_224", SMALL | {"reg_tokens": 4}),
    "no class token": ("vit_tiny_patch16_224", SMALL | {"class_token": False, "global_pool": "avg"}),
    "hybrid": ("convit_tiny", SMALL | {"local_up_to_layer": 1}),
    "channels last": ("swin_tiny_patch4_window7_224", {"img_size": 64, "depths": (1, 1), "num_heads": (3, 6)}),
}


class Members(nn.Module):
    def __init__(self, *networks):
        super().__init__()
        self.networks = nn.ModuleList(networks)

    def forward(self, pixels):
        images = pixels.permute(0, 3, 1, 2) / 128 - 1
        return SimpleNamespace(members=torch.stack([network(images) for network in self.networks]))


@pytest.mark.parametrize("kind", NETWORKS)
def test_maps_vary_by_place_photo_and_class_even_when_frozen(kind):
    torch.manual_seed(0)
    name, options = NETWORKS[kind]
    model = Members(timm.create_model(name, num_classes=3, **options)).eval().requires_grad_(False)
    pixels = torch.randint(256, (2, 64, 64, 3), dtype=torch.uint8)[[0, 0, 1]]
    maps = grad_cam(model, pixels, torch.tensor([0, 1, 0]))
    assert maps.shape == (3, 64, 64) and (maps.std((1, 2)) > 0.05).all()
    assert (maps[0] - maps[1]).abs().max() > 0.1 and (maps[0] - maps[2]).abs().max() > 0.1
    assert not any(weights.requires_grad for weights in model.parameters())
    assert not any(module._forward_hooks for module in model.modules())


class Patches(nn.Module):
    """Class 0 is red, and class 1 green. Its tokens come after a class token."""

    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(3)

    def forward(self, images):
        tokens = nn.functional.avg_pool2d(images, 16).flatten(2).mT
        return self.norm(nn.functional.pad(tokens, (0, 0, 1, 0))).mean(1)


@pytest.mark.parametrize("kind", ["cnn", "tokens"])
def test_the_map_is_hottest_where_the_evidence_is_and_every_member_counts(kind):
    colours = nn.Conv2d(3, 3, 16, 16, groups=3, bias=False)
    nn.init.ones_(colours.weight)
    network = Patches() if kind == "tokens" else nn.Sequential(colours, nn.AdaptiveAvgPool2d(1), nn.Flatten())
    pixels = torch.full((2, 64, 64, 3), 128, dtype=torch.uint8)
    pixels[:, :16, 48:, 0] = pixels[:, 32:48, :16, 1] = 255
    red, green = grad_cam(Members(network), pixels, torch.tensor([0, 1]))
    assert red[8, 56] > 0.7 > 0.2 > red[40, 8] and green[40, 8] > 0.7 > 0.2 > green[8, 56]

    swapped = nn.Sequential(deepcopy(network), nn.Linear(3, 3))
    swapped[1].weight.data = torch.eye(3)[[1, 0, 2]]
    both = grad_cam(Members(network, swapped), pixels, torch.tensor([0, 0]))[0]
    assert min(both[8, 56], both[40, 8]) > 0.7


@pytest.mark.parametrize(("name", "published"), [("resnet18", 1.82e9), ("deit_tiny_patch16_224", 1.26e9)])
def test_flops_are_the_published_ones_attention_included(name, published):
    network = timm.create_model(name).eval()
    assert multiply_adds(network, torch.zeros(1, 3, 224, 224)) == pytest.approx(published, rel=0.01)
