"""torchvision's Faster R-CNN on a timm backbone, with a forward pass that treats a batch as a whole."""

from dataclasses import dataclass
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNConvFCHead, FastRCNNPredictor
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.rpn import concat_box_prediction_layers
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign, batched_nms, roi_align

from detector.backbones import load_backbone, normalised

STRIDES = (8, 16, 32)
ANCHOR_SHARES = ((0.06, 0.1), (0.17, 0.28), (0.44, 0.7))  # of the input's side, per stride
ROI_SIDE = 7
CANDIDATES_PER_LEVEL = 40
JITTERED_COPIES = 8


@dataclass(frozen=True)
class Architecture:
    backbone: str
    side: int  # photos are stretched to a square of this many pixels
    channels: int
    head_width: int
    proposals: int
    head_rate: float  # under AdamW, wider layers need smaller steps
    backbone_rate: float
    frozen: tuple[str, ...]  # the backbone's early layers, which stay as pretrained


ARCHITECTURES = {
    "light": Architecture(
        "mobilenetv3_large_100.ra_in1k",
        side=320,
        channels=64,
        head_width=256,
        proposals=16,
        head_rate=2e-3,
        backbone_rate=3e-4,
        frozen=("conv_stem", "bn1", "blocks.0", "blocks.1", "blocks.2"),
    ),
    "resnet50": Architecture(
        "resnet50.a1_in1k",
        side=640,
        channels=256,
        head_width=1024,
        proposals=64,
        head_rate=3e-4,
        backbone_rate=1e-4,
        frozen=("conv1", "bn1", "layer1"),
    ),
}


class Pyramid(nn.Module):
    def __init__(self, architecture: Architecture, pretrained: bool) -> None:
        super().__init__()
        options: dict[str, Any] = {"features_only": True, "out_indices": (2, 3, 4)}
        name = architecture.backbone
        body: Any = load_backbone(name, **options) if pretrained else timm.create_model(name, **options)
        self.body: Any = body
        self.out_channels = architecture.channels
        self.fpn = FeaturePyramidNetwork(body.feature_info.channels(), self.out_channels, norm_layer=nn.BatchNorm2d)

    def forward(self, images: Tensor) -> Any:
        return self.fpn(dict(zip(map(str, STRIDES), self.body(images), strict=True)))


class Network(FasterRCNN):  # type: ignore[misc]
    """Has one class, the animal. torchvision's own `forward` still works, and gives the same boxes."""

    def __init__(self, architecture: Architecture, pretrained: bool) -> None:
        pyramid, side, channels = Pyramid(architecture, pretrained), architecture.side, architecture.channels
        facts = pyramid.body.pretrained_cfg
        super().__init__(
            pyramid,
            min_size=side,
            max_size=side,
            image_mean=facts["mean"],
            image_std=facts["std"],
            rpn_anchor_generator=AnchorGenerator(
                [[round(share * side) for share in shares] for shares in ANCHOR_SHARES], [(0.5, 1, 2)] * len(STRIDES)
            ),
            rpn_pre_nms_top_n_train=2 * CANDIDATES_PER_LEVEL,
            rpn_pre_nms_top_n_test=CANDIDATES_PER_LEVEL,
            rpn_post_nms_top_n_train=4 * architecture.proposals,
            rpn_post_nms_top_n_test=architecture.proposals,
            rpn_fg_iou_thresh=0.6,
            rpn_batch_size_per_image=64,
            # Even a large animal is read from the finest map, which is what makes its box tight.
            box_roi_pool=MultiScaleRoIAlign([str(STRIDES[0])], ROI_SIDE, sampling_ratio=2),
            box_head=FastRCNNConvFCHead(
                (channels, ROI_SIDE, ROI_SIDE), [channels] * 2, [architecture.head_width], nn.BatchNorm2d
            ),
            box_predictor=FastRCNNPredictor(architecture.head_width, 2),
            box_batch_size_per_image=2 * architecture.proposals,
            box_positive_fraction=0.5,
        )
        self.architecture = architecture

    def loss(self, pixels: Tensor, boxes: list[Tensor]) -> Tensor:
        """From uint8 [batch, side, side, 3] and each image's true boxes [n, 4] in its pixels; n may be 0."""
        images, features = self._features(pixels)
        targets = [{"boxes": own, "labels": own.new_ones(len(own), dtype=torch.int64)} for own in boxes]
        # torchvision makes its anchors and boxes in the features' type, and bfloat16 is too coarse for pixels.
        with torch.autocast(pixels.device.type, enabled=False):
            features = {name: level.float() for name, level in features.items()}
            proposals, rpn_losses = self.rpn(images, features, targets)
            # Early proposals seldom hit, so shaken copies of the truth teach the box head from the first step.
            proposals = [torch.cat([found, _jittered(own)]) for found, own in zip(proposals, boxes, strict=True)]
            _, head_losses = self.roi_heads(features, proposals, images.image_sizes, targets)
        return torch.stack([*rpn_losses.values(), *head_losses.values()]).sum()

    def candidates(self, pixels: Tensor) -> Tensor:
        """[batch, proposals, 5]: x0, y0, x1, y1 as fractions of the side, and a score. Overlaps are not yet merged.

        torchvision loops over the images here, and waits for the GPU many times in each turn.
        """
        images, features = self._features(pixels)
        owners, slots, proposals = self._propose(images, list(features.values()))
        regions = torch.cat([owners[:, None], proposals], 1)
        pooled = roi_align(features[str(STRIDES[0])].float(), regions, ROI_SIDE, 1 / STRIDES[0], sampling_ratio=2)
        logits, deltas = self.roi_heads.box_predictor(self.roi_heads.box_head(pooled))
        boxes = self.roi_heads.box_coder.decode_single(deltas[:, 4:].float(), proposals) / self.architecture.side
        result: Tensor = boxes.new_zeros(len(pixels), self.architecture.proposals, 5)
        result[owners, slots] = torch.cat([boxes.clamp(0, 1), logits.float().softmax(1)[:, 1:]], 1)
        return result

    def _features(self, pixels: Tensor) -> tuple[ImageList, dict[str, Tensor]]:
        images = normalised(pixels, self.transform.image_mean, self.transform.image_std)
        return ImageList(images, [images.shape[2:]] * len(images)), self.backbone(images)

    def _propose(self, images: ImageList, maps: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """For each proposal of the batch: its image, its rank in that image, and its box."""
        batch, side = len(images.image_sizes), self.architecture.side
        objectness, deltas = self.rpn.head(maps)
        sizes = [level[0].numel() for level in objectness]
        scores, deltas = (
            flat.float().unflatten(0, (batch, -1)) for flat in concat_box_prediction_layers(objectness, deltas)
        )
        levels = scores[..., 0].split(sizes, 1)
        best = torch.cat(
            [level.topk(CANDIDATES_PER_LEVEL).indices + sum(sizes[:index]) for index, level in enumerate(levels)], 1
        )
        one_image = ImageList(images.tensors[:1], images.image_sizes[:1])
        anchors = self.rpn.anchor_generator(one_image, [level[:1].float() for level in maps])[0]
        owners = torch.arange(batch, device=best.device).repeat_interleave(best.shape[1])
        best = best.flatten()
        boxes = self.rpn.box_coder.decode_single(deltas[owners, best], anchors[best]).clamp(0, side)
        image_and_level = torch.arange(len(best), device=best.device) // CANDIDATES_PER_LEVEL
        kept = batched_nms(boxes, scores[owners, best, 0], image_and_level, self.rpn.nms_thresh)
        owners = owners[kept]
        ranks = nn.functional.one_hot(owners, batch).cumsum(0).gather(1, owners[:, None])[:, 0] - 1
        wanted = (ranks < self.architecture.proposals).nonzero()[:, 0]
        return owners[wanted], ranks[wanted], boxes[kept[wanted]]


def _jittered(boxes: Tensor) -> Tensor:
    copies = boxes.repeat(JITTERED_COPIES, 1)
    extents = (copies[:, 2:] - copies[:, :2]).repeat(1, 2)
    return copies + extents * (torch.rand_like(copies) - 0.5) * 0.36
