"""The figure of a front. Import this only to draw, since it loads matplotlib."""

import itertools
import textwrap
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from diffolve.authoring import Floats
from diffolve.results.plot import DRAWABLE, NotebookFigure, spans_decades

if TYPE_CHECKING:
    from diffolve.results.front import Front


def figure_of_front(front: "Front", name: str | None = None) -> Figure:
    m, fun = len(front.objectives), front.fun.clip(-DRAWABLE, DRAWABLE)
    size = {2: (7, 5.5), 3: (13, 4.6)}.get(m, (max(7, 1.2 * m), 5.5))
    figure = NotebookFigure(figsize=size, layout="constrained")
    title = f"{front._verdict()} after {front.nfev:,} evaluations"
    figure.suptitle(f"{name}: {title}" if name else title, parse_math=False, wrap=True)
    if len(front):
        (_draw_pairs if m <= 3 else _draw_parallel)(figure, fun, front._labels())
    return figure


def _draw_pairs(figure: Figure, fun: Floats, names: list[str]) -> None:
    """Draw a scatter for each pair of objectives. A third objective gives the colour."""
    pairs = [*itertools.combinations(range(len(names)), 2)]
    for axes, (i, j) in zip(figure.subplots(1, len(pairs), squeeze=False)[0], pairs, strict=True):
        dots = axes.scatter(fun[:, i], fun[:, j], s=16)
        for third in set(range(len(names))) - {i, j}:
            dots.set_array(fun[:, third])
            figure.colorbar(dots, location="top").set_label(names[third], parse_math=False)
        axes.set_xlabel(names[i], parse_math=False)
        axes.set_ylabel(names[j], parse_math=False)
        axes.set(xscale=_scale(fun[:, i]), yscale=_scale(fun[:, j]))
        axes.grid(alpha=0.3)


def _scale(values: Floats) -> str:
    """An axis's scale: "log" only where a linear one would press most points against zero."""
    pressed = values.min() > 0 and np.median(values) < values.max() / 50
    return "log" if pressed and spans_decades(values, 2) else "linear"


def _draw_parallel(figure: Figure, fun: Floats, names: list[str]) -> None:
    """Draw parallel coordinates: a line for each point, coloured by its first objective."""
    low, high = fun.min(axis=0), fun.max(axis=0)
    shares = np.divide(fun - low, high - low, out=np.full_like(fun, 0.5), where=high > low)
    ends = [(f"{least:z.4g}", f"{most:z.4g}") for least, most in zip(low, high, strict=True)]
    draw_lines(figure.add_subplot(), shares, colormaps["viridis"](shares[:, 0]), names, ends)


def draw_lines(
    axes: Axes, shares: Floats, colours: Floats, names: list[str], ends: list[tuple[str, str]]
) -> None:
    """Draw a line for each row of `shares`, from 0 to 1, over upright axes with labelled `ends`."""
    places = np.arange(len(names))
    lines = [np.column_stack([places, row]) for row in shares]
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=0.9, alpha=0.7))
    axes.vlines(places, 0, 1, color="black", linewidth=0.8)
    for place, (low, high) in enumerate(ends):
        axes.text(place, -0.02, low, ha="center", va="top")
        axes.text(place, 1.02, high, ha="center", va="bottom")
    axes.set_xticks(places, [textwrap.fill(name, 14) for name in names], parse_math=False)
    axes.set(yticks=[], xlim=(-0.3, len(names) - 0.7), ylim=(-0.07, 1.07), frame_on=False)
    axes.tick_params(length=0)
