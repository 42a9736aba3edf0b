"""The figure of one run. Import this only to draw, since it loads matplotlib."""

import io
import math
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from diffolve.authoring import Floats

if TYPE_CHECKING:
    from diffolve.results.result import Result

DRAWABLE = 1e300
"""The largest magnitude that is drawn. Greater numbers would overflow an axis."""
_COLUMNS = 3
_MOST_TRACES = 24
_TOP, _ROW = 4.6, 1.9
"""The heights in inches of the top panel and of each row of traces."""


class NotebookFigure(Figure):
    """A figure that shows in a notebook even if pyplot has not been used there."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def figure_of(
    result: "Result",
    name: str | None = None,
    optimum: float | None = None,
    beside: Callable[[Axes, "Result"], None] | None = None,
) -> Figure:
    """A run's figure: its convergence and whatever `beside` draws, above a panel for each trace."""
    traces = [*result.traces.items()][:_MOST_TRACES]
    rows = math.ceil(len(traces) / _COLUMNS)
    figure = NotebookFigure(figsize=(12 if beside else 9, _TOP + _ROW * rows), layout="constrained")
    remark = "" if result.feasible else " (not feasible)"
    title = f"{result.fun:z.8g}{remark} after {result.nfev:,} evaluations"
    figure.suptitle(f"{name}: {title}" if name else title, parse_math=False)
    grid = figure.add_gridspec(2, height_ratios=[_TOP, _ROW * rows or 0.01])
    top, under = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    _draw_convergence(top.add_subplot(1, 2 if beside else 1, 1), result, optimum)
    if beside:
        beside(top.add_subplot(1, 2, 2), result)
    for place, (label, table) in enumerate(traces):
        axes = under.add_subplot(rows, _COLUMNS, place + 1)
        axes.set_title(textwrap.shorten(label, 44), fontsize="medium", parse_math=False)
        evaluations, numbers = _drawable(table)
        axes.plot(evaluations, numbers, marker="." if len(numbers) == 1 else "")
        axes.set_yscale("log" if spans_decades(numbers, 4) else "linear")
        axes.set_xlabel("evaluations" if place + _COLUMNS >= len(traces) else "")
        axes.set_xlim(0, max(result.nfev, 1) * 1.02)
        axes.locator_params("x", nbins=4)
        axes.grid(alpha=0.3)
    if len(result.traces) > len(traces):
        under.supxlabel(f"{len(traces)} of {len(result.traces)} traces", fontsize="small")
    return figure


def spans_decades(values: Floats, decades: int) -> bool:
    """Whether a log scale suits values: none is negative, and they span so many decades."""
    positive = values[values > 0]
    wide = len(positive) and positive.max() / 10**decades > positive.min()
    return bool(wide and not (values < 0).any())


def _drawable(rows: Floats) -> Floats:
    """Rows of (evaluations, number) as two columns, without the numbers too great to draw."""
    return rows[abs(rows[:, 1]) < DRAWABLE].T


def _draw_convergence(axes: Axes, result: "Result", optimum: float | None) -> None:
    evaluations, values = _drawable(result.history)
    label = "value of the best point"
    if optimum is not None and np.isfinite(optimum):
        values, label = abs(values - optimum), f"distance of the best value from {optimum:z.8g}"
    axes.set(xlabel="evaluations", ylabel=label, xlim=(0, max(result.nfev, 1) * 1.02))
    axes.grid(alpha=0.3)
    if not len(values):
        axes.text(0.5, 0.5, "no finite value was seen", ha="center", transform=axes.transAxes)
        return
    if spans_decades(values, 2):
        axes.set_yscale("log")
        if not values.all():  # which a log scale cannot show
            reached = evaluations[values.argmin()]
            axes.axvline(reached, color="gray", linestyle=":", label=f"0 after {reached:,.0f}")
            axes.legend()
    axes.step(evaluations, values, where="post", marker="o", markevery=[-1])
