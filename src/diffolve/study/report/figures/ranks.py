"""The critical-difference diagram (Demšar 2006)."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from diffolve.authoring.arrays import Floats
from diffolve.study.report.figures import canvas
from diffolve.study.report.figures.canvas import Page, left_out, new_figure, wrapped
from diffolve.study.report.words import p_clause
from diffolve.study.statistics.analysis import Analysis

_MOST_VARIANTS = 48
_MOST_ON_ONE_AXIS = 14
_BAR_GAP = 0.075
"""Inches, like all heights here."""


def critical_difference(analysis: Analysis) -> Iterator[Page]:
    ranking, variants, friedman = analysis.ranking, analysis.layout.variants, analysis.friedman
    if ranking is None:
        return
    order = ranking.mean_ranks.argsort(kind="stable")[:_MOST_VARIANTS]
    ranks, difference = ranking.mean_ranks[order], ranking.critical_difference
    names = [variants[v].name for v in order]
    title = f"Mean rank (1 is best); critical difference {difference:.2f}"
    if len(names) <= _MOST_ON_ONE_AXIS:
        figure, alike = _on_one_axis(names, ranks, difference, title), "joined by a bar"
    else:
        figure, alike = _in_rows(names, ranks, difference, title), "whose bars overlap"
    caption = (
        f"Mean ranks over {ranking.blocks:,} blocks, one for each problem and replicate. Variants "
        f"{alike} do not differ by Nemenyi's test at {analysis.layout.alpha:g}, which has a "
        "correction of its own."
        + (f" Friedman's test: {p_clause(friedman['p_adjusted'])}." if friedman else "")
        + left_out(len(order), len(variants), "variants")
    )
    yield Page(figure, "Critical difference", caption)


def cliques(ranks: Floats, difference: float) -> list[tuple[int, int]]:
    """The first and last of each longest stretch of sorted ranks that lie within `difference`."""
    ends = (ranks.searchsorted(ranks + difference) - 1).tolist()
    return [(i, end) for i, end in enumerate(ends) if end > max(i, ends[i - 1] if i else 0)]


def _on_one_axis(names: list[str], ranks: Floats, difference: float, title: str) -> Figure:
    labels, count = [wrapped(name, 34, 3) for name in names], len(names)
    bars = cliques(ranks, difference)
    step, half = canvas.row_height(labels), (count + 1) // 2
    first_row = 0.25 + _BAR_GAP * len(bars)
    head, depth = 0.85, first_row + step * (half - 0.3)
    figure = Figure(figsize=(canvas.WIDTH, head + depth))
    longest = max(len(line) for text in labels for line in text.splitlines())
    margin = (0.25 + 0.08 * longest) / canvas.WIDTH
    axes = figure.add_axes((margin, 0, 1 - 2 * margin, depth / (head + depth)))
    for i, (rank, text) in enumerate(zip(ranks, labels, strict=True)):
        row, edge, shift, side = (
            (i, 1, -5, "right") if i < half else (count - 1 - i, count, 5, "left")
        )
        y = first_row + step * row
        axes.plot([rank, rank, edge], [0, y, y], color="#555555", linewidth=0.7, clip_on=False)
        axes.annotate(text, (edge, y), (shift, 0), textcoords="offset points", ha=side, va="center")
    for i, ends in enumerate(bars):
        y = 0.12 + _BAR_GAP * i
        style = {"color": canvas.BLUE, "solid_capstyle": "round"}
        axes.plot(ranks[list(ends)], [y, y], linewidth=3, clip_on=False)[0].set(**style)
    if difference < count - 1:
        axes.plot([1, 1 + difference], [-0.4, -0.4], "k|-", linewidth=1.2, clip_on=False)
    figure.text(0.5, 1 - 0.22 / (head + depth), title, ha="center")
    axes.set(xlim=(1, count), ylim=(depth, 0), xticks=np.arange(count) + 1, yticks=[])
    axes.xaxis.tick_top()
    axes.spines[:].set_visible(False)
    axes.spines["top"].set_visible(True)
    return figure


def _in_rows(names: list[str], ranks: Floats, difference: float, title: str) -> Figure:
    """For so many variants that their lines to one axis would merge."""
    labels = [wrapped(name, 64) for name in names]
    figure = new_figure(0.7 + (canvas.row_height(labels) - 0.03) * len(names))
    axes = figure.subplots()
    rows = range(len(names))
    axes.axvspan(
        ranks[0] - difference / 2, ranks[0] + difference / 2, color=canvas.BLUE, alpha=0.08
    )
    axes.errorbar(ranks, rows, xerr=difference / 2, fmt="o", markersize=4, color=canvas.BLUE)
    axes.set_yticks(rows, labels)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=title)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(axis="y")
    return figure
