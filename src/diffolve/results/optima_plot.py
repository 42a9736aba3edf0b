"""The figure of several optima. Import this only to draw, since it loads matplotlib."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from diffolve.authoring import Floats
from diffolve.results.front_plot import draw_lines
from diffolve.results.plot import DRAWABLE, NotebookFigure
from diffolve.results.shortlist_display import MOST_ROWS

if TYPE_CHECKING:
    from diffolve.results.optima import Optima

_MOST_VARIABLES = 20


def figure_of_optima(found: "Optima", name: str | None = None) -> Figure:
    """The optima's values beside their places. A point has the same colour in both."""
    outline = found.outline
    free = np.flatnonzero(outline.least < outline.greatest).tolist()
    shown = free[:_MOST_VARIABLES]
    width = max(6, 0.7 * len(shown))
    figure = NotebookFigure(figsize=(4 + width, 5), layout="constrained")
    title = f"{found._verdict()} after {found.nfev:,} evaluations"
    title += f", in the first {len(shown)} of {len(free):,} variables" * (shown != free)
    figure.suptitle(f"{name}: {title}" if name else title, parse_math=False, wrap=True)
    if not (len(found) and shown):
        return figure
    values, places = figure.subplots(1, 2, width_ratios=[4, width])
    _scatter(values, found, np.arange(len(found), dtype=float), found.fun.clip(-DRAWABLE, DRAWABLE))
    values.set(xlabel="row of the table", ylabel="value")
    values.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if any(found._notes()):
        values.legend()
    (_draw_map if len(shown) <= 2 else _draw_parallel)(places, found, shown)
    return figure


def _colours(count: int) -> Floats:
    return colormaps["viridis"](np.linspace(0, 0.9, count))


def _scatter(axes: Axes, found: "Optima", x: Floats, y: Floats) -> None:
    axes.scatter(x, y, c=_colours(len(x)), zorder=2, clip_on=False)
    for label, marker, rows in ("valley", "D", found.valley), ("unpolished", "s", ~found.polished):
        if rows.any():
            axes.plot(
                x[rows], y[rows], marker, c="gray", ms=11, mfc="none", clip_on=False, label=label
            )
    axes.grid(alpha=0.3)


def _draw_map(axes: Axes, found: "Optima", columns: list[int]) -> None:
    """Draw the points within the bounds of two variables, or their values along one."""
    outline = found.outline
    x, y, *_ = *found.x[:, columns].T, found.fun.clip(-DRAWABLE, DRAWABLE)
    _scatter(axes, found, x, y)
    for row in range(min(len(found), MOST_ROWS)):
        axes.annotate(str(row), (x[row], y[row]), (7, 7), textcoords="offset points")
    axes.set_ylabel("value")
    for side, column in zip("xy", columns, strict=False):
        scale = "log" if outline.detail(column) == "log" else "linear"
        ends = outline.least[column], outline.greatest[column]
        axes.set(**{f"{side}scale": scale, f"{side}lim": ends})
        axis = axes.xaxis if side == "x" else axes.yaxis
        axis.set_label_text(outline.label(column), parse_math=False)
        if outline.whole[column] and scale == "linear":
            axis.set_major_locator(MaxNLocator(integer=True))


def _draw_parallel(axes: Axes, found: "Optima", columns: list[int]) -> None:
    """Draw a line for each point, over an axis for each variable from bound to bound."""
    outline = found.outline
    table = np.vstack([outline.least, outline.greatest, found.x])[:, columns]
    ends = [(f"{low:z.4g}", f"{high:z.4g}") for low, high in table[:2].T]
    logs = [outline.detail(column) == "log" for column in columns]
    names = [outline.label(each) + " (log)" * log for each, log in zip(columns, logs, strict=True)]
    table[:, logs] = np.log(table[:, logs])
    shares = (table[2:] - table[0]) / (table[1] - table[0])
    draw_lines(axes, shares[::-1], _colours(len(found))[::-1], names, ends)  # the best on top
