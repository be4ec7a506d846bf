import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from detector.boxes import Box
from detector.card import HEADER_KEY, Card, read_card
from detector.network import ARCHITECTURES, Network
from detector.student import Student, serialise
from detector.targets import ANY_INSECT
from detector.views import View
from pipeline import UserError
from pipeline.drawing import draw_photo

CPU = torch.device("cpu")
VIEWS = [View(draw_photo("Aglais io", seed)[0], ANY_INSECT) for seed in range(3)]


def pixels(side, count=3):
    return torch.from_numpy(np.stack([view.pixels(side) for view in VIEWS[:count]]))


@pytest.fixture
def network():
    """Untrained heads, but with batch norms that have seen data, so that scores differ from box to box."""
    torch.manual_seed(0)
    network = Network(ARCHITECTURES["light"], pretrained=True)
    network.backbone.body.eval()
    with torch.no_grad():
        for layer in network.modules():
            layer.momentum = None
        network.loss(pixels(320), [torch.tensor([[40.0, 40, 200, 200]])] * 3)
    return network.eval()


@torch.inference_mode()
def test_the_batched_pass_gives_torchvisions_boxes(network):
    network.roi_heads.nms_thresh = 1.0
    plain = network(list(pixels(320).permute(0, 3, 1, 2) / 255))
    for expected, candidates in zip(plain, network.candidates(pixels(320)), strict=True):
        candidates = candidates[candidates[:, 4].argsort(descending=True)]
        assert len(expected["boxes"]) == len(candidates) == 16
        torch.testing.assert_close(candidates[:, :4] * 320, expected["boxes"], atol=0.05, rtol=0)
        torch.testing.assert_close(candidates[:, 4], expected["scores"], atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_batch_with_no_boxes_has_a_finite_loss_and_gradient(name):
    network = Network(ARCHITECTURES[name], pretrained=False)
    loss = network.loss(pixels(network.architecture.side, 1), [torch.zeros(0, 4)])
    loss.backward()
    assert loss.isfinite() and loss > 0
    assert network.rpn.head.cls_logits.weight.grad.isfinite().all()


def test_a_saved_detector_answers_as_the_network_did(network, tmp_path):
    card = Card("light", ["butterfly"], 0.9, ["abc"])
    (tmp_path / "d.safetensors").write_bytes(serialise(network, card))
    student = Student.load(tmp_path / "d.safetensors", CPU)
    assert student.card == card
    with torch.inference_mode():  # loading folds the batch norms, which must change nothing
        best = [model.candidates(pixels(320))[..., 4].amax(1) for model in (student.network, network)]
    torch.testing.assert_close(*best, atol=1e-3, rtol=0)
    assert all(find.box == find.box.within(Box(0, 0, 400, 320)) for find in student.detect(VIEWS)[0])


def test_other_files_are_refused_as_detectors(tmp_path):
    (tmp_path / "text").write_text("hello")
    save_file({"weight": torch.zeros(1)}, tmp_path / "foreign")
    save_file({"weight": torch.zeros(1)}, tmp_path / "newer", {HEADER_KEY: '{"format": 99}'})
    for name, message in {"text": "not a detector", "foreign": "not a detector", "newer": "newer", "x": "no"}.items():
        with pytest.raises(UserError, match=message):
            read_card(tmp_path / name)


def test_both_passes_work_under_mixed_precision(network):
    """The CPU's autocast stands in for a GPU's."""
    with torch.inference_mode():
        exact = network.candidates(pixels(320, 1))
    with torch.autocast("cpu", torch.bfloat16), torch.no_grad():
        mixed = network.candidates(pixels(320, 1))
        loss = network.train().loss(pixels(320, 1), [torch.tensor([[40.0, 40, 200, 200]])])
    assert (mixed.dtype, loss.dtype) == (torch.float32, torch.float32) and loss.isfinite()
    assert abs(mixed[..., 4].max() - exact[..., 4].max()) < 0.1
