"""Effect sizes: overall with their intervals, and on each problem."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from diffolve.study.report.figures import canvas
from diffolve.study.report.figures.canvas import VERDICTS, Page, left_out, new_figure, wrapped
from diffolve.study.report.tables import pages
from diffolve.study.report.words import footnote, mark, reference, subject
from diffolve.study.statistics.analysis import Analysis
from diffolve.study.statistics.comparisons import Row, strongest

_MOST_LEVELS = 48
_MOST_PROBLEMS = 120
_PROBLEMS_ON_A_PAGE = 24
_MOST_WITH_NUMBERS = 9
_SCALE = LinearSegmentedColormap.from_list("effect", [canvas.VERMILION, "#f7f7f7", canvas.BLUE])
_SIGNS = {"better": "▲", "worse": "▼", "inconclusive": ""}


def _shown(analysis: Analysis) -> tuple[list[Row], str]:
    rows = strongest(analysis.overall, _MOST_LEVELS)
    return rows, left_out(len(rows), len(analysis.overall), "levels")


def forest(analysis: Analysis) -> Iterator[Page]:
    rows, note = _shown(analysis)
    if not rows:
        return
    labels = [wrapped(f"{subject(row)}  vs  {reference(row)}", 52) + mark(row) for row in rows]
    figure = new_figure(0.95 + (canvas.row_height(labels) + 0.03) * len(rows))
    axes = figure.subplots()
    several = len(analysis.layout.problems) > 1
    for y, row in enumerate(rows):
        style = VERDICTS[row["verdict"]]
        if several:
            each = [found["effect"] for found in analysis.by_problem(row)]
            axes.plot(each, [y] * len(each), "|", color="#b0b0b0", markersize=10)
        axes.plot(row["effect_interval"], [y, y], color=style["color"], linewidth=2)
        axes.plot(row["effect"], y, markersize=7, **style)
        if y and row["factor"] != rows[y - 1]["factor"]:
            axes.axhline(y - 0.5, color="#e6e6e6", linewidth=0.8)
    axes.axvline(0.5, color="black", linewidth=0.8, zorder=1)
    axes.set(xlim=(-0.02, 1.02), ylim=(len(rows) - 0.5, -0.5), xticks=np.linspace(0, 1, 5))
    axes.set_xlabel("A: the share of pairs of runs that the level wins, ties as halves")
    axes.set_yticks(range(len(rows)), labels)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    keys = {name: Line2D([], [], **style) for name, style in reversed(VERDICTS.items())}
    if several:
        keys["one problem"] = Line2D([], [], marker="|", linestyle="", color="#b0b0b0", ms=10)
    figure.legend(list(keys.values()), list(keys), loc="outside upper right", ncols=len(keys))
    caption = (
        "The effect of each level over all problems, with its 95% interval. Verdicts are corrected "
        "for all of the study's tests, so an interval may miss 0.5 and still be inconclusive."
    )
    yield Page(figure, "Factor effects", f"{caption}{note} {footnote(rows)}".rstrip())


def heat_map(analysis: Analysis) -> Iterator[Page]:
    rows, note = _shown(analysis)
    names = [problem.name for problem in analysis.layout.problems]
    note += left_out(min(len(names), _MOST_PROBLEMS), len(names), "problems")
    caption = (
        "The effect A on each problem. ▲ marks better and ▼ worse, after correction; = means that "
        "all runs tied, as when all solved the problem or all failed. Colour alone is no verdict."
    )
    caption = f"{caption}{note} {footnote(analysis.comparisons)}".rstrip()
    for problems in pages(names[:_MOST_PROBLEMS], _PROBLEMS_ON_A_PAGE) if rows else ():
        yield Page(_heat_page(analysis, rows, problems), "Effects on each problem", caption)


def _heat_page(analysis: Analysis, rows: list[Row], problems: Sequence[str]) -> Figure:
    roomy = len(problems) <= _MOST_WITH_NUMBERS
    upright = len(problems) <= 4
    labels = [wrapped(subject(row), 36) for row in rows]
    titles = [wrapped(name, 17, 3) if upright else wrapped(name, 30, 1) for name in problems]
    head = 0.5 if upright else 0.3 + 0.052 * max(map(len, titles))
    figure = new_figure(head + 0.6 + (canvas.row_height(labels) + 0.04) * len(rows))
    figure.set_figwidth(min(canvas.WIDTH, 3.8 + 1.3 * len(problems)))
    axes = figure.subplots()
    effects = np.full((len(rows), len(problems)), np.nan)
    for y, overall in enumerate(rows):
        found = {row["problem"]: row for row in analysis.by_problem(overall)}
        for x, row in ((x, found[name]) for x, name in enumerate(problems) if name in found):
            effects[y, x] = row["effect"]
            number = f"{row['effect']:.2f} " if roomy else ""
            text = "=" if row["all_tied"] else (number + _SIGNS[row["verdict"]] + mark(row)).strip()
            colour = "white" if not 0.08 < row["effect"] < 0.85 else "black"
            if text:
                at = (x + 0.5, y + 0.5)
                axes.text(*at, text, ha="center", va="center", color=colour, in_layout=False)
    mesh = axes.pcolormesh(effects, cmap=_SCALE, vmin=0, vmax=1, edgecolors="white", linewidth=1)
    axes.set_xticks(np.arange(len(problems)) + 0.5, titles)
    axes.set_yticks(np.arange(len(rows)) + 0.5, labels)
    axes.invert_yaxis()
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    for title in () if upright else axes.get_xticklabels():
        title.set(rotation=45, ha="left", rotation_mode="anchor")
    axes.spines[:].set_visible(False)
    pad = 0.1 / figure.get_figheight()
    bar = figure.colorbar(
        mesh,
        location="bottom",
        shrink=0.7,
        aspect=min(18 + 4 * len(problems), 45),
        pad=pad,
        fraction=0.3,
    )
    bar.set_ticks([0, 0.5, 1], labels=["0: loses", "0.5", "1: wins"])
    return figure
