"""A line for each variant, as all figures along the budget draw them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from diffolve.authoring.arrays import Floats
from diffolve.study.report.figures import canvas
from diffolve.study.report.figures.canvas import wrapped
from diffolve.study.statistics.analysis import Analysis

_MOST_FAINT_LINES = 100
_FAINT = "#cfcfcf"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Lines:
    """Gives up to eight variants a colour and a marker, the same in every figure."""

    def __init__(self, analysis: Analysis) -> None:
        variants = analysis.layout.variants
        by_merit = np.argsort([-row["standing"] for row in analysis.variants], kind="stable")
        baselines = [v for v, variant in enumerate(variants) if "baseline" in variant.algorithm]
        every = dict.fromkeys([0, *baselines, *by_merit.tolist()])
        wanted = [v for v in every if not variants[v].published]
        named, self._faint = sorted(wanted[: len(canvas.COLOURS)]), wanted[len(canvas.COLOURS) :]
        self._styles: dict[int, dict[str, Any]] = {
            v: {"color": colour, "marker": marker, "markersize": 4.5, "markevery": (i + 1, 10)}
            for i, (v, colour, marker) in enumerate(
                zip(named, canvas.COLOURS, canvas.MARKERS, strict=False)
            )
        }
        self._keys = [
            Line2D([], [], color=style["color"], marker=style["marker"], markersize=4.5)
            for style in self._styles.values()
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

    def draw(self, axes: Axes, x: Floats, lines: Floats, band: Sequence[Floats] = ()) -> None:
        """Draw each variant's line and band. `lines` and both edges have a row for each variant."""
        faint = self._faint[:: len(self._faint) // _MOST_FAINT_LINES + 1]
        segments = [np.column_stack([x, lines[v]]) for v in faint]
        axes.add_collection(LineCollection(segments, colors=_FAINT, linewidths=0.6), autolim=False)
        for v, style in self._styles.items():
            axes.plot(x, lines[v], linewidth=1.3, **style)
            if band:
                edges = band[0][v], band[1][v]
                axes.fill_between(x, *edges, color=style["color"], alpha=0.13, linewidth=0)
        axes.grid()

    def add_legend(self, figure: Figure) -> None:
        figure.legend(self._keys, self._names, loc="outside upper center", ncols=self._columns)


def label_log_axis(axis: Axis, span: float) -> None:
    """Label a log axis without mathtext, which is switched off for the sake of the user's names."""
    narrow = span < 100
    axis.set_major_locator(LogLocator(subs=(1, 3) if narrow else (1,), numticks=7))
    axis.set_major_formatter("{x:,g}" if narrow else FuncFormatter(_power))
    axis.set_minor_locator(NullLocator())


def _power(value: float, _: object) -> str:
    return "10" + str(round(math.log10(value))).translate(_SUPERSCRIPTS)


def quartiles(curves: Floats) -> Floats:
    """The quartiles over runs, as (3, variants, steps), of (variants, runs, steps) without NaN.

    One that falls between two runs is their mean, as the tables' median is. NumPy's quantiles
    would turn an infinite error into NaN.
    """
    ranked, counts = np.sort(curves, axis=1), (~np.isnan(curves)).sum(axis=1, keepdims=True)
    places = counts * np.array([[0.25], [0.5], [0.75]])
    below, above = (
        np.take_along_axis(ranked, each.astype(int), axis=1).swapaxes(0, 1)
        for each in (np.ceil(places) - 1, places)
    )
    middle: Floats = below / 2 + above / 2
    return middle
