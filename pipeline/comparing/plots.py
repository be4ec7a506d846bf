"""The comparison's charts. A model has the same colour and number in each."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from statistics import fmean

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pipeline.comparing.measures import MEASURES
from pipeline.comparing.models import Model
from pipeline.pages.charts import COLOURS, chart, plain_log_scale

SMALLEST_BUBBLE, LARGEST_BUBBLE = 110, 900  # square points; the smallest still holds its number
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
        axes.text(x, y, str(index + 1), color="white", size=8, weight="bold", ha="center", va="center_baseline")
    axes.margins(0.16)
    axes.set(xlabel=MEASURES[key].heading, ylabel=MEASURES["top1"].heading)
    if key == "flops":
        plain_log_scale(axes, "x")
    axes.set_yticks([tick for tick in axes.get_yticks() if axes.get_ylim()[0] <= tick <= min(100, axes.get_ylim()[1])])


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
