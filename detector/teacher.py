"""OWL-ViT, which finds an animal from its name. It needs no training, but is too slow for a large collection."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_convert
from transformers import AutoTokenizer, OwlViTForObjectDetection
from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD
from transformers.utils import logging

from detector.backbones import normalised
from detector.boxes import DOUBTFUL_BOX, NOT_AN_ADULT, TEACHER_NAME, Find
from detector.devices import Batcher, inference_precision
from detector.merging import distinct
from detector.targets import Target
from detector.views import View
from taxonomy.errors import UserError

MODEL = f"google/{TEACHER_NAME}"
SURE_SCORE = 0.3
LOWEST_SCORE = 0.01
YOUNG_SCORE = 0.1


class Teacher:
    name = TEACHER_NAME
    side = 768
    further_score = 0.2  # from here on, a box besides the best one counts as another animal

    def __init__(self, device: torch.device, folder: Path | None = None) -> None:
        """`folder` is a copy that `save` wrote."""
        logging.disable_progress_bar()
        try:
            self._model: Any = OwlViTForObjectDetection.from_pretrained(folder or MODEL).to(device).eval()
            self._tokenizer = AutoTokenizer.from_pretrained(folder or MODEL)
        except OSError as error:
            raise UserError(
                f"{MODEL}, which finds the animals, could not be loaded. Its first use downloads 600 MB from "
                "huggingface.co, so check the connection. Photos that are already crops need only `pipeline crop "
                f"--whole`. ({str(error).strip().splitlines()[0]})"
            ) from error
        self._device = device
        self._queries: dict[Target, Tensor] = {}
        self.detect = Batcher(self._detect, 1 if device.type == "cpu" else 32)

    def save(self, folder: Path) -> None:
        self._model.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)

    @torch.inference_mode()
    def _detect(self, views: Sequence[View]) -> list[list[Find]]:
        """Each view's boxes, best first."""
        pixels = torch.from_numpy(np.stack([view.pixels(self.side) for view in views])).to(self._device)
        with inference_precision(self._device):
            grid = self._model.image_embedder(normalised(pixels, OPENAI_CLIP_MEAN, OPENAI_CLIP_STD))[0].float()
        patches = grid.flatten(1, 2)
        boxes = box_convert(self._model.box_predictor(patches, grid), "cxcywh", "xyxy").cpu()
        return [self._finds(view, own, corners) for view, own, corners in zip(views, patches, boxes, strict=True)]

    def _finds(self, view: View, patches: Tensor, boxes: Tensor) -> list[Find]:
        scores = self._model.class_predictor(patches[None], self._query(view.target)[None])[0][0].sigmoid().cpu()
        words = len(view.target.words)
        wanted = scores[:, :words].amax(1)
        young = scores[:, words:].amax(1)
        finds = []
        for patch in (wanted >= LOWEST_SCORE).nonzero()[:, 0].tolist():
            score, as_young = wanted[patch].item(), young[patch].item()
            doubt = NOT_AN_ADULT if as_young > max(score, YOUNG_SCORE) else DOUBTFUL_BOX if score < SURE_SCORE else None
            finds.append(Find(view.to_photo(boxes[patch].tolist()), score, self.name, doubt))
        return distinct(finds)

    def _query(self, target: Target) -> Tensor:
        """[words, width]: the target's words, then those of the stages that are not wanted."""
        if target not in self._queries:
            prompts = [
                f"a photo of {'an' if word[0] in 'aeiou' else 'a'} {word}" for word in target.words + target.unwanted
            ]
            tokens = self._tokenizer(prompts, padding=True, truncation=True, return_tensors="pt").to(self._device)
            self._queries[target] = self._model.owlvit.get_text_features(**tokens).pooler_output
        return self._queries[target]
