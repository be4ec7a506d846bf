"""The charts of the dataset's page."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from manifests.shots import FEW_BELOW, MANY_ABOVE
from manifests.splitting.model import SPLITS
from pipeline.pages.charts import MUTED, chart, plain_log_scale

NAMED_UP_TO = 18  # taxa; with more, the names would not fit
NAME_LENGTH = 26
STEEP = 30  # largest over smallest, from which the axis is logarithmic


def tail_chart(rank: str, counts: "pd.Series[int]", unit: str) -> Markup:
    sizes: Sequence[int] = counts.tolist()

    def named(axes: Axes) -> None:
        names = [name if len(name) <= NAME_LENGTH else name[: NAME_LENGTH - 1] + "…" for name in counts.index]
        bars = axes.barh(range(len(sizes)), sizes, tick_label=names)
        axes.bar_label(bars, fmt="{:,.0f}", padding=3, fontsize=9)
        axes.set(ylim=(max(len(sizes), 6) - 0.4, -0.6), xlim=(0, 1.22 * sizes[0]), xticks=[])
        axes.grid(False)
        axes.spines.bottom.set_visible(False)

    def ranked(axes: Axes) -> None:
        axes.stairs(sizes, np.arange(len(sizes) + 1) + 0.5, fill=True)
        axes.set(xlabel=f"Each {rank}, largest first", ylabel=unit.capitalize(), xlim=(0.5, len(sizes) + 0.5))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        if sizes[0] > STEEP * sizes[-1]:
            axes.set_ylim(0.7 * sizes[-1], 1.3 * sizes[0])
            plain_log_scale(axes, "y")
        for bound, label in (MANY_ABOVE, "many-shot above"), (FEW_BELOW, "few-shot below"):
            if rank == "species" and sizes[-1] <= bound <= sizes[0]:
                axes.axhline(bound, color=MUTED, linewidth=0.8, linestyle="--")
                axes.text(len(sizes), bound, f"{label} {bound} ", ha="right", va="bottom", fontsize=9)

    draw, height = (named, max(3, 0.2 * len(sizes))) if len(sizes) <= NAMED_UP_TO else (ranked, 3)
    return chart(draw, f"{unit.capitalize()} of each {rank}", height=height)


def balance_chart(species: pd.DataFrame) -> Markup:
    splits = species[list(SPLITS)]
    splits = splits[splits.sum(axis=1) > 0]
    totals = splits.sum(axis=1)

    def draw(axes: Axes) -> None:
        for split in SPLITS:
            axes.scatter(totals, splits[split] / totals, 14, alpha=0.6, linewidths=0, label=split, rasterized=True)
        axes.set(xlabel="Samples of the species", ylabel="Share in each split", ylim=(-0.04, 1.04))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        if totals.max() > STEEP * totals.min():
            plain_log_scale(axes, "x")
        axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))

    return chart(draw, "The share of each species in train, val and test, against its number of samples")
