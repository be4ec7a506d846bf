"""The comparison's charts. A model has the same colour and number in each."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from math import dist
from statistics import fmean
from typing import Any

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pipeline.comparing.measures import MEASURES
from pipeline.comparing.models import Model
from pipeline.pages.charts import COLOURS, chart, plain_log_scale

SMALLEST_BUBBLE, LARGEST_BUBBLE = 110, 900  # square points; the smallest still holds its number
TOUCHING = 0.045  # of the axes' width or height
AGAINST = {
    "flops": "Accuracy against FLOPs",
    "silhouette_species": "Accuracy against silhouette by species",
    "silhouette_genus": "Accuracy against silhouette by genus",
}


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def charts(models: Sequence[Model]) -> dict[str, Markup]:
    """By title. One with nothing to show is left out."""
    drawings = {
        title: partial(_bubbles, models, key)
        for key, title in AGAINST.items()
        if any(model.figures[key].mean is not None for model in models)
    }
    if any(map(_curve, models)):
        drawings["Validation accuracy while training"] = partial(_curves, models)
    return {title: chart(draw, title) for title, draw in drawings.items()}


def _bubbles(models: Sequence[Model], key: str, axes: Axes) -> None:
    sizes = [model.figures["parameters"].mean or 1 for model in models]
    centres = {}
    for index, model in enumerate(models):
        across, top1 = model.figures[key].mean, model.figures["top1"]
        if across is None or top1.mean is None:
            continue
        x, y = across * MEASURES[key].scale, top1.mean * 100
        area = max(SMALLEST_BUBBLE, LARGEST_BUBBLE * sizes[index] / max(sizes))
        if top1.sd:
            axes.errorbar(x, y, top1.sd * 100, color=colour(index), linewidth=1, capsize=3)
        layer = 3 - area / LARGEST_BUBBLE / 2  # small ones lie on top
        axes.scatter(x, y, area, color=colour(index), alpha=0.85, edgecolors="white", zorder=layer)
        centres[index + 1] = x, y
    axes.margins(0.16)
    axes.set(xlabel=MEASURES[key].heading, ylabel=MEASURES["top1"].heading)
    if key == "flops":
        plain_log_scale(axes, "x")
    axes.set_yticks([tick for tick in axes.get_yticks() if axes.get_ylim()[0] <= tick <= min(100, axes.get_ylim()[1])])
    _number(centres, axes)


def _number(centres: dict[int, tuple[float, float]], axes: Axes) -> None:
    """Bubbles that cover each other, as a student's and its control's will, share one label beside them."""
    to_shares = axes.transData + axes.transAxes.inverted()
    spots = {number: to_shares.transform(centre) for number, centre in centres.items()}
    heaps: dict[int, list[int]] = defaultdict(list)
    for number, spot in spots.items():
        heaps[next(first for first in (*heaps, number) if dist(spots[first], spot) < TOUCHING)].append(number)
    style: dict[str, Any] = {"size": 8, "weight": "bold", "va": "center_baseline"}
    for first, numbers in heaps.items():
        if len(numbers) == 1:
            axes.annotate(str(first), centres[first], color="white", ha="center", **style)
            continue
        label = "\n".join(map(str, sorted(numbers, key=lambda number: -centres[number][1])))
        style_beside: dict[str, Any] = style | {"va": "center", "textcoords": "offset points"}
        axes.annotate(label, centres[first], (LARGEST_BUBBLE**0.5 / 2 + 2, 0), **style_beside)


def _curve(model: Model) -> dict[int, float]:
    """By epoch, the mean of the seeds that trained that long."""
    scores = defaultdict(list)
    for seed in model.seeds:
        for number, epoch in enumerate(seed.log, 1):
            if epoch.get("val_top1") is not None:
                scores[number].append(100 * epoch["val_top1"])
    return {number: fmean(scores[number]) for number in sorted(scores)}


def _curves(models: Sequence[Model], axes: Axes) -> None:
    for index, model in enumerate(models):
        if curve := _curve(model):
            axes.plot(list(curve), list(curve.values()), color=colour(index), marker=".", markevery=[-1])
            end = max(curve), curve[max(curve)]
            axes.annotate(str(index + 1), end, (5, -3), textcoords="offset points", color=colour(index), size=8)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="Epoch", ylabel="Top-1 % on validation")
