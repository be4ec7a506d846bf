import argparse
import json
import sys
from pathlib import Path

import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file

from pipeline import UserError
from pipeline.training.architectures import bioclip
from pipeline.training.pretrained import blank_backbone, input_side, pretrained_backbone, resolve_backbone

SMALL = "mobilenetv3_small_100.lamb_in1k"


@pytest.fixture(scope="module")
def state():
    return timm.create_model(SMALL, num_classes=7).state_dict()


def holds(network, state):
    return all(torch.equal(tensor, state[key]) for key, tensor in network.state_dict().items())


@pytest.mark.parametrize(
    ("name", "wanted", "side"),
    [
        ("vit_small_patch14_dinov2.lvd142m", 128, 126),
        ("deit_base_distilled_patch16_224", 150, 144),
        ("bioclip", 126, 128),
        ("convit_base.fb_in1k", 128, 224),
        ("swin_tiny_patch4_window7_224", 128, 224),
        ("vitaev2_b", 127, 128),
        ("inception_v3", 64, 75),
        ("resnet50", 177, 177),
    ],
)
def test_the_side_is_the_nearest_that_the_network_takes(name, wanted, side):
    assert input_side(name, wanted) == side
    with torch.device("meta"):
        network = blank_backbone(name, side)
        assert network.eval()(torch.empty(2, 3, side, side)).shape == (2, network.head_hidden_size)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda state: state,
        lambda state: {"model": state, "epoch": 3},
        lambda state: {"state_dict": {f"module.{key}": tensor for key, tensor in state.items()}},
        lambda state: {"state_dict": {}, "state_dict_ema": state, "args": argparse.Namespace(lr=0.1)},
    ],
)
def test_a_checkpoint_loads_however_a_training_script_wrapped_it(state, wrap, tmp_path):
    torch.save(wrap(state), tmp_path / "best.pth.tar")
    assert holds(pretrained_backbone(SMALL, 64, tmp_path / "best.pth.tar"), state)


def test_a_file_of_torchvision_gives_its_features(tmp_path):
    theirs = torchvision.models.resnet18().eval()
    torch.save(theirs.state_dict(), tmp_path / "resnet18.pth")
    theirs.fc, images = torch.nn.Identity(), torch.rand(1, 3, 64, 64)
    ours = pretrained_backbone("resnet18", 64, tmp_path / "resnet18.pth").eval()
    torch.testing.assert_close(ours(images), theirs(images))


def test_a_transformer_from_a_file_is_resampled_as_one_from_the_hub(tmp_path):
    name = "deit_tiny_patch16_224.fb_in1k"
    save_file(pretrained_backbone(name, 224).state_dict(), tmp_path / "model.safetensors")
    assert holds(pretrained_backbone(name, 96, tmp_path), pretrained_backbone(name, 96).state_dict())


def test_a_timm_folder_names_its_network_and_its_normalisation(tmp_path):
    network = timm.create_model("resnet10t.c3_in1k", pretrained_cfg_overlay={"mean": (0.1, 0.2, 0.3)})
    timm.models._hub.save_for_hf(network, tmp_path, safe_serialization="both")
    file = tmp_path / "model.safetensors"
    assert resolve_backbone(str(tmp_path)) == resolve_backbone(str(file)) == ("resnet10t.c3_in1k", file)
    loaded = pretrained_backbone("resnet10t.c3_in1k", 64, file)
    assert loaded.pretrained_cfg["mean"] == (0.1, 0.2, 0.3) and holds(loaded, network.state_dict())

    (tmp_path / "config.json").write_text(
        json.dumps({"architecture": "resnet10t", "model_args": {"act_layer": "gelu"}})
    )
    with pytest.raises(UserError, match="its own act_layer"):
        resolve_backbone(str(tmp_path))
    (tmp_path / "config.json").write_text(json.dumps({"architectures": ["ResNetModel"]}))
    with pytest.raises(UserError, match="--backbone NAME --weights"):
        resolve_backbone(str(tmp_path))


@pytest.mark.parametrize("text", ["resnet18", "timm/resnet18.a1_in1k", "hf-hub:timm/resnet18.a1_in1k", " resnet18 "])
def test_a_name_is_completed_however_it_was_copied(text):
    assert resolve_backbone(text) == ("resnet18.a1_in1k", None)


@pytest.mark.parametrize(
    ("text", "weights", "message"),
    [
        ("ResNet-50", None, "Did you mean resnet50"),
        ("resnet18.best", None, "one of: .*resnet18.a1_in1k"),
        ("efficientnetv2_m", None, "cannot be downloaded by name.*--backbone"),
        ("t2t_vit_14", None, "github.com/yitu-opensource.*--weights FILE"),
        ("vitaev2_b", None, "github.com/ViTAE-Transformer.*--weights FILE"),
        ("vitaev2_b", Path("absent.pth"), "no file absent.pth.*github.com/ViTAE-Transformer"),
        ("absent.safetensors", None, "no file or folder"),
        ("", None, "No network is named"),
    ],
)
def test_weights_that_cannot_be_had_are_an_error(text, weights, message):
    with pytest.raises(UserError, match=message):
        resolve_backbone(text, weights)


def test_a_file_that_does_not_fit_is_never_partly_loaded(state, tmp_path):
    file = tmp_path / "weights.pth"
    for contents, message in [
        ({key: tensor for key, tensor in state.items() if key != "bn1.bias"}, "1 key missing, such as bn1.bias"),
        (state | {"extra.weight": torch.ones(1)}, "1 key left over, such as extra.weight"),
        (state | {"bn1.bias": torch.ones(1)}, "other sizes"),
        ({}, "keys missing"),
        ([1, 2], "cannot be read"),
    ]:
        torch.save(contents, file)
        with pytest.raises(UserError, match=message):
            pretrained_backbone(SMALL, 64, file)


@pytest.mark.parametrize("suffix", [".pth", ".safetensors"])
@pytest.mark.parametrize("contents", [b"", b"<!doctype html>Sign in", b"PK\x03\x04 half a file"])
def test_a_failed_download_is_named_as_such(contents, suffix, tmp_path):
    (tmp_path / f"weights{suffix}").write_bytes(contents)
    with pytest.raises(UserError, match="cannot be read as weights"):
        pretrained_backbone(SMALL, 64, tmp_path)


def test_a_checkpoint_runs_no_code(tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    torch.save({"state_dict": Touches()}, tmp_path / "weights.pth")
    with pytest.raises(UserError, match="never loaded"):
        pretrained_backbone(SMALL, 64, tmp_path / "weights.pth")
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize("name", ["hf-hub:timm/resnet18.a1_in1k", "local-dir:.", "resnet18.a1_in1k/../other"])
def test_the_name_in_a_run_cannot_point_anywhere(name):
    with pytest.raises(UserError, match="named"):
        blank_backbone(name, 64)


def test_bioclip_equals_the_tower_of_open_clip(tmp_path, monkeypatch):
    import open_clip

    # BioCLIP's vision tower, with random weights, beside the smallest of text towers.
    shapes = open_clip.get_model_config("ViT-B-16")
    shapes["text_cfg"] |= {"vocab_size": 8, "layers": 1}
    model = open_clip.CLIP(**shapes).eval()
    save_file(model.state_dict(), tmp_path / "open_clip_model.safetensors")
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": shapes}))
    monkeypatch.setattr(bioclip, "SOURCE", f"local-dir:{tmp_path}")
    network, images = pretrained_backbone("bioclip", 224).eval(), torch.randn(1, 3, 224, 224)
    with torch.no_grad():
        torch.testing.assert_close(network(images) @ model.visual.proj, model.encode_image(images), atol=1e-4, rtol=0)
    assert network.pretrained_cfg["mean"] == open_clip.OPENAI_DATASET_MEAN


def test_bioclip_without_its_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "open_clip", None)
    with pytest.raises(UserError, match=r"butterfly-pipeline\[bioclip\]"):
        bioclip.published_weights()
