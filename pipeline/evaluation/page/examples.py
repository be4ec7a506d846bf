"""The report's photos: confused pairs, and Grad-CAM on right and wrong answers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib import colormaps
from PIL import Image

from pipeline.evaluation.crops import PICTURE
from pipeline.evaluation.forward import Pixels, device_of
from pipeline.evaluation.gradcam import grad_cam
from pipeline.evaluation.scored import Scored
from pipeline.pages.pictures import SIDE, thumbnail
from pipeline.training.classifier import Classifier
from pipeline.training.runs import Run

PAIRS = 8
EXPLAINED = 6  # right answers, and as many wrong ones


@dataclass(frozen=True)
class Pair:
    species: str
    predicted: str
    crops: int
    share: float
    photos: list[tuple[str, str, str]]  # picture, caption and credit


@dataclass(frozen=True)
class Explained:
    species: str
    predicted: str
    confidence: float
    credit: str
    crop: str
    maps: list[str]  # for the predicted species and, if that is wrong, for the true one


def confused_pairs(scored: Scored, root: Path, run: Run, run_root: Path) -> list[Pair]:
    """Each with its surest mistake, and a training crop of either species to compare it with."""
    names, mistakes = scored.species.species, scored.mistakes.head(PAIRS)
    if mistakes.empty:
        return []
    wanted = [("split", "==", "train"), ("species", "in", names[[*mistakes.truth, *mistakes.predicted]].tolist())]
    trained = pd.read_parquet(run.snapshot, columns=["species", *PICTURE], filters=wanted)
    lessons = {row.species: row for row in trained.drop_duplicates("species").itertuples()}
    pairs = []
    for truth, predicted, crops, share in mistakes.itertuples(index=False):
        rows = np.flatnonzero((scored.truth == truth) & (scored.predicted == predicted))
        surest = scored.crops.iloc[rows[scored.predictions.confidence[rows].argmax()]]
        photos = [(thumbnail(root / surest.path), "The mistake", _credit(surest))]
        photos += [
            (thumbnail(run_root / str(lessons[name].path)), name, _credit(lessons[name]))
            for name in (names[truth], names[predicted])
            if name in lessons
        ]
        pairs.append(Pair(names[truth], names[predicted], crops, share, photos))
    return pairs


def explained(scored: Scored, root: Path, classifier: Classifier, *, right: bool) -> list[Explained]:
    """Drawn at random, one per species, so that they flatter no model."""
    chosen = scored.crops[scored.right == right].sample(frac=1, random_state=0).drop_duplicates("truth").head(EXPLAINED)
    examples = []
    for row in chosen.index:
        crop, predicted = scored.crops.loc[row], scored.predicted[row]
        pixels = classifier.preprocessing.stored(root / crop.path)
        classes = torch.tensor([predicted] if right else [predicted, crop.truth])
        batch = torch.from_numpy(np.stack([pixels] * len(classes))).to(device_of(classifier))
        examples.append(
            Explained(
                crop.species,
                classifier.species[predicted],
                float(scored.predictions.confidence[row]),
                _credit(crop),
                _picture(pixels),
                [_picture(_overlay(pixels, heat)) for heat in grad_cam(classifier, batch, classes)],
            )
        )
    return examples


def _overlay(pixels: Pixels, heat: torch.Tensor) -> Pixels:
    """On a grey crop, so that an orange wing is not taken for heat."""
    grey = pixels.mean(2, keepdims=True)
    return np.asarray(0.5 * grey + 0.5 * 255 * colormaps["turbo"](0.08 + 0.84 * heat.numpy())[..., :3], np.uint8)


def _picture(pixels: Pixels) -> str:
    return thumbnail(Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def _credit(crop: Any) -> str:
    return ", ".join(text for text in (crop.attribution, crop.license) if isinstance(text, str))
