"""Scores a detector's boxes against true ones."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from detector.boxes import Box, Find


@dataclass(frozen=True)
class Scores:
    """COCO's average precisions, and the share of photos whose top box has this IoU with a true box."""

    ap: float
    ap50: float
    ap75: float
    top_iou50: float
    top_iou75: float


def top_iou(finds: Sequence[Find], truth: Sequence[Box]) -> float:
    return max((finds[0].box.iou(box) for box in truth), default=0.0) if finds else 0.0


def score_boxes(found: Sequence[Sequence[Find]], truth: Sequence[Sequence[Box]]) -> Scores:
    """One entry per photo in each, with the finds best first. Some photo must have a true box."""
    with redirect_stdout(io.StringIO()):  # pycocotools prints as it goes
        evaluation = COCOeval(
            _coco([[(box, 1.0) for box in boxes] for boxes in truth]),
            _coco([[(find.box, find.score) for find in finds] for finds in found]),
            "bbox",
        )
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    ious = [top_iou(finds, boxes) for finds, boxes in zip(found, truth, strict=True) if boxes]
    shares = (sum(iou >= bar for iou in ious) / len(ious) for bar in (0.5, 0.75))
    return Scores(*map(float, evaluation.stats[:3]), *shares)


def _coco(photos: Sequence[Sequence[tuple[Box, float]]]) -> Any:
    boxes = [(photo, box, score) for photo, own in enumerate(photos) for box, score in own]
    coco: Any = COCO()
    coco.dataset = {
        "images": [{"id": photo} for photo in range(len(photos))],
        "categories": [{"id": 1}],
        "annotations": [
            {"id": number, "image_id": photo, "category_id": 1, "iscrowd": 0, "score": score, "area": box.area}
            | {"bbox": [box.x0, box.y0, box.width, box.height]}
            for number, (photo, box, score) in enumerate(boxes, 1)  # COCOeval takes id 0 for "no match"
        ],
    }
    coco.createIndex()
    return coco
