"""The figure of `diffolve run --plot`."""

import os
import tempfile
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from diffolve.cli.landscape import Landscape
from diffolve.errors import ConfigError
from diffolve.problems import Problem
from diffolve.run.result import Result
from diffolve.space.space import Space

_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


class Plot:
    """Made before the run, so that a path that cannot be written costs no work."""

    def __init__(self, path: Path, problem: Problem) -> None:
        _check_writable(path)
        self._path, self._problem = path, problem
        space = Space(problem.bounds, problem.integrality)
        flat = space.dim == 2 and (space.box.lower < space.box.upper).all()
        self._landscape = Landscape(problem, space) if flat else None
        self.callback = self._landscape and self._landscape.callback

    def save(self, result: Result) -> None:
        with matplotlib.style.context("default"):  # a matplotlibrc may send all text through TeX
            self.figure(result).savefig(self._path, dpi=130)

    def figure(self, result: Result) -> Figure:
        panels = 2 if self._landscape else 1
        figure = Figure(figsize=(1 + 5.5 * panels, 4.6), layout="constrained")
        remark = "" if result.feasible else " (not feasible)"
        title = f"{self._problem.name}: {result.fun:.8g}{remark} after {result.nfev:,} evaluations"
        figure.suptitle(title, parse_math=False)
        _draw_convergence(figure.add_subplot(1, panels, 1), result, self._problem.optimum)
        if self._landscape:
            self._landscape.draw(figure.add_subplot(1, panels, 2), result)
        return figure


def _check_writable(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise ConfigError(f"the plot's name must end in one of {', '.join(_FORMATS)}; got {path}")
    try:
        if path.exists():
            os.close(os.open(path, os.O_WRONLY))
        else:
            tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise ConfigError(f"cannot write the plot {path}: {error.strerror}") from None


def _draw_convergence(axes: Axes, result: Result, optimum: float | None) -> None:
    evaluations, values = result.history[abs(result.history[:, 1]) < 1e300].T
    label = "value of the best point"
    if optimum is not None and np.isfinite(optimum):
        values, label = abs(values - optimum), f"distance of the best value from {optimum:.8g}"
    axes.set(xlabel="evaluations", ylabel=label, xlim=(0, result.nfev * 1.02))
    axes.grid(alpha=0.3)
    if not len(values):
        axes.text(0.5, 0.5, "no finite value was seen", ha="center", transform=axes.transAxes)
        return
    positive = values[values > 0]
    if values.min() >= 0 and len(positive) and positive.max() > 100 * positive.min():
        axes.set_yscale("log")
        if len(positive) < len(values):  # which a log scale cannot show
            reached = evaluations[values.argmin()]
            axes.axvline(reached, color="gray", linestyle=":", label=f"0 after {reached:,.0f}")
            axes.legend()
    axes.step(evaluations, values, where="post", marker="o", markevery=[-1])
