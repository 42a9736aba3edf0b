"""Progress along the budget: convergence bands and ECDFs."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from diffolve.authoring.arrays import Floats, Mask
from diffolve.study.report.figures import canvas
from diffolve.study.report.figures.canvas import Page, left_out, new_figure, wrapped
from diffolve.study.statistics import anytime
from diffolve.study.statistics.analysis import Analysis

_PANELS_ON_A_PAGE = 12
_MOST_PANELS = 24
_MOST_FAINT_LINES = 100
_FAINT = "#cfcfcf"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class _Lines:
    """Gives up to eight variants a colour and a marker, the same in every figure."""

    def __init__(self, analysis: Analysis) -> None:
        variants = analysis.layout.variants
        by_merit = np.argsort([-row["standing"] for row in analysis.variants], kind="stable")
        baselines = [v for v, variant in enumerate(variants) if "baseline" in variant.algorithm]
        wanted = list(dict.fromkeys([0, *baselines, *by_merit.tolist()]))
        named, self._faint = sorted(wanted[: len(canvas.COLOURS)]), wanted[len(canvas.COLOURS) :]
        self.styles: dict[int, dict[str, Any]] = {
            v: {"color": colour, "marker": marker, "markersize": 4.5, "markevery": (i + 1, 10)}
            for i, (v, colour, marker) in enumerate(
                zip(named, canvas.COLOURS, canvas.MARKERS, strict=False)
            )
        }
        self._keys = [
            Line2D([], [], color=style["color"], marker=style["marker"], markersize=4.5)
            for style in self.styles.values()
        ]
        self._names = [wrapped(variants[v].name, 54) for v in named]
        self.note = ""
        if self._faint:
            self._keys.append(Line2D([], [], color=_FAINT))
            self._names.append(f"{len(self._faint)} others")
            self.note = (
                " The reference, any baselines and the highest-ranked variants are in colour."
            )
        fitting = max(125 // (max(map(len, self._names)) + 9), 2)
        rows = math.ceil(len(self._names) / fitting)
        self._columns = math.ceil(len(self._names) / rows)
        self.height = 0.1 + rows * (canvas.row_height(self._names) - 0.04)

    def draw(self, axes: Axes, x: Floats, lines: Floats) -> None:
        faint = self._faint[:: len(self._faint) // _MOST_FAINT_LINES + 1]
        segments = [np.column_stack([x, lines[v]]) for v in faint]
        axes.add_collection(LineCollection(segments, colors=_FAINT, linewidths=0.6), autolim=False)
        for v, style in self.styles.items():
            axes.plot(x, lines[v], linewidth=1.3, **style)
        axes.set(xscale="log", xlim=(x[0], x[-1]))
        _label_log_axis(axes.xaxis, x[-1] / x[0])
        axes.grid()

    def add_legend(self, figure: Figure) -> None:
        figure.legend(self._keys, self._names, loc="outside upper center", ncols=self._columns)


def _label_log_axis(axis: Axis, span: float) -> None:
    """Without mathtext, which is switched off for the sake of the user's names."""
    narrow = span < 100
    axis.set_major_locator(LogLocator(subs=(1, 3) if narrow else (1,), numticks=7))
    axis.set_major_formatter("{x:,g}" if narrow else FuncFormatter(_power))
    axis.set_minor_locator(NullLocator())


def _power(value: float, _: object) -> str:
    return "10" + str(round(math.log10(value))).translate(_SUPERSCRIPTS)


def _panels(
    analysis: Analysis, lines: _Lines, y_label: str, paint: Callable[[Axes, int, Floats], None]
) -> Iterator[tuple[Figure, str]]:
    """Figures with a panel for each problem, or for an even choice of them, and a note on that."""
    problems = analysis.layout.problems
    shown: Sequence[int] = range(0, len(problems), -(-len(problems) // _MOST_PANELS))
    for page in canvas.pages(shown, _PANELS_ON_A_PAGE):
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
        yield figure, lines.note + left_out(len(shown), len(problems), "problems")


def convergence(analysis: Analysis) -> Iterator[Page]:
    lines, sample = _Lines(analysis), analysis.sample

    def paint(axes: Axes, p: int, x: Floats) -> None:
        floor, _ = anytime.error_range(sample, p)
        low, median, high = _quartiles(sample.curves[p], sample.present[p]).clip(floor)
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
        for v, style in lines.styles.items():
            band = low[v], high[v].clip(max=top)
            axes.fill_between(x, *band, color=style["color"], alpha=0.13, linewidth=0)
        lines.draw(axes, x, median)
        _label_log_axis(axes.yaxis, top / bottom)

    caption = (
        "The median error of the best feasible point, in a band from the first to the third "
        "quartile. The error is the distance from the optimum or, where that is unknown, from the "
        "best value of the study. Curves end at the problem's precision."
    )
    for figure, note in _panels(analysis, lines, "Error", paint):
        yield Page(figure, "Convergence", caption + note)


def _quartiles(curves: Floats, present: Mask) -> Floats:
    """(3, variants, checkpoints). Without interpolation, which an infinite error would spoil."""
    quartiles = np.full((3, len(curves), curves.shape[-1]), np.nan)
    for v in np.flatnonzero(present.any(axis=1)):
        runs = curves[v, present[v]]
        quartiles[:, v] = np.quantile(runs, [0.25, 0.5, 0.75], axis=0, method="inverted_cdf")
    return quartiles


def ecdf(analysis: Analysis) -> Iterator[Page]:
    lines, problems = _Lines(analysis), analysis.layout.problems
    y_label = "Share of targets reached"
    title = "Anytime performance"

    def paint(axes: Axes, p: int | None, x: Floats) -> None:
        lines.draw(
            axes, x, anytime.mean_present(analysis.ecdfs, 0) if p is None else analysis.ecdfs[p]
        )
        axes.set_ylim(-0.02, 1.02)

    figure = new_figure(lines.height + 3.6)
    axes = figure.subplots()
    per_variable = len({problem.budget for problem in problems}) > 1
    budget = problems[0].budget / (problems[0].dim if per_variable else 1)
    paint(axes, None, analysis.sample.shares * budget)
    axes.set(xlabel="Evaluations" + " per variable" * per_variable, ylabel=y_label)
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
