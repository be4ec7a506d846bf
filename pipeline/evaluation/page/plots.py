"""The report's charts, but for the confusion matrix."""

from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from pipeline.evaluation.embeddings import Vectors
from pipeline.pages.charts import COLOURS, INK, MUTED, chart, plain_log_scale

GREEN, RUST, GREY = COLOURS[0], COLOURS[3], "#c4c4bc"
NAMED_TAXA = 9
GOLDEN_RATIO = (5**0.5 - 1) / 2


def accuracy_against_count(per_species: pd.DataFrame) -> Markup:
    tested = per_species[per_species.test_crops > 0]
    counts = tested.train_crops.clip(lower=1)
    doublings = tested.assign(place=np.log(counts)).groupby(np.log2(counts).astype(int))[["place", "recall"]].mean()

    def draw(axes: Axes) -> None:
        many = len(tested) > 300
        colours = np.where(tested.right > 0, GREEN, RUST)
        axes.scatter(
            counts, tested.recall, 8 if many else 30, colours, alpha=0.35 if many else 0.6, lw=0, rasterized=many
        )
        axes.plot(np.exp(doublings.place), doublings.recall, color=INK, lw=1.5)
        axes.set(xlabel="Training crops of the species", ylabel="Accuracy", ylim=(-0.04, 1.04))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        plain_log_scale(axes, "x")

    return chart(draw, "Each species' accuracy against its number of training crops")


def reliability(bins: list[dict[str, Any]]) -> Markup:
    table = pd.DataFrame(bins)

    def draw(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], "--", color=MUTED, lw=1)
        axes.plot(table.confidence, table.top1, color=GREEN, lw=1, alpha=0.5)
        axes.scatter(table.confidence, table.top1, 12 + 300 * table.crops / table.crops.sum(), GREEN, clip_on=False)
        axes.text(0.03, 0.97, "too modest", color=MUTED, va="top")
        axes.text(0.97, 0.03, "too sure", color=MUTED, ha="right")
        axes.set(xlabel="The model's confidence", ylabel="Accuracy", xlim=(0, 1.04), ylim=(0, 1.04))
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_formatter(PercentFormatter(1))

    return chart(draw, "Accuracy against stated confidence")


def map_by_taxon(layout: Vectors, taxa: "pd.Series[str]") -> Markup:
    """The commonest taxa get a colour each."""
    named = taxa.value_counts().index[:NAMED_TAXA]

    def draw(axes: Axes) -> None:
        rest = ~taxa.isin(named).to_numpy()
        dots = [
            _dots(axes, layout, (taxa == name).to_numpy(), color=COLOURS[place]) for place, name in enumerate(named)
        ]
        labels = [shortened(name) for name in named]
        if rest.any():
            dots, labels = [*dots, _dots(axes, layout, rest, color=GREY, zorder=0)], [*labels, "others"]
        _legend(axes, dots, labels)

    return chart(draw, f"UMAP of the embeddings, coloured by {taxa.name}", height=4.6)


def map_by_species(layout: Vectors, classes: NDArray[np.int64], right: NDArray[np.bool]) -> Markup:
    colours = colormaps["turbo"](0.05 + 0.9 * (classes * GOLDEN_RATIO % 1))  # neighbouring classes get distant hues

    def draw(axes: Axes) -> None:
        _dots(axes, layout, right, color=colours[right])
        _dots(axes, layout, ~right, color=colours[~right], marker="x", lw=0.7)
        _legend(axes, [axes.scatter([], [], color=MUTED, marker=mark) for mark in "ox"], ["right", "wrong"])

    return chart(draw, "UMAP of the embeddings, coloured by species", height=4.6)


def shortened(name: str) -> str:
    return name if len(name) <= 28 else name[:27] + "…"


def _dots(axes: Axes, layout: Vectors, chosen: NDArray[np.bool], lw: float = 0, **style: Any) -> Any:
    size = float(np.clip(10_000 / len(layout), 5, 28))
    return axes.scatter(layout[chosen, 0], layout[chosen, 1], size, alpha=0.8, lw=lw, rasterized=True, **style)


def _legend(axes: Axes, marks: list[Any], labels: list[str]) -> None:
    axes.set_axis_off()
    columns = 3 if max(map(len, labels)) <= 15 else 2
    legend = axes.figure.legend(
        marks, labels, loc="outside lower center", ncols=columns, columnspacing=1, handletextpad=0
    )
    for mark in legend.legend_handles:
        mark.set(sizes=[36], alpha=1)  # type: ignore[union-attr]
