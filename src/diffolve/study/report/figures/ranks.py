"""The critical-difference diagram (Demšar 2006)."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator

from diffolve.arrays import Floats
from diffolve.study.report.figures import canvas
from diffolve.study.report.figures.canvas import Page, left_out, new_figure, wrapped
from diffolve.study.report.words import p_clause
from diffolve.study.statistics.analysis import Analysis

_MOST_VARIANTS = 48
_BAR_GAP = 0.075
"""Inches, like all heights here."""


def cliques(ranks: Floats, difference: float) -> list[tuple[int, int]]:
    """The first and last of each longest stretch of sorted ranks that lie within `difference`."""
    ends = (ranks.searchsorted(ranks + difference) - 1).tolist()
    return [(i, end) for i, end in enumerate(ends) if end > max(i, ends[i - 1] if i else 0)]


def critical_difference(analysis: Analysis) -> Iterator[Page]:
    ranking, variants = analysis.ranking, analysis.layout.variants
    if ranking is None:
        return
    order = ranking.mean_ranks.argsort(kind="stable")[:_MOST_VARIANTS]
    ranks, difference = ranking.mean_ranks[order], ranking.critical_difference
    labels = [wrapped(variants[v].name, 38, 3) for v in order]
    bars = cliques(ranks, difference)
    step, half = canvas.row_height(labels), (len(order) + 1) // 2
    first_row = 0.25 + _BAR_GAP * len(bars)
    depth = first_row + step * (half - 0.3)
    head = 0.85
    figure = new_figure(head + depth)
    figure.set_layout_engine("none")
    longest = max(len(line) for text in labels for line in text.splitlines())
    margin = (0.25 + 0.075 * longest) / canvas.WIDTH
    axes = figure.add_axes((margin, 0, 1 - 2 * margin, depth / (head + depth)))
    low, high = 1, len(variants) if len(order) == len(variants) else int(ranks[-1]) + 1
    for i, (rank, text) in enumerate(zip(ranks, labels, strict=True)):
        left = i < half
        y = first_row + step * (i if left else len(order) - 1 - i)
        edge = low if left else high
        axes.plot([rank, rank, edge], [0, y, y], color="#555555", linewidth=0.7, clip_on=False)
        axes.annotate(
            text,
            (edge, y),
            (-5 if left else 5, 0),
            textcoords="offset points",
            ha="right" if left else "left",
            va="center",
        )
    for i, (first, last) in enumerate(bars):
        y = 0.12 + _BAR_GAP * i
        ends = ranks[[first, last]]
        axes.plot(ends, [y, y], color=canvas.BLUE, lw=3, solid_capstyle="round", clip_on=False)
    if difference < high - low:
        axes.plot([low, low + difference], [-0.4, -0.4], "k|-", linewidth=1.2, clip_on=False)
    title = f"Mean rank (1 is best); critical difference {difference:.2f}"
    figure.text(0.5, 1 - 0.22 / (head + depth), title, ha="center")
    axes.set(xlim=(low, high), ylim=(depth, 0), yticks=[])
    ticks = np.array(MaxNLocator(8, integer=True).tick_values(low, high))
    axes.set_xticks([low, *ticks[(ticks > low + (high - low) / 12) & (ticks <= high)]])
    axes.xaxis.tick_top()
    axes.spines[:].set_visible(False)
    axes.spines["top"].set_visible(True)
    friedman = analysis.friedman
    caption = (
        f"Mean ranks over {ranking.blocks:,} blocks, one for each problem and replicate. A bar "
        f"joins variants that Nemenyi's test cannot tell apart at {analysis.layout.alpha:g}, a "
        "correction of its own."
        + (f" Friedman's test: {p_clause(friedman['p_adjusted'])}." if friedman else "")
        + left_out(len(order), len(variants), "variants")
    )
    yield Page(figure, "Critical difference", caption)
