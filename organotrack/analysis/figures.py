"""Charts as figures for print: a column wide, with text that stays text."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from organotrack.analysis.chart import Chart, Series
from organotrack.analysis.palette import INK
from organotrack.errors import UserError

FORMATS = ("svg", "pdf", "png")
COLUMN_IN, PAGE_IN = 3.5, 7.2
MOST_VECTORS = 20_000
"""More marks than this become an image inside the figure, which any editor can then still open."""
_STYLE: Any = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.handlelength": 1.2,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "organotrack",
    "pdf.fonttype": 42,
    "savefig.dpi": 300,
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}

Drawing = Callable[[Figure], None]


def format_of(path: Path) -> str:
    if (kind := path.suffix[1:].lower()) not in FORMATS:
        raise UserError(f"A figure's name must end in .svg, .pdf or .png, unlike {path.name}.")
    return kind


def render(drawing: Drawing, kind: str) -> bytes:
    with matplotlib.rc_context(_STYLE):
        figure, file = Figure(layout="constrained"), io.BytesIO()
        drawing(figure)
        figure.savefig(file, format=kind, metadata=_UNDATED[kind])
    return file.getvalue()


def draw_chart(chart: Chart, figure: Figure) -> None:
    if not chart.series:
        raise UserError(f"There is nothing to plot. {chart.caption}")
    figure.set_size_inches(COLUMN_IN, 3.1 if chart.is_map else 2.5)
    axes = figure.add_subplot(xlabel=chart.x, ylabel=chart.y)
    for series in chart.series:
        _draw_series(axes, series, sum(len(each.x) for each in chart.series) > 400)
    if chart.rule is not None:
        axes.axvline(chart.rule, color=INK, linewidth=0.6, linestyle=(0, (4, 3)))
    for name in chart.counts:
        getattr(axes, f"{name}axis").set_major_locator(
            MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        )
    if chart.groups:
        crowded = sum(map(len, chart.groups)) > 40
        axes.set_xticks(
            range(len(chart.groups)), chart.groups, rotation=30 * crowded, ha="right" if crowded else "center"
        )
    if chart.is_map:
        axes.set_aspect("equal", "datalim")
        axes.invert_yaxis()
    else:
        low, high = chart.y_range
        high = 1.05 * axes.dataLim.y1 or 1 if (low, high) == (0, None) else high
        axes.set(xlim=chart.x_range, ylim=(low, high))
    handles, labels = axes.get_legend_handles_labels()
    if names := [label[1:] for label in labels]:
        columns = max(1, min(len(names), 58 // (max(map(len, names)) + 4)))
        figure.legend(handles, labels, loc="outside upper center", ncols=columns, columnspacing=1.2)


def _draw_series(axes: Axes, series: Series, dense: bool) -> None:
    x, y = series.x, series.y
    # Matplotlib hides names that begin with "_", which a user's may.
    common: Any = {"color": series.colour, "label": f" {series.name}" if series.name else "_"}
    if series.kind == "bars":
        axes.bar(x[y > 0] if y.any() else x, y[y > 0] if y.any() else y, series.width, linewidth=0, **common)
    elif series.kind == "band":
        axes.fill_between(x, np.asarray(series.low), y, alpha=0.2, linewidth=0, **common)
    else:
        many_lines = np.count_nonzero(np.isnan(x)) > 2
        look: Any = {
            "line": {"linewidth": 0.7 if many_lines else 1.3},
            "faint": {"linewidth": 0.4, "alpha": 0.5},
            "points": {"linestyle": "", "marker": "o", "markersize": 2 if dense else 4, "markeredgewidth": 0},
            "crosses": {"linestyle": "", "marker": "x", "markersize": 3, "markeredgewidth": 0.7},
            "ticks": {"linestyle": "", "marker": "|", "markersize": 5, "markeredgewidth": 0.6},
        }[series.kind]
        if series.kind in ("points", "crosses", "ticks"):
            x, y = np.unique(np.column_stack([x, y]), axis=0).T
            look |= {"clip_on": False, "zorder": 3, "in_layout": False}
        axes.plot(x, y, rasterized=len(x) > MOST_VECTORS, **look, **common)
