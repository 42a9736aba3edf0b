"""Progress along the budget: convergence bands and ECDFs."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from diffolve.authoring.arrays import Floats
from diffolve.study.layout import ProblemInfo
from diffolve.study.report.figures.canvas import Page, left_out, new_figure, wrapped
from diffolve.study.report.figures.lines import Lines, label_log_axis, quartiles
from diffolve.study.report.tables import pages
from diffolve.study.statistics import anytime
from diffolve.study.statistics.analysis import Analysis

_PANELS_ON_A_PAGE = 12
_MOST_PANELS = 24


def _use_log_x(axes: Axes, x: Floats) -> None:
    axes.set(xscale="log", xlim=(x[0], x[-1]))
    label_log_axis(axes.xaxis, x[-1] / x[0])


def _panels(
    analysis: Analysis, lines: Lines, y_label: str, paint: Callable[[Axes, int, Floats], None]
) -> Iterator[tuple[Figure, str]]:
    """Figures with a panel for each problem, or for an even choice of them, and a note on that."""
    problems = analysis.layout.problems
    curved = [p for p, problem in enumerate(problems) if not problem.measure]
    shown = curved[:: max(-(-len(curved) // _MOST_PANELS), 1)]
    for page in pages(shown, _PANELS_ON_A_PAGE):
        columns = 2 if len(page) == 4 else min(len(page), 3)
        rows = math.ceil(len(page) / columns)
        figure = new_figure(lines.height + 0.3 + rows * (3.4, 2.6, 2.1)[columns - 1])
        for place, p in enumerate(page):
            axes = figure.add_subplot(rows, columns, place + 1)
            axes.set_title(wrapped(problems[p].name, 100 // columns))
            paint(axes, p, analysis.sample.shares * problems[p].budget)
            axes.set_ylabel("" if place % columns else y_label)
            axes.set_xlabel("Evaluations" if place + columns >= len(page) else "")
        lines.add_legend(figure)
        yield figure, lines.note + left_out(len(shown), len(curved), "problems")


def convergence(analysis: Analysis) -> Iterator[Page]:
    lines, sample = Lines(analysis), analysis.sample

    def paint(axes: Axes, p: int, x: Floats) -> None:
        floor, _ = anytime.error_range(sample, p)
        low, median, high = quartiles(sample.curves[p]).clip(floor)
        seen = median[np.isfinite(median)]
        if not len(seen):
            axes.text(
                0.5, 0.5, "mostly infeasible or failed", ha="center", transform=axes.transAxes
            )
            axes.set(xticks=[], yticks=[])
            return
        top = min(seen.max(), 1e200) * 2
        bottom = min(max(low[np.isfinite(low)].min() / 2, 1e-100), top / 11)
        axes.set(yscale="log", ylim=(bottom, top))
        lines.draw(axes, x, median, (low, high.clip(max=top)))
        _use_log_x(axes, x)
        label_log_axis(axes.yaxis, top / bottom)

    caption = (
        "The median error of the best feasible point, in a band from the first to the third "
        "quartile. The error is the distance from the optimum or, where that is unknown, from the "
        "best value of the study. Curves end at the problem's precision."
    )
    for figure, note in _panels(analysis, lines, "Error", paint):
        yield Page(figure, "Convergence", caption + note)


def _common_budget(problems: list[ProblemInfo]) -> tuple[str, float]:
    """A unit in which all problems have the same budget, and that budget."""
    if len(budgets := {problem.budget for problem in problems}) == 1:
        return "Evaluations", budgets.pop()
    if len(per_variable := {problem.budget / problem.dim for problem in problems}) == 1:
        return "Evaluations per variable", per_variable.pop()
    return "Percent of each problem's budget", 100


def ecdf(analysis: Analysis) -> Iterator[Page]:
    lines, problems = Lines(analysis), [p for p in analysis.layout.problems if not p.measure]
    if not problems:
        return
    y_label = "Share of targets reached"
    title = "Anytime performance"

    def paint(axes: Axes, p: int | None, x: Floats) -> None:
        lines.draw(
            axes, x, anytime.mean_present(analysis.ecdfs, 0) if p is None else analysis.ecdfs[p]
        )
        _use_log_x(axes, x)
        axes.set_ylim(-0.02, 1.02)

    figure = new_figure(lines.height + 3.6)
    axes = figure.subplots()
    x_label, budget = _common_budget(problems)
    paint(axes, None, analysis.sample.shares * budget)
    axes.set(xlabel=x_label, ylabel=y_label)
    lines.add_legend(figure)
    caption = (
        f"Empirical distribution (ECDF) of the evaluations needed to reach {anytime.TARGETS} "
        "targets on each problem, spaced on a log scale from the typical starting error down to "
        "the problem's precision. A curve's mean height is the variant's anytime score."
    )
    yield Page(figure, title, caption + lines.note)
    if len(problems) > 1:
        for figure, note in _panels(analysis, lines, y_label, paint):
            yield Page(figure, title, "The same ECDFs, for each problem." + note)
