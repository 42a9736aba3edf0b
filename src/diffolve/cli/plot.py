"""The figure of `diffolve run --plot`.

With two variables it has a contour map. A callback collects the points for that during the run, in
a grid of fixed size, so memory does not grow with the budget.
"""

from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation

from diffolve.authoring.arrays import Floats
from diffolve.cli.streams import check_writable
from diffolve.errors import ConfigError
from diffolve.problems import Problem
from diffolve.problems.builtin import BUILTINS
from diffolve.problems.problem import goal_of
from diffolve.results.fit_plot import figure_of_fit
from diffolve.results.fit_result import FitResult
from diffolve.results.front import Front
from diffolve.results.front_plot import figure_of_front
from diffolve.results.optima import Optima
from diffolve.results.optima_plot import figure_of_optima
from diffolve.results.plot import DRAWABLE, figure_of
from diffolve.results.result import Result
from diffolve.space.space import Space

_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_CELLS = 150
_LEVELS = 16


class Plot:
    """The figure to save at `path`. Make it before the run, so that a bad path costs no work."""

    def __init__(self, path: Path, problem: Problem) -> None:
        if path.suffix.lower() not in _FORMATS:
            endings = ", ".join(_FORMATS)
            raise ConfigError(f"the plot's name must end in one of {endings}; got {path}")
        check_writable(path, "plot")
        self._path, self._problem = path, problem
        space = Space(problem.bounds, problem.integrality)
        flat = space.dim == 2 and (space.box.lower < space.box.upper).all()
        goal = goal_of(problem)
        has_map = flat and not (goal.objectives or goal.optima or goal.fit)
        self._landscape = _Landscape(problem, space) if has_map else None
        self.callback = self._landscape and self._landscape.callback

    def save(self, result: Result | Front | Optima) -> None:
        with matplotlib.style.context("default"):  # a matplotlibrc may send all text through TeX
            self.figure(result).savefig(self._path, dpi=130)

    def figure(self, result: Result | Front | Optima) -> Figure:
        if isinstance(result, Front):
            return figure_of_front(result, self._problem.name)
        if isinstance(result, Optima):
            return figure_of_optima(result, self._problem.name)
        if isinstance(result, FitResult):
            return figure_of_fit(result, self._problem.name)
        beside = self._landscape.draw if self._landscape else None
        return figure_of(result, self._problem.name, self._problem.optimum, beside)


class _Landscape:
    """The contour map of two variables, from one evaluated point for each cell of a grid.

    Only a built-in function is evaluated for the map. The user's may be slow, or cost money, and
    is never called beyond the budget; its map is drawn from the members that the run has had.
    """

    def __init__(self, problem: Problem, space: Space) -> None:
        self._problem, self._space = problem, space
        kinds = [kind for kind in space.declared.values() for _ in range(kind.size)]
        self._options = [kind.options for kind in kinds] or [None, None]
        self._logs = np.array([getattr(kind, "log", False) for kind in kinds] or [False, False])
        margin = 0.5 * (space.whole & ~self._logs)
        self._ends = np.stack([space.lower - margin, space.upper + margin])
        self._cells = np.full((_CELLS, _CELLS, 3), np.nan)
        self._free = any(problem.objective is each.objective for each in BUILTINS.values())
        self.callback = None if self._free else self._record

    def draw(self, axes: Axes, result: Result) -> None:
        self._label(axes)
        if self._free:
            grid = np.meshgrid(*np.linspace(self._space.lower, self._space.upper, 2 * _CELLS).T)
            points = np.reshape(grid, (2, -1)).T
            self._keep(points, self._problem.objective(points))
        else:
            self._record(result)
            axes.set_title("contours interpolated between past members", fontsize="small")
        self._draw_contours(axes)
        x, y = result.population.T
        axes.plot(x, y, "o", ms=5, mfc="white", mec="black", clip_on=False, label="population")
        x, y = result.x
        axes.plot(x, y, "*", ms=18, mfc="none", mec="red", clip_on=False, label="best")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=2, frameon=False)

    def _record(self, result: Result) -> None:
        self._keep(result.population, result.population_values)
        self._keep(result.x[None], np.array([result.fun]))  # a proposal need not be a member

    def _keep(self, points: Floats, values: Floats) -> None:
        present = ~np.isnan(points).any(axis=1)
        points, values = points[present], values[present]
        cells = (self._unit(points) * _CELLS).astype(int).clip(0, _CELLS - 1)
        self._cells[cells[:, 0], cells[:, 1]] = np.column_stack([points, values])

    def _unit(self, points: Floats) -> Floats:
        """The points' positions from 0 to 1 along the axes as they are drawn."""
        drawn = np.vstack([self._ends, points])
        drawn[:, self._logs] = np.log(drawn[:, self._logs])
        shares: Floats = (drawn[2:] - drawn[0]) / (drawn[1] - drawn[0])
        return shares

    def _draw_contours(self, axes: Axes) -> None:
        known = self._cells[abs(self._cells[..., 2]) < DRAWABLE]
        points, values = known[:, :2], known[:, 2]
        unit = self._unit(points)
        if len(known) < 3 or np.linalg.matrix_rank(unit - unit[0], tol=1e-6) < 2:
            return
        # Quantiles show the shape of a basin, however steep its walls are.
        levels = np.unique(np.quantile(values, np.linspace(0, 1, _LEVELS + 1) ** 1.5))
        if len(levels) < 2:
            return
        mesh = Triangulation(points[:, 0], points[:, 1], Triangulation(*unit.T).triangles)
        colors = colormaps["viridis_r" if self._problem.maximize else "viridis"]
        norm = BoundaryNorm(levels, colors.N)
        contours = axes.tricontourf(mesh, values, levels=levels, cmap=colors, norm=norm)
        axes.figure.colorbar(contours, ax=axes, format="%.6g", label="objective")

    def _label(self, axes: Axes) -> None:
        axes.set_xscale("log" if self._logs[0] else "linear")
        axes.set_yscale("log" if self._logs[1] else "linear")
        labels = zip((axes.xaxis, axes.yaxis), self._space.labels, self._options, strict=True)
        for axis, name, options in labels:
            axis.set_label_text(name, parse_math=False)
            if options is not None:
                axis.set_ticks(range(len(options)), map(str, options), parse_math=False)
        axes.set(xlim=self._ends[:, 0], ylim=self._ends[:, 1])
