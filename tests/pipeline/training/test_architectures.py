import argparse
import math
from types import SimpleNamespace

import pytest
import timm
import torch
from torch import nn

from detector.backbones import normalised
from pipeline.evaluation.gradcam import grad_cam
from pipeline.training.architectures import t2t_vit, vitae
from pipeline.training.architectures.attention import Attention
from pipeline.training.pretrained import blank_backbone, input_side, pretrained_backbone

# Millions of parameters with 3,087 and 235 classes, from the insect study's Table 5.
INSECT_MODELS = {
    "inception_v3.tv_in1k": (28.1, 22.3),
    "efficientnetv2_rw_m.agc_in1k": (57.7, 51.6),
    "resnet50.tv_in1k": (29.8, 24.0),
    "t2t_vit_14": (22.3, 21.2),
    "deit_base_distilled_patch16_224.fb_in1k": (90.5, 86.2),
    "deit_small_patch16_224.fb_in1k": (22.9, 21.8),
    "convit_base.fb_in1k": (88.1, 86.0),
    "vitaev2_b": (91.8, 88.9),
}
# With 1,000 classes. The PLN-DPM paper's other backbone is the ResNet-50 above.
BUTTERFLY_MODELS = {
    "resnest50d.in1k": 27.48,
    "resnext50_32x4d.tv_in1k": 25.03,
    "seresnext50_32x4d.racm_in1k": 27.56,
    "efficientnet_b0.ra_in1k": 5.29,
}
BLOCK = ["norm1", "attn.qkv", "attn.proj", "norm2", "mlp.fc1", "mlp.fc2"]
CONVOLUTIONS = [f"PCM.{index}" for index in (0, 1, 3, 4, 6)]


def outline(name, classes=1000):
    with torch.device("meta"):
        return timm.create_model(name, num_classes=classes)


def size(module):
    return sum(weights.numel() for weights in module.parameters())


def layers(network):
    return {key.removesuffix(".weight").removesuffix(".bias") for key, _ in network.named_parameters()}


@pytest.mark.parametrize("name", INSECT_MODELS)
def test_the_insect_studys_models_have_its_sizes(name):
    sizes = [size(outline(name, classes)) / 1e6 for classes in (3087, 235)]
    assert sizes == pytest.approx(INSECT_MODELS[name], abs=0.1)


@pytest.mark.parametrize("name", BUTTERFLY_MODELS)
def test_the_pln_dpm_papers_backbones_have_their_sizes(name):
    assert size(outline(name)) / 1e6 == pytest.approx(BUTTERFLY_MODELS[name], abs=0.005)


def test_t2t_vit_has_the_authors_parameters_and_keys():
    network = outline("t2t_vit_14")
    assert size(network) == 21_545_550
    assert sum(weights.numel() for weights in network.parameters() if not weights.requires_grad) == 79_744
    performer = ["w", "kqv", "proj", "norm1", "norm2", "mlp.0", "mlp.2"]
    assert layers(network) == {
        *["cls_token", "pos_embed", "tokens_to_token.project", "norm", "head"],
        *(f"tokens_to_token.attention{number}.{part}" for number in (1, 2) for part in performer),
        *(f"blocks.{number}.{part}" for number in range(14) for part in BLOCK),
    }
    assert not any(key.endswith("attn.qkv.bias") for key in network.state_dict())
    scales = [outline(name).blocks[0].attn.scale for name in ("t2t_vit_14", "t2t_vit_14_scale384")]
    assert scales == [64**-0.5, 384**-0.5]


def test_vitae_has_the_authors_parameters_and_keys():
    network = outline("vitaev2_b")
    assert size(network) == 89_693_352
    assert [size(stage) for stage in network.layers] == [3_506_912, 2_698_720, 44_740_608, 37_722_112]
    for stage, dilations, cells in zip(network.layers, (4, 3, 2, 2), (2, 2, 12, 2), strict=True):
        assert layers(stage) == {
            *(f"RC.PRM.convs.{number}.0" for number in range(dilations)),
            *(f"RC.{part}" for part in CONVOLUTIONS),
            *(f"RC.attn.{part}" for part in BLOCK),
            *(f"NC.{number}.{part}" for number in range(cells) for part in BLOCK + CONVOLUTIONS),
        }
    assert [stage.RC.attn.attn.qkv.bias is not None for stage in network.layers] == [True, True, False, False]


@pytest.mark.parametrize(
    ("name", "unused"),
    [("t2t_vit_14", {}), ("vitaev2_b", {"layers.0.NC.0.attn.relative_position_index": torch.zeros(49, 49)})],
)
def test_a_checkpoint_in_the_authors_layout_loads_whole(name, unused, tmp_path):
    shapes = outline(name).state_dict()
    # Each tensor is one number, so that the file is small.
    state = {key: torch.tensor(number).expand(shapes[key].shape) for number, key in enumerate(shapes)}
    averaged = {f"module.{key}": tensor for key, tensor in (state | unused).items()}
    torch.save({"args": argparse.Namespace(), "state_dict": {}, "state_dict_ema": averaged}, tmp_path / "best.pth.tar")
    loaded = pretrained_backbone(name, 224, tmp_path / "best.pth.tar").state_dict()
    assert shapes.keys() - loaded.keys() == {"head.weight", "head.bias"}
    assert all(tensor.min() == tensor.max() == state[key].min() for key, tensor in loaded.items())


def test_the_performer_equals_its_sum_over_all_pairs():
    torch.manual_seed(0)
    performer, tokens = t2t_vit.Performer(20).eval(), torch.randn(1, 9, 20)
    performer.kqv.weight.data *= 0.3  # as in a trained one, the exponentials are then well above the 1e-8
    k, q, v = performer.kqv(performer.norm1(tokens))[0].split(64, dim=1)
    phi_k, phi_q = (torch.exp(u @ performer.w.T - (u * u).sum(1, keepdim=True) / 2) / math.sqrt(32) for u in (k, q))
    pairs = phi_q @ phi_k.T
    y = v + performer.proj(pairs @ v / (pairs.sum(1, keepdim=True) + 1e-8))
    torch.testing.assert_close(performer(tokens)[0], y + performer.mlp(performer.norm2(y)))
    with torch.autocast("cpu"):
        assert performer(30 * tokens).isfinite().all()


def test_attention_equals_that_of_torch():
    ours, theirs, tokens = Attention(8, 8, 2, bias=True), nn.MultiheadAttention(8, 2), torch.randn(5, 8)
    theirs.in_proj_weight, theirs.in_proj_bias, theirs.out_proj = ours.qkv.weight, ours.qkv.bias, ours.proj
    expected = theirs(tokens, tokens, tokens)[0]
    torch.testing.assert_close(ours(tokens[None])[0], expected)
    ours.add_values = True
    torch.testing.assert_close(ours(tokens[None])[0], expected + ours.qkv(tokens)[:, 16:])


def test_windows_are_padded_evenly_and_see_only_themselves():
    cell, grid = vitae.Cell(Attention(4, 6, 2, bias=True), 6, windowed=True, eps=1e-5), torch.randn(2, 9, 12, 4)
    window = torch.zeros(2, 7, 7, 4)  # the lower left one: 2 rows were added above and 3 below, 1 column on each side
    window[:, :4, 1:] = grid[:, 5:, :6]
    expected = cell.attn(window.flatten(1, 2)).unflatten(1, (7, 7))[:, :4, 1:]
    torch.testing.assert_close(cell._attend(grid)[:, 5:, :6], expected)


class OneMember(nn.Module):
    def __init__(self, backbone):
        super().__init__()
        self.backbone, self.head = backbone, nn.Linear(backbone.head_hidden_size, 3)

    def forward(self, pixels):
        config = self.backbone.pretrained_cfg
        features = self.backbone(normalised(pixels, config["mean"], config["std"]))
        return SimpleNamespace(members=self.head(features)[None])


@pytest.mark.parametrize("name", INSECT_MODELS)
def test_every_model_takes_a_training_step_and_gives_a_varying_map(name):
    torch.manual_seed(0)
    side = input_side(name, 112 if name.startswith("inception") else 64)
    model, label = OneMember(blank_backbone(name, side)), torch.tensor([1])
    pixels = torch.randint(256, (1, side, side, 3), dtype=torch.uint8)
    nn.functional.cross_entropy(model(pixels).members[0], label).backward()
    trained = [weights for weights in model.parameters() if weights.requires_grad]
    assert all(weights.grad.sum().isfinite() for weights in trained)
    before = trained[0].clone()
    torch.optim.SGD(trained, lr=1e-3).step()
    assert not torch.equal(before, trained[0])
    heat = grad_cam(model.eval(), pixels, label)
    assert heat.shape == (1, side, side) and heat.std() > 0.01
