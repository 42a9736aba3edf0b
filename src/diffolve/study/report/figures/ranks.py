"""The critical-difference diagram (Demšar 2006). It is left out if it contradicts a verdict."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from diffolve.authoring.arrays import Floats, Mask
from diffolve.study.report.figures import canvas
from diffolve.study.report.figures.canvas import Page, left_out, wrapped
from diffolve.study.statistics.analysis import Analysis

_MOST_VARIANTS = 14
"""With more, the lines to the axis would merge. The table of ranks has them all."""
_BAR_GAP = 0.075
"""The gap between two bars, in inches like all heights here."""


def critical_difference(analysis: Analysis) -> Iterator[Page]:
    ranking, variants = analysis.ranking, analysis.layout.variants
    if ranking is None or (difference := ranking.critical_difference) is None:
        return
    apart = _told_apart(analysis, ranking.mean_ranks, difference)
    if apart is None:
        return
    order = ranking.mean_ranks.argsort(kind="stable")[:_MOST_VARIANTS]
    ranks, names = ranking.mean_ranks[order], [variants[v].name for v in order]
    title = f"Mean rank (1 is best); critical difference {difference:.2f}"
    caption = (
        f"Mean ranks over {ranking.blocks:,} problems. The ruler is the gap that Nemenyi's test "
        f"needs at {analysis.layout.alpha:g}, with a correction of its own. That test counts "
        "problems, not runs, so a verdict may tell closer variants apart. A bar joins variants "
        "that neither tells apart; they need not be equal."
    )
    figure = _diagram(names, ranks, _cliques(apart[np.ix_(order, order)]), difference, title)
    yield Page(
        figure, "Critical difference", caption + left_out(len(order), len(variants), "variants")
    )


def _told_apart(analysis: Analysis, ranks: Floats, difference: float) -> Mask | None:
    """Which variants differ by rank or by any verdict. None if ranks contradict a verdict."""
    apart: Mask = abs(ranks[:, None] - ranks) >= difference
    pairs = {(each.factor, each.level): each.pairs for each in analysis.layout.contrasts}
    for row in analysis.overall:
        level, reference = np.transpose(pairs[row["factor"], row["level"]])
        lead = (ranks[reference] - ranks[level]).mean()
        agrees = {"better": lead > 0, "worse": lead < 0, "inconclusive": abs(lead) < difference}
        if not agrees[row["verdict"]]:
            return None
        if analysis.differs(row):
            apart[level, reference] = apart[reference, level] = True
    return apart


def _cliques(apart: Mask) -> list[tuple[int, int]]:
    """The first and last of each longest stretch of variants of which no two are apart."""
    stretches = [
        (i, j)
        for i, j in itertools.combinations(range(len(apart)), 2)
        if not apart[i : j + 1, i : j + 1].any()
    ]
    return [(i, j) for i, j in stretches if {(i - 1, j), (i, j + 1)}.isdisjoint(stretches)]


def _diagram(
    names: list[str], ranks: Floats, bars: list[tuple[int, int]], difference: float, title: str
) -> Figure:
    labels, count = [wrapped(name, 34, 3) for name in names], len(names)
    step, half = canvas.row_height(labels), (count + 1) // 2
    end = max(count, math.ceil(ranks[-1]), math.ceil(1 + difference))
    first_row = 0.25 + _BAR_GAP * len(bars)
    head, depth = 0.85, first_row + step * (half - 0.3)
    figure = Figure(figsize=(canvas.WIDTH, head + depth))
    longest = max(len(line) for text in labels for line in text.splitlines())
    margin = (0.25 + 0.08 * longest) / canvas.WIDTH
    axes = figure.add_axes((margin, 0, 1 - 2 * margin, depth / (head + depth)))
    for i, (rank, text) in enumerate(zip(ranks, labels, strict=True)):
        row, edge, shift, side = (
            (i, 1, -5, "right") if i < half else (count - 1 - i, end, 5, "left")
        )
        y = first_row + step * row
        axes.plot([rank, rank, edge], [0, y, y], color="#555555", linewidth=0.7, clip_on=False)
        axes.annotate(text, (edge, y), (shift, 0), textcoords="offset points", ha=side, va="center")
    for i, ends in enumerate(bars):
        y = 0.12 + _BAR_GAP * i
        style = {"color": canvas.BLUE, "solid_capstyle": "round"}
        axes.plot(ranks[list(ends)], [y, y], linewidth=3, clip_on=False)[0].set(**style)
    axes.plot([1, 1 + difference], [-0.4, -0.4], "k|-", linewidth=1.2, clip_on=False)
    figure.text(0.5, 1 - 0.22 / (head + depth), title, ha="center")
    axes.set(xlim=(1, end), ylim=(depth, 0), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(_MOST_VARIANTS, integer=True))
    axes.xaxis.tick_top()
    axes.spines[:].set_visible(False)
    axes.spines["top"].set_visible(True)
    return figure
