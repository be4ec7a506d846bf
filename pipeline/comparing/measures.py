"""The figures that a comparison takes from each run, and how they are shown."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, NamedTuple


class Spread(NamedTuple):
    mean: float | None
    sd: float | None  # the sample standard deviation over seeds; None for one seed


def spread(values: Iterable[float | None]) -> Spread:
    """Unknown if any seed's value is: the mean of the others would not be that of the model."""
    given = list(values)
    known = [value for value in given if value is not None]
    if len(known) < len(given):
        return Spread(None, None)
    return Spread(fmean(known), stdev(known) if len(known) > 1 else None)


@dataclass(frozen=True)
class Measure:
    heading: str
    path: str  # within a run's metrics, dotted
    scale: float = 100
    digits: int = 1
    lower_is_better: bool = False

    def read(self, metrics: Mapping[str, Any]) -> float | None:
        value: Any = metrics
        for key in self.path.split("."):
            value = None if value is None else value.get(key)
        return None if value is None else float(value)

    def show(self, value: Spread) -> str:
        if value.mean is None:
            return "\N{EN DASH}"
        mean, sd = (f"{(part or 0) * self.scale:,.{self.digits}f}" for part in value)
        # A size does not vary with the seed.
        return mean if value.sd is None or (value.sd == 0 and self.path.startswith(SIZES)) else f"{mean} ± {sd}"


SIZES = ("cost.", "embeddings.width", "elsewhere.test_crops")

# By the name of the CSV column, where scores are fractions and nothing is scaled.
MEASURES = {
    "top1": Measure("Top-1 %", "top1"),
    "top5": Measure("Top-5 %", "top5"),
    "macro_f1": Measure("Macro F1", "macro_f1", 1, 3),
    "weighted_f1": Measure("Weighted F1", "weighted_f1", 1, 3),
    "top1_peer1": Measure("First peer, top-1 %", "first_peer.top1"),
    "macro_f1_peer1": Measure("First peer, macro F1", "first_peer.macro_f1", 1, 3),
    "many": Measure("Many-shot %", "many"),
    "medium": Measure("Medium-shot %", "medium"),
    "few": Measure("Few-shot %", "few"),
    "rare": Measure("Under 20 crops %", "rare"),
    "never_recognised": Measure("Species never recognised", "unrecognised", 1),
    "genus": Measure("Genus %", "ranks.genus.top1"),
    "subfamily": Measure("Subfamily %", "ranks.subfamily.top1"),
    "family": Measure("Family %", "ranks.family.top1"),
    "calibration_error": Measure("Calibration error %", "calibration.ece"),
    "embedding_width": Measure("Width", "embeddings.width", 1, 0),
    "silhouette_genus": Measure("Silhouette, genus", "embeddings.silhouette_genus", 1, 3),
    "silhouette_species": Measure("Silhouette, species", "embeddings.silhouette_species", 1, 3),
    "layers": Measure("Weight layers", "cost.layers", 1, 0),
    "flops": Measure("GFLOPs", "cost.flops", 1e-9, 2),
    "parameters": Measure("Parameters, M", "cost.parameters", 1e-6, lower_is_better=True),
    "inference_ms": Measure("Inference, ms", "cost.inference_ms", 1, lower_is_better=True),
    "train_step_ms": Measure("Training step, ms", "cost.train_step_ms", 1, 0, lower_is_better=True),
    "train_memory_mb": Measure("Training memory, MB", "cost.train_memory_mb", 1, 0),
    "epoch_seconds": Measure("All epochs, min", "epoch_seconds", 1 / 60),
    "elsewhere_crops": Measure("Crops", "elsewhere.test_crops", 1, 0),
    "elsewhere_top1": Measure("Top-1 %", "elsewhere.top1"),
    "elsewhere_top5": Measure("Top-5 %", "elsewhere.top5"),
    "elsewhere_weighted_f1": Measure("Weighted F1", "elsewhere.weighted_f1", 1, 3),
}
