"""A quasi-Newton descent on finite differences; with constraints, sequential quadratic programming.

`ask` gives the next points, and `tell` takes them back evaluated, strictly in turn. Those points
are the next try along `line` if there is one, or else a measurement of the noise if that is due, or
else the probes for the slopes. `x` moves only to a point of lower merit, which is the value plus
the weighted violations. Steps are in box widths, and only smooth variables change.

SciPy's solvers own their loop, so they could neither share the budget nor be saved midway.
"""

import contextlib
import math

import attrs
import numpy as np

from diffolve import Box, Floats, Points, Run
from diffolve_auto import linearize, quadratic
from diffolve_auto.hessian import Hessian, InverseHessian
from diffolve_auto.line import Line
from diffolve_auto.resolution import Resolution

_LONGEST_STEP = 0.2  # in box widths
_LONGEST_CONSTRAINED_STEP = 0.5
_TINY_STEP = 1e-7  # near the probes' own size, where one-sided slopes mislead
_MANY_TRIES = 8
_MOST_SETBACKS = 4

MAX_VARIABLES_DOC = "It stays idle with more variables than this, or a fifth of it if constrained"


def can_descend(run: Run, max_variables: int) -> bool:
    most = max_variables // 5 if run.constrained else max_variables
    return run.dim <= most and run.best.f < np.inf and len(run.box.smooth_rows) > 0


@attrs.define(eq=False)
class QuasiNewton:
    """A local search that alternates between probing the slopes at `x` and a line search."""

    x: Floats
    row: Floats = attrs.field(factory=lambda: np.zeros(0))
    """The objective and the constraint values at `x`."""
    slopes: Floats | None = None
    f_unit: float = 1.0
    """The steepest slope at the start. Values are divided by it, so their scale has no effect."""
    hessian: Hessian | InverseHessian | None = None
    multipliers: Floats = attrs.field(factory=lambda: np.zeros(0))
    weights: Floats = attrs.field(factory=lambda: np.zeros(0))
    """What a unit of each constraint's violation adds to the merit."""
    line: Line | None = None
    moved: Floats | None = None
    """The latest move, until the Hessian has learnt from it."""
    both_sides: bool = False
    """Whether slopes come from central differences, which take twice the probes."""
    gains: list[float] = attrs.field(factory=list)
    """The falls in merit of the last three moves."""
    moves: int = 0
    setbacks: int = 0
    done: bool = False
    resolution: Resolution | None = None
    """The noise in f and the probe sizes that suit it, or None while f seems to be exact."""

    @classmethod
    def from_best_of(cls, run: Run, points: Points) -> "QuasiNewton":
        best = points.key.argmin()
        return cls(points.x[best].copy(), linearize.table_of(run, points)[best])

    def ask(self, run: Run) -> Floats:
        if self.line:
            return linearize.moved_by(run.box, self.x, self.line.length * self.line.step)[None]
        if self.resolution and self.resolution.noise is None:
            return self.resolution.line(run.box, self.x)
        least = self.resolution.sizes if self.resolution else 0.0
        probes = linearize.probes(run.box, self.x, self.both_sides, least)
        return probes if len(self.row) else np.vstack([self.x, probes])

    def tell(self, run: Run, points: Points) -> None:
        if not run.remaining:  # the batch may have been cut short
            self.done = True
            return
        table = linearize.table_of(run, points)
        with np.errstate(all="ignore"):
            if self.line:
                self._search(run, self.line, points.x[0], table[0])
            elif self.resolution and self.resolution.noise is None:
                self.resolution.measure(run, self.x, self.row.item(0), points.f)
            else:
                self._take_slopes(run, points.x, table)

    def _take_slopes(self, run: Run, probed: Floats, table: Floats) -> None:
        if not len(self.row):
            self.row, probed, table = table[0], probed[1:], table[1:]
        self.done = not np.isfinite(self.row).all()
        if self.done or self._is_blurred(run, table[:, 0] - self.row[0]):
            return
        slopes = linearize.slopes(run.box, self.x, self.row, probed, table)
        if self.slopes is None:
            self.f_unit = float(abs(slopes[0]).max()) or 1.0
            self.weights = np.zeros(len(self.row) - 1)
        slopes[0] /= self.f_unit
        if self.hessian and self.slopes is not None and self.moved is not None:
            change = slopes - self.slopes
            self.hessian.learn(self.moved, change[0] + self.multipliers @ change[1:])
        self.slopes, self.moved = slopes, None
        hessian = self.hessian or (Hessian if run.constrained else InverseHessian).guess(slopes[0])
        self.hessian = hessian
        with contextlib.suppress(np.linalg.LinAlgError):
            if isinstance(hessian, Hessian):
                self.line = self._constrained_line(run, slopes, hessian)
            else:
                self.line = self._newton_line(run.box, slopes[0], hessian)
        if self.line is None:
            self._set_back()

    def _is_blurred(self, run: Run, rises: Floats) -> bool:
        """Whether rounding hides the slopes, so that the probes must be taken further out."""
        if self.resolution:
            return self.resolution.adapt(run, self.x, rises)
        if 2 * np.count_nonzero(rises) > len(rises):
            return False
        self._measure_noise()
        return True

    def _measure_noise(self) -> None:
        """Measure the noise next. Probe both sides from now on, as long steps bias one side."""
        self.resolution = self.resolution.anew() if self.resolution else Resolution()
        self.both_sides = True

    def _newton_line(self, box: Box, gradient: Floats, hessian: InverseHessian) -> Line | None:
        held = ((self.x == end)[box.smooth] for end in box.walls)
        step = hessian.newton_step(gradient, *held)
        return Line.downhill(step, float(gradient @ step), _LONGEST_STEP, may_grow=True)

    def _constrained_line(self, run: Run, slopes: Floats, hessian: Hessian) -> Line | None:
        low, high = (linearize.step_to(run.box, self.x, end).clip(-1, 1) for end in run.box.walls)
        values = self.row[1:] + self._margins(run)
        solution = quadratic.best_step(hessian.matrix, slopes[0], slopes[1:], values, low, high)
        if solution is None:
            return None
        step, self.multipliers = solution
        needed = 1.5 * self.multipliers
        self.weights = np.maximum(needed, (self.weights + needed) / 2)
        linear = slopes @ step
        slope = self._merit_change(run, linear[0], self.row[1:] + linear[1:])
        return Line.downhill(step, slope, _LONGEST_CONSTRAINED_STEP, may_grow=False)

    def _margins(self, run: Run) -> Floats:
        """How far inside each constraint to aim, or rounding would often leave x infeasible."""
        assert self.slopes is not None
        # Larger probes give rougher slopes.
        inside = max(1e-12, np.max(self.resolution.sizes) ** 2 if self.resolution else 0.0)
        margins: Floats = inside * np.linalg.norm(self.slopes[1:], axis=1)
        # The two sides of an equality must leave room between them.
        sides = margins[run.population.inequalities.shape[1] :]
        sides.clip(max=run.equality_tolerance / 2, out=sides)
        return margins

    def _merit_change(self, run: Run, f_change: float, constraints: Floats) -> float:
        change = float(f_change)
        if len(constraints):
            limits = -self._margins(run)
            growth = np.maximum(constraints, limits) - np.maximum(self.row[1:], limits)
            change += float(self.weights @ growth)
        return change if math.isfinite(change) else math.inf

    @property
    def _noise(self) -> float:
        """The least change in f that can be told from noise or rounding."""
        return (self.resolution and self.resolution.noise) or math.ulp(self.row.item(0))

    def _search(self, run: Run, line: Line, x: Floats, row: Floats) -> None:
        change = self._merit_change(run, (row[0] - self.row[0]) / self.f_unit, row[1:])
        goes_on = line.goes_on_after(x, row, change) and np.count_nonzero(x != self.x)
        if goes_on and (run.constrained or -line.length * line.slope * self.f_unit > self._noise):
            return
        self.line = None
        if line.found is None:
            self._set_back()
            return
        self.moved = linearize.step_to(run.box, self.x, run.box.unrolled(line.found[0], self.x))
        self.x, self.row, change = line.found
        self.gains = [*self.gains[-2:], -change * self.f_unit]
        self.moves += 1
        struggled = line.tries > _MANY_TRIES
        self.both_sides = self.both_sides or bool(abs(self.moved).max() < _TINY_STEP)
        if struggled or (self.resolution and self.resolution.is_stale(self.row.item(0))):
            self._measure_noise()
        self.setbacks += struggled
        self.done = self.setbacks > _MOST_SETBACKS

    def _set_back(self) -> None:
        """Having found no way down, try sharper slopes, then a new Hessian, and then give up."""
        assert self.hessian is not None
        self.setbacks += 1
        self.done = (self.both_sides and self.hessian.fresh) or self.setbacks > _MOST_SETBACKS
        if self.both_sides:
            self.hessian = None
        self._measure_noise()
