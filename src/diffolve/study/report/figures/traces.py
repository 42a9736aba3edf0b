"""What the algorithms reported along the way, such as their mean F."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from diffolve.authoring.arrays import Floats
from diffolve.results.plot import spans_decades
from diffolve.study.history import SHARES
from diffolve.study.report.figures.canvas import Page, new_figure, wrapped
from diffolve.study.report.figures.lines import Lines, label_log_axis, quartiles
from diffolve.study.report.tables import pages
from diffolve.study.report.words import listed
from diffolve.study.statistics.analysis import Analysis

_MOST_PROBLEMS = 3
_MOST_TRACES = 18
_TRACES_ON_A_PAGE = 6


def traces(analysis: Analysis) -> Iterator[Page]:
    """Figures with a row for each trace, and a column for each problem.

    With many problems, the columns are all of them together, the first and the last.
    """
    problems, every = analysis.layout.problems, analysis.sample.trace_names
    names = [name for name in every if _varies(analysis.sample.trace(name))]
    columns = {problem.name: [p] for p, problem in enumerate(problems)}
    caption = (
        "The median of what the runs reported, in a band from the first to the third quartile. "
        "A run that stopped early counts until then."
    )
    if constant := [name for name in every if name not in names]:
        caption += f" Not shown, as always the same: {listed(constant)}."
    if len(problems) > _MOST_PROBLEMS:
        ends = {problems[p].name: [p] for p in (0, -1)}
        columns = {f"All {len(problems):,} problems": [*range(len(problems))], **ends}
    if len(problems) > _MOST_PROBLEMS or len(names) > _MOST_TRACES:
        caption += " The option --traces of diffolve report exports all traces on all problems."
    lines = Lines(analysis)
    for page in pages(names[:_MOST_TRACES], _TRACES_ON_A_PAGE):
        figure = new_figure(lines.height + 0.6 + 1.45 * len(page))
        grid = figure.subplots(len(page), len(columns), sharex=True, squeeze=False)
        for name, row in zip(page, grid, strict=True):
            values = analysis.sample.trace(name)
            for axes, chosen in zip(row, columns.values(), strict=True):
                _paint(axes, lines, np.concatenate(values[chosen], axis=1))
            row[0].set_ylabel(wrapped(name, 20, 3))
        for title, top, bottom in zip(columns, grid[0], grid[-1], strict=True):
            top.set_title(wrapped(title, 100 // len(columns)))
            bottom.set(xlabel="Budget spent", xlim=(0, 1), xticks=np.linspace(0, 1, 5))
            bottom.xaxis.set_major_formatter(PercentFormatter(1))
        lines.add_legend(figure)
        yield Page(figure, "Traces", caption + lines.note)


def _varies(values: Floats) -> bool:
    known = values[~np.isnan(values)]
    return bool((known != known[:1]).any())


def _paint(axes: Axes, lines: Lines, values: Floats) -> None:
    """Draw the median and quartiles of one trace, from (variants, runs, steps) values."""
    low, median, high = quartiles(np.where(np.isfinite(values), values, np.nan)).astype(float)
    if spans_decades(median, 4):
        positive = median[median > 0]
        axes.set(yscale="log", ylim=(positive.min() / 3, positive.max() * 3))
        label_log_axis(axes.yaxis, positive.max() / positive.min())
    lines.draw(axes, SHARES, median, (low, high))
