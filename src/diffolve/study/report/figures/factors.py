"""Where the differences come from: shares of the variation, interactions, and steps of a path."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import PercentFormatter

from diffolve.study.labels import label
from diffolve.study.report.figures import canvas
from diffolve.study.report.figures.canvas import Page, left_out, new_figure, wrapped
from diffolve.study.report.words import footnote, mark, p_clause
from diffolve.study.statistics.analysis import Analysis
from diffolve.study.statistics.anytime import mean_present
from diffolve.study.statistics.variation import NOISE, grid_shape

_MOST_TERMS = 16
_MOST_PAIRS = 3
_MOST_TICKS = 16
_STANDING = "Standing is the share of all other runs on the same problem that a run beats."


def variation(analysis: Analysis) -> Iterator[Page]:
    shares = {row["term"]: row["share"] for row in analysis.variation if row["problem"] is None}
    if not shares:
        return
    terms = sorted(shares, key=lambda term: (term == NOISE, -shares[term]))
    terms = [*terms[:-1][: _MOST_TERMS - 1], NOISE]
    labels = [wrapped(term, 44) for term in terms]
    figure = new_figure(0.6 + (canvas.row_height(labels) + 0.04) * len(terms))
    axes = figure.subplots()
    colours = [canvas.GREY if term == NOISE else canvas.BLUE for term in terms]
    bars = axes.barh(range(len(terms)), [shares[term] for term in terms], 0.65, color=colours)
    axes.bar_label(bars, fmt="{:.0%}", padding=3)
    axes.set_yticks(range(len(terms)), labels)
    axes.set(xlim=(0, 1.06), ylim=(len(terms) - 0.5, -0.5), xlabel="Share of the variation")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    caption = (
        "The estimated share of the variance of ranks that each term explains, averaged over the "
        "problems on which runs differ. Baselines are left out. A share is not a test."
    )
    yield Page(figure, "Factor effects", caption + left_out(len(terms), len(shares), "terms"))


def interactions(analysis: Analysis) -> Iterator[Page]:
    shape, levels = grid_shape(analysis.layout), analysis.layout.factors
    drawable = [
        row
        for row in analysis.interactions
        if min(shape[row["factor"]], shape[row["other"]]) <= len(canvas.COLOURS)
    ]
    found = sum(row["significant"] for row in drawable)
    for row in sorted(drawable, key=lambda row: row["p"])[: min(max(found, 1), _MOST_PAIRS)]:
        across, lines = sorted((row["factor"], row["other"]), key=lambda name: -shape[name])
        standing = mean_present(analysis.sample.standing, (0, 2))
        grid = standing[: np.prod(list(shape.values()))].reshape(list(shape.values()))
        grid = np.moveaxis(grid, [list(shape).index(name) for name in (lines, across)], (0, 1))
        means = mean_present(grid.reshape(*grid.shape[:2], -1), 2)
        names = [label(level) for level in levels[across]]
        if not any(isinstance(level, str) for level in levels[across]):
            rising = np.argsort(np.array(levels[across]))
            means, names = means[:, rising], [names[i] for i in rising]
        figure = new_figure(2.9)
        axes = figure.subplots()
        drawn = [
            axes.plot(line, color=colour, marker=marker)[0]
            for line, colour, marker in zip(means, canvas.COLOURS, canvas.MARKERS, strict=False)
        ]
        ticks = range(0, shape[across], -(-shape[across] // _MOST_TICKS))
        width = 70 // len(ticks)
        axes.set_xticks(ticks, [wrapped(names[i], width, 3) for i in ticks])
        axes.set(xlabel=across, ylabel="Mean standing", ylim=(0, 1), xmargin=0.5 / len(ticks))
        axes.grid(axis="y")
        names = [wrapped(label(level), 26) for level in levels[lines]]
        figure.legend(drawn, names, title=lines, loc="outside right upper")
        verdict = (
            "They interact" if row["significant"] else "The test of interaction is inconclusive"
        )
        caption = (
            f"{across} against {lines}. {verdict} ({p_clause(row['p_adjusted'])}). {_STANDING}"
        )
        yield Page(figure, "Interactions", caption)


def path(analysis: Analysis) -> Iterator[Page]:
    steps = analysis.path
    standing = [row["standing"] for row in analysis.variants[: len(steps) + 1]]
    if not steps or np.isnan(standing).any():
        return
    tested = {row["factor"]: row for row in analysis.overall}
    labels = ["base", *(wrapped(f"{s['step']}. {s['factor']} = {s['level']}", 48) for s in steps)]
    figure = new_figure(0.7 + (canvas.row_height(labels) + 0.12) * len(labels))
    axes = figure.subplots()
    axes.plot(standing[0], 0, "o", color="black")
    for y, step in enumerate(steps, 1):
        row = tested.get(step["factor"], {"verdict": "inconclusive", "rests_on_failures": False})
        verdict = row["verdict"]
        before, after = standing[y - 1 : y + 1]
        axes.barh(y, after - before, 0.55, before, color=canvas.VERDICTS[verdict]["color"])
        axes.plot([before, before], [y - 1, y], color="black", linewidth=0.6)
        share = "" if step["share"] is None else f"{step['share']:z.0%} of the gap, "
        at_right = max(before, after) < 0.65
        axes.annotate(
            share + verdict + mark(row),
            (max(before, after) if at_right else min(before, after), y),
            (5 if at_right else -5, 0),
            textcoords="offset points",
            ha="left" if at_right else "right",
            va="center",
        )
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlim=(0, 1), ylim=(len(labels) - 0.5, -0.5), xlabel="Mean standing")
    caption = (
        "From the base to the target, changing at each step the part that did best in separate "
        "runs. A part's share holds for this order, given the parts before it. "
        f"{_STANDING} {footnote(analysis.overall)}"
    ).rstrip()
    yield Page(figure, "The path", caption)
