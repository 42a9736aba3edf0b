"""The figure of a front. Import this only to draw, since it loads matplotlib."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from diffolve.authoring import Floats
from diffolve.results.front_display import labels, verdict
from diffolve.results.plot import DRAWABLE, spans_decades

if TYPE_CHECKING:
    from diffolve.results.front import Front


def figure_of_front(front: "Front", name: str | None = None) -> Figure:
    m, fun = len(front.objectives), front.fun.clip(-DRAWABLE, DRAWABLE)
    figure = Figure(figsize=(max(7, 1.2 * m), 5.5), layout="constrained")
    title = f"{verdict(front)} after {front.nfev:,} evaluations"
    figure.suptitle(f"{name}: {title}" if name else title, parse_math=False, wrap=True)
    if len(front):
        {2: _draw_plane, 3: _draw_space}.get(m, _draw_parallel)(figure, fun, labels(front))
    return figure


def _draw_plane(figure: Figure, fun: Floats, names: list[str]) -> None:
    axes = figure.add_subplot()
    axes.scatter(fun[:, 0], fun[:, 1], s=16)
    axes.set_xlabel(names[0], parse_math=False)
    axes.set_ylabel(names[1], parse_math=False)
    axes.set(xscale=_scale(fun[:, 0]), yscale=_scale(fun[:, 1]))
    axes.grid(alpha=0.3)


def _scale(values: Floats) -> str:
    """Logarithmic only where a linear one would press most points against the axis."""
    pressed = values.min() > 0 and np.median(values) < values.max() / 50
    return "log" if pressed and spans_decades(values, 2) else "linear"


def _draw_space(figure: Figure, fun: Floats, names: list[str]) -> None:
    axes = figure.add_subplot(projection="3d")
    axes.scatter(*fun.T, c=fun[:, 2], s=16, depthshade=False)
    for axis, name in zip((axes.xaxis, axes.yaxis, axes.zaxis), names, strict=True):
        axis.set_label_text(name, parse_math=False)
    axes.view_init(25, 45)
    axes.set_box_aspect(None, zoom=0.9)


def _draw_parallel(figure: Figure, fun: Floats, names: list[str]) -> None:
    """A line for each point, coloured by its first objective. Each axis has its own range."""
    axes, places = figure.add_subplot(), np.arange(len(names))
    low, high = fun.min(axis=0), fun.max(axis=0)
    shares = np.divide(fun - low, high - low, out=np.full_like(fun, 0.5), where=high > low)
    lines = [np.column_stack([places, row]) for row in shares]
    colours = colormaps["viridis"](shares[:, 0])
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=0.9, alpha=0.7))
    axes.vlines(places, 0, 1, color="black", linewidth=0.8)
    for place in places.tolist():
        axes.text(place, -0.02, f"{low[place]:.4g}", ha="center", va="top")
        axes.text(place, 1.02, f"{high[place]:.4g}", ha="center", va="bottom")
    axes.set_xticks(places, [textwrap.fill(name, 14) for name in names], parse_math=False)
    axes.set(yticks=[], xlim=(-0.3, len(names) - 0.7), ylim=(-0.07, 1.07), frame_on=False)
    axes.tick_params(length=0)
