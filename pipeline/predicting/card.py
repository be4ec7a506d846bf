"""The model card: the README.md of an exported model."""

from collections.abc import Mapping

import pandas as pd

from manifests.shots import SHOT_GROUPS
from pipeline.console import counted
from pipeline.exporting.markdown import escaped, table
from pipeline.exporting.privacy import public_text
from pipeline.exporting.terms import terms_section
from pipeline.predicting.model import Model
from pipeline.training.runs import Run

HEADER = """\
---
pipeline_tag: image-classification
library_name: butterfly-pipeline
tags: [biology, insects]
---"""
USE = """\
## Use

With butterfly-pipeline installed, and no workspace or download:

```sh
pipeline predict photo.jpg --model THIS_FOLDER
pipeline serve --model THIS_FOLDER
```"""
LIMITS = """\
## Limits

- It knows only the species below, and gives any other the name of one of them, at times with a high probability.
- The scores are of crops from the same sources as the training crops. Other cameras, places and seasons may do worse.
- The probabilities assume that species are met about as often as in the dataset."""
SCORES = {"top1": "Top-1", "top5": "Top-5", "macro_f1": "Macro F1"} | {
    group: f"Top-1, {group}-shot species" for group in SHOT_GROUPS
}


def model_card(model: Model, run: Run, onnx: Mapping[str, float]) -> str:
    """`onnx` holds each ONNX file's largest difference from torch."""
    parts = [HEADER, f"# {escaped(model.name)}", _about(model, run), USE, _scores(run), LIMITS]
    parts += [_onnx(model, run, onnx)] if onnx else []
    parts += [terms_section(run.snapshot).strip(), _examples(model), _species(model, run)]
    return "\n\n".join(parts) + "\n"


def _about(model: Model, run: Run) -> str:
    settings = run.read("settings")
    finders = ["a Faster R-CNN"] * bool(model.detector) + ["OWL-ViT (Google, Apache-2.0)"] * model.with_teacher
    facts = {
        "Classifier": f"{public_text(settings['recipe']['backbone'])} at {settings['preprocessing']['side']} px",
        "Method": settings["method"],
        "Probabilities": "calibrated on the validation split" if run.read("calibration") else "not calibrated",
        "Looks for": ", ".join(model.cutting.target.words),
        "Detector": ", then ".join(finders),
        "Likeness check": f"MobileNetV3 (timm, Apache-2.0), with features of {len(model.references):,} training crops",
        "Dataset hash": settings["dataset_hash"][:16],
    }
    return (
        f"Finds the animals in a photo, and names each as one of {len(model.lineages):,} species or a taxon above. "
        "The classifier started from pretrained weights, whose licence holds too.\n\n" + table(("", ""), facts.items())
    )


def _scores(run: Run) -> str:
    metrics = run.read("metrics")
    if not metrics["test_crops"]:
        return "## Scores\n\nNone: the test split was empty."
    rows = [(name, f"{metrics[key]:.1%}") for key, name in SCORES.items() if metrics.get(key) is not None]
    return (
        f"## Scores\n\nOf the classifier alone, on {counted(metrics['test_crops'], 'test crop')}. Not scored: "
        f"{counted(metrics['pending_crops'], 'crop')} that awaited review.\n\n" + table(("Measure", "Score"), rows)
    )


def _onnx(model: Model, run: Run, differences: Mapping[str, float]) -> str:
    preparing = run.read("settings")["preprocessing"]
    about = {
        "classifier.onnx": (
            f"The box with a margin of {model.cutting.margin:g} of its size on each side; the central "
            f"{preparing['centre']:g} of each side of that; stretched bilinearly",
            "Each species' probability, in the order of taxonomy in model.json",
        ),
        "likeness.onnx": ("The box with its margin, stretched", "Its likeness less the bar: an animal from about 0"),
        "detector.onnx": ("One photo, stretched", "Boxes that may overlap: x0, y0, x1, y1 as fractions, and a score"),
    }
    rows = [(name, *about[name], f"{difference:.0e}") for name, difference in differences.items()]
    return "## ONNX\n\nEach file in onnx/ takes `pixels`: upright RGB, uint8, batch x side x side x 3.\n\n" + table(
        ("File", "Input", "Output", "Largest difference from torch"), rows
    )


def _examples(model: Model) -> str:
    count = sum(map(len, model.examples.values()))
    return (
        f"The folder holds {counted(count, 'example crop')}, only from photos whose licence allows sharing them. "
        "Each is cropped and resized; model.json has its credit, licence and link."
    )


def _species(model: Model, run: Run) -> str:
    trained = pd.read_parquet(run.snapshot, columns=["species"], filters=[("split", "==", "train")])
    counts = trained.species.value_counts()
    rows = [(own.family, own.subfamily, name, int(counts.get(name, 0))) for name, own in model.lineages.items()]
    rows.sort(key=lambda row: (row[0] or "", row[2]))
    return "## Species\n\n" + table(("Family", "Subfamily", "Species", "Training crops"), rows)
