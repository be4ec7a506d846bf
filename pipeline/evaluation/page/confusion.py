"""The confusion matrix, in taxonomic order. Only the cells that hold a crop are drawn, so it scales."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array

from pipeline.evaluation.crops import LINEAGE
from pipeline.evaluation.page.plots import GREEN, RUST, shortened
from pipeline.evaluation.scored import Scored
from pipeline.pages.charts import RULE, chart

RANKS = ["species", "genus", "subfamily", "family"]
MOST_LABELS = 60
CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


@dataclass(frozen=True)
class Matrix:
    rank: str
    inches: float
    picture: Markup


def confusion_matrices(scored: Scored) -> list[Matrix]:
    """That of the species; and where they are too many to name, also that of the finest rank that can be."""
    met = scored.species.loc[np.union1d(scored.truth, scored.predicted)]
    lineages = met.sort_values([*LINEAGE, "species"])
    lineages = lineages.assign(subfamily=lineages.subfamily.fillna(lineages.family))[RANKS].fillna("unknown")
    sizes = lineages.nunique()
    telling = [rank for rank in RANKS if sizes[rank] > 1] or ["species"]
    rank = next((rank for rank in telling if sizes[rank] <= MOST_LABELS), telling[-1])
    matrices = [_matrix(scored, lineages, "species", labelled_by=rank)]
    if rank != "species" and sizes[rank] <= MOST_LABELS:
        matrices.append(_matrix(scored, lineages, rank, labelled_by=rank))
    return matrices


def _matrix(scored: Scored, lineages: pd.DataFrame, rank: str, labelled_by: str) -> Matrix:
    places = pd.Series(pd.factorize(lineages[rank])[0], lineages.index)
    cells = scored.confusion
    cells = cells.assign(row=cells.truth.map(places), column=cells.predicted.map(places))
    cells = cells.groupby(["row", "column"], as_index=False)[["crops"]].sum()
    shares = cells.crops / cells.groupby("row").crops.transform("sum")
    taxa = lineages.drop_duplicates(rank)
    count = len(taxa)
    inches = float(np.clip(2.4 + 0.135 * count, 4.6, 10))

    def draw(axes: Axes) -> None:
        # A single mistake must show, however many crops or species there are.
        colours = to_rgba_array(np.where(cells.row == cells.column, GREEN, RUST), 0.08 + 0.92 * np.sqrt(shares))
        squares = cells[["column", "row"]].to_numpy()[:, None] + CORNERS * max(0.5, count / 900)
        axes.add_collection(PolyCollection(list(squares), facecolors=colours, lw=0, rasterized=count > MOST_LABELS))
        axes.set(xlim=(-0.5, count - 0.5), ylim=(count - 0.5, -0.5), aspect="equal", xlabel="Named as", ylabel="Truly")
        axes.grid(False)
        axes.tick_params(length=0)
        middles, labels = _labels(taxa[labelled_by])
        font: dict[str, Any] = {"size": 8.5, "style": "italic" if labelled_by in ("species", "genus") else "normal"}
        axes.set_xticks(middles, labels, rotation=90, **font)
        axes.set_yticks(middles, labels, **font)
        for edge in _edges(taxa, rank):
            axes.axhline(edge, color=RULE, lw=0.8, zorder=0)
            axes.axvline(edge, color=RULE, lw=0.8, zorder=0)
        if count <= 15:
            for (row, column, crops), share in zip(cells.to_numpy(), shares, strict=True):
                colour = "white" if share > 0.4 else "black"
                axes.text(column, row, f"{crops:,}", ha="center", va="center", size=7.5, color=colour)

    return Matrix(rank, inches, chart(draw, f"Confusion matrix by {rank}, in taxonomic order", inches, inches))


def _starts(names: "pd.Series[str]") -> list[int]:
    """Of each stretch of one name."""
    return list(np.flatnonzero(names != names.shift()))


def _labels(names: "pd.Series[str]") -> tuple[list[float], list[str]]:
    """One in the middle of each stretch, the longest first, as far as there is room."""
    starts = _starts(names)
    chosen: dict[float, str] = {}
    for start, end in sorted(zip(starts, [*starts[1:], len(names)], strict=True), key=lambda ends: ends[0] - ends[1]):
        middle = (start + end - 1) / 2
        if all(abs(middle - other) >= len(names) / MOST_LABELS for other in chosen):
            chosen[middle] = shortened(names.iloc[start])
    return list(chosen), list(chosen.values())


def _edges(taxa: pd.DataFrame, rank: str) -> list[float]:
    """Between families, or between genera where there is only one family."""
    for higher in ("family", "genus") if rank == "species" else ("family",):
        if 1 < len(starts := _starts(taxa[higher])) <= MOST_LABELS:
            return [start - 0.5 for start in starts[1:]]
    return []
