"""The figure of `diffolve run --plot`."""

from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

from diffolve.cli.landscape import Landscape
from diffolve.cli.streams import check_writable
from diffolve.errors import ConfigError
from diffolve.problems import Problem
from diffolve.results.front import Front
from diffolve.results.front_plot import figure_of_front
from diffolve.results.plot import figure_of
from diffolve.results.result import Result
from diffolve.space.space import Space

_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


class Plot:
    """Made before the run, so that a path that cannot be written costs no work."""

    def __init__(self, path: Path, problem: Problem) -> None:
        if path.suffix.lower() not in _FORMATS:
            endings = ", ".join(_FORMATS)
            raise ConfigError(f"the plot's name must end in one of {endings}; got {path}")
        check_writable(path, "plot")
        self._path, self._problem = path, problem
        space = Space(problem.bounds, problem.integrality)
        flat = space.dim == 2 and (space.box.lower < space.box.upper).all()
        self._landscape = Landscape(problem, space) if flat and problem.objectives is None else None
        self.callback = self._landscape and self._landscape.callback

    def save(self, result: Result | Front) -> None:
        with matplotlib.style.context("default"):  # a matplotlibrc may send all text through TeX
            self.figure(result).savefig(self._path, dpi=130)

    def figure(self, result: Result | Front) -> Figure:
        if isinstance(result, Front):
            return figure_of_front(result, self._problem.name)
        beside = self._landscape.draw if self._landscape else None
        return figure_of(result, self._problem.name, self._problem.optimum, beside)
