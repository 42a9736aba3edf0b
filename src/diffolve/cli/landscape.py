"""The contour map of a problem with two variables."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.tri import Triangulation

from diffolve.authoring.arrays import Floats
from diffolve.problems import Problem
from diffolve.problems.builtin import BUILTINS
from diffolve.run.result import Result
from diffolve.space.space import Space
from diffolve.space.variables import Choice, Real

_CELLS = 150
_LEVELS = 16


class Landscape:
    """Keeps one evaluated point for each cell of a grid over the box.

    Only a built-in function is evaluated for the map. The user's may be slow, or cost money, and
    is never called beyond the budget; its map is drawn from the members that the run has had.
    """

    def __init__(self, problem: Problem, space: Space) -> None:
        self._problem, self._space = problem, space
        kinds = space.variables.values()
        self._logs = np.array([isinstance(k, Real) and k.log for k in kinds] or [False, False])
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
        cells = (self._unit(points) * _CELLS).astype(int).clip(0, _CELLS - 1)
        self._cells[cells[:, 0], cells[:, 1]] = np.column_stack([points, values])

    def _unit(self, points: Floats) -> Floats:
        """Positions from 0 to 1 along the axes as drawn."""
        drawn, box = points.copy(), self._space.box
        drawn[:, self._logs] = np.log(points[:, self._logs])
        return (drawn - box.lower) / (box.upper - box.lower)

    def _draw_contours(self, axes: Axes) -> None:
        known = self._cells[abs(self._cells[..., 2]) < 1e300]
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
        space = self._space
        axes.set_xscale("log" if self._logs[0] else "linear")
        axes.set_yscale("log" if self._logs[1] else "linear")
        names = list(space.variables) or ["x[0]", "x[1]"]
        for axis, name in zip((axes.xaxis, axes.yaxis), names, strict=True):
            axis.set_label_text(name, parse_math=False)
            kind = space.variables.get(name)
            if isinstance(kind, Choice):
                axis.set_ticks(range(len(kind.values)), map(str, kind.values), parse_math=False)
        lower = np.where(self._logs, space.lower, space.box.lower)
        upper = np.where(self._logs, space.upper, space.box.upper)
        axes.set(xlim=(lower[0], upper[0]), ylim=(lower[1], upper[1]))
