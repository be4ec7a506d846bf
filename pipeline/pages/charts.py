"""Matplotlib charts in the pages' style. Each is an SVG inside an <img>, where nothing in it can run."""

import io
import warnings
from collections.abc import Callable

from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from pipeline.pages.pictures import data_uri

INK, MUTED, RULE = "#22281f", "#666d62", "#e2e0d6"
# After Okabe and Ito: people with any common colour blindness can tell them apart.
COLOURS = ("#00795c", "#e69f00", "#0072b2", "#d55e00", "#cc79a7", "#56b4e9", "#7a5c3e", "#b5b02e", "#5b3f94", "#222222")
STYLE = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "text.color": INK,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "legend.frameon": False,
    "legend.fontsize": 9,
    "text.parse_math": False,  # a dollar sign in a name stays one
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "pipeline",
}


def chart(draw: Callable[[Axes], object], description: str, width: float = 4.8, height: float = 3.4) -> Markup:
    """An <img> of what `draw` puts on the axes. Up to five inches of width can be read on a phone.

    Draw thousands of marks with `rasterized=True`. On a log axis, call `plain_log_scale`.
    """
    svg = io.BytesIO()
    with style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((width, height), layout="constrained")
        draw(figure.subplots())
        figure.savefig(svg, format="svg", dpi=200, transparent=True, metadata={"Date": None})
    return Markup('<img class="chart" src="{}" alt="{}">').format(
        data_uri(svg.getvalue(), "image/svg+xml"), description
    )


def plain_log_scale(axes: Axes, which: str) -> None:
    """Makes the "x" or "y" axis logarithmic, with labels such as 1, 10 and 1,000. Call it after drawing."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = sorted(axis.get_view_interval())
    axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_formatter(lambda x, _: f"{x:,.10g}" if high < 100 * low and f"{x:e}"[0] in "25" else "")
