"""A quasi-Newton descent on finite differences; with constraints, sequential quadratic programming.

`ask` gives the next points, and `tell` takes them back evaluated, strictly in turn. Those points
are the next of a `detour` or along `line` if there is one, or else a measurement of the noise if
that is due, or else the probes for the slopes. Steps are in box widths, and change only smooth
variables. A line ends at a point of lower merit, which is the value, or with constraints the
augmented Lagrangian. A merit that charged violations in full would allow only tiny steps along a
curved constraint.

SciPy's solvers own their loop, so they could neither share the budget nor be saved midway.
"""

import contextlib
import math

import attrs
import numpy as np

from diffolve import Box, Floats, Mask, Points, Run
from diffolve_auto import linearize
from diffolve_auto.detours import Landing, StridingWalk
from diffolve_auto.hessian import Hessian, InverseHessian
from diffolve_auto.line import Line
from diffolve_auto.probes import Probes
from diffolve_auto.recent import RecentCurvature
from diffolve_auto.resolution import Resolution
from diffolve_auto.sqp import LocalProblem
from diffolve_auto.starts import is_small_enough

_LONGEST_STEP = 0.2  # in box widths
_LONGEST_CONSTRAINED_STEP = 0.5
_TINY_STEP = 1e-7  # near the probes' own size, where one-sided slopes mislead
_MANY_TRIES = 8
_MOST_SETBACKS = 4
_LAND_EVERY = 5  # moves
_MOST_DENSE, _MOST_DENSE_CONSTRAINED = 1000, 50  # variables for which a whole matrix is kept


def can_descend(run: Run, max_variables: int | None) -> bool:
    able = run.best.f < np.inf and len(run.box.smooth_rows) > 0
    return able and is_small_enough(run, max_variables)


@attrs.define(eq=False)
class QuasiNewton:
    """A local search that alternates between probing the slopes at `x` and a line search."""

    x: Floats
    row: Floats = attrs.field(factory=lambda: np.zeros(0))
    """The objective and the constraint values at `x`."""
    slopes: Floats | None = None
    f_unit: float = 1.0
    """The steepest slope at the start. Values are divided by it, so their scale has no effect."""
    hessian: Hessian | InverseHessian | RecentCurvature | None = None
    multipliers: Floats = attrs.field(factory=lambda: np.zeros(0))
    weights: Floats = attrs.field(factory=lambda: np.zeros(0))
    """The weight of each constraint's squared violation in the merit."""
    probes: Probes = attrs.field(factory=Probes)
    detour: Landing | StridingWalk | None = None
    walks_at: int = 0
    """The number of moves from which the integer variables are due for a walk."""
    line: Line | None = None
    moved: Floats | None = None
    """The latest move, until the Hessian has learnt from it."""
    both_sides: bool = False
    """Whether slopes come from central differences, which take twice the probes."""
    gains: list[float] = attrs.field(factory=list)
    """The falls in merit of the last three moves, or their changes in f if those are greater."""
    moves: int = 0
    setbacks: int = 0
    done: bool = False
    resolution: Resolution | None = None
    """The noise in f and the probe sizes that suit it, or None while f seems to be exact."""

    @classmethod
    def from_best_of(cls, run: Run, points: Points) -> "QuasiNewton":
        best = points.key.argmin()
        return cls(points.x[best].copy(), linearize.table_of(run, points)[best])

    @property
    def lagrangian(self) -> float:
        """The value at `x`, corrected for its distance from the active constraints."""
        if not len(self.multipliers):
            return self.row.item(0)
        return self.row.item(0) + self.f_unit * float(self.multipliers @ self.row[1:])

    def ask(self, run: Run) -> Floats:
        if self.detour:
            return self.detour.ahead[None]
        if self.line:
            return linearize.moved_by(run.box, self.x, self.line.length * self.line.step)[None]
        if self.resolution and self.resolution.noise is None:
            return self.resolution.line(run.box, self.x)
        least = self.resolution.sizes if self.resolution else 0.0
        self.probes.positions = linearize.positions(run.box, self.x, self.both_sides, least)
        probes = self.probes.next_batch(run.box, self.x)
        return probes if len(self.row) else np.vstack([self.x, probes])

    def tell(self, run: Run, points: Points) -> None:
        if not run.remaining:  # the batch may have been cut short
            self.done = True
            return
        table = linearize.table_of(run, points)
        with np.errstate(all="ignore"):
            if self.detour:
                self._go_round(run, self.detour, table[0])
            elif self.line:
                self._search(run, self.line, points.x[0], table[0])
            elif self.resolution and self.resolution.noise is None:
                self.resolution.measure(run, self.x, self.row, table, self._binding)
            else:
                self._take_probes(run, points.x, table)

    @property
    def _binding(self) -> Mask:
        """The constraints that are violated, or that held the last step back."""
        violated = self.row[1:] > 0
        return violated | (self.multipliers > 0) if len(self.multipliers) else violated

    def _take_probes(self, run: Run, probed: Floats, table: Floats) -> None:
        if not len(self.row):
            self.row, probed, table = table[0], probed[1:], table[1:]
        self.done = not np.isfinite(self.row).all()
        whole = None if self.done else self.probes.collect(run.box, probed, table)
        if whole is None or self._is_blurred(run, whole[1] - self.row):
            return
        self._learn(run, linearize.slopes(run.box, self.x, self.row, *whole))
        if run.constrained and self.moves >= self.walks_at:
            self._go_round(run, StridingWalk.starting_at(run.box, self.x), self.row)
        else:
            self._choose_line(run)

    def _learn(self, run: Run, slopes: Floats) -> None:
        if self.slopes is None:
            self.f_unit = float(abs(slopes[0]).max()) or 1.0
        slopes[0] /= self.f_unit
        if self.hessian and self.slopes is not None and self.moved is not None:
            change = slopes - self.slopes
            self.hessian.learn(self.moved, change[0] + self.multipliers @ change[1:])
        self.slopes, self.moved = slopes, None
        self.hessian = self.hessian or _first_hessian(slopes[0], run.constrained)

    def _choose_line(self, run: Run) -> None:
        with contextlib.suppress(np.linalg.LinAlgError):
            self.line = (
                self._constrained_line(run) if run.constrained else self._newton_line(run.box)
            )
        if self.line is None:
            self._set_back()
        elif run.constrained and (self.moves + 1) % _LAND_EVERY == 0:
            self._go_round(run, Landing(self.x), self.row)

    def _go_round(self, run: Run, detour: Landing | StridingWalk, row: Floats) -> None:
        """Give a detour the values at its latest point, and carry on from its end."""
        self.detour = None
        with contextlib.suppress(np.linalg.LinAlgError):
            if detour.goes_on_after(self._local_problem(run), row):
                self.detour = detour
        if self.detour or isinstance(detour, Landing):
            return
        if detour.found and not np.array_equal(detour.found[0], self.x):
            self.x, self.row = detour.found
            self.walks_at, self.gains = self.moves + 1, []
        else:
            self.walks_at = 2 * self.moves + 2
            self._choose_line(run)

    def _is_blurred(self, run: Run, rises: Floats) -> bool:
        """Whether rounding hides the slopes, so that the probes must be taken further out."""
        flat = run.constrained and ((self.row[1:] > 0) & ~rises[:, 1:].any(axis=0)).any()
        if self.resolution and not (flat and self.moved is not None):
            return self.resolution.adapt(run, self.x, rises[:, 0])
        if not flat and 2 * np.count_nonzero(rises[:, 0]) > len(rises):
            return False
        if flat:
            self.moved = None  # its slopes teach nothing, and one measurement at a point will do
        self._measure_noise()
        return True

    def _measure_noise(self) -> None:
        """Measure the noise next. Probe both sides from now on, as long steps bias one side."""
        self.resolution = self.resolution.anew() if self.resolution else Resolution()
        self.both_sides = True

    def _newton_line(self, box: Box) -> Line | None:
        assert self.slopes is not None
        assert isinstance(self.hessian, InverseHessian | RecentCurvature)
        held = ((self.x == end)[box.smooth] for end in box.walls)
        step = self.hessian.newton_step(self.slopes[0], *held)
        return Line.downhill(step, float(self.slopes[0] @ step), _LONGEST_STEP, may_grow=True)

    def _local_problem(self, run: Run) -> LocalProblem:
        assert self.slopes is not None
        assert isinstance(self.hessian, Hessian | RecentCurvature)
        # Larger probes give rougher slopes.
        blur = float(np.max(self.resolution.sizes)) ** 2 if self.resolution else 0.0
        return LocalProblem(run, self.slopes, self.f_unit, self.hessian, blur)

    def _constrained_line(self, run: Run) -> Line | None:
        problem = self._local_problem(run)
        solution = problem.best_step(self.x, self.row)
        if solution is None:
            return None
        (step, self.multipliers), self.weights = solution, problem.penalties()
        prices = np.maximum(self.multipliers + self.weights * (self.row[1:] + problem.margins()), 0)
        linear = problem.slopes @ step
        slope = float(linear[0] + prices @ linear[1:])
        return Line.downhill(step, slope, _LONGEST_CONSTRAINED_STEP, may_grow=False)

    def _merit_change(self, run: Run, row: Floats) -> float:
        change = float((row[0] - self.row[0]) / self.f_unit)
        if run.constrained:
            margins, slack = self._local_problem(run).margins(), self.multipliers / self.weights
            new, old = (np.fmax(each[1:] + margins, -slack) for each in (row, self.row))
            change += float((self.multipliers + self.weights * (new + old) / 2) @ (new - old))
        return change if math.isfinite(change) else math.inf

    @property
    def _noise(self) -> float:
        """The least change in f that can be told from noise or rounding."""
        return (self.resolution and self.resolution.noise) or math.ulp(self.row.item(0))

    def _search(self, run: Run, line: Line, x: Floats, row: Floats) -> None:
        change = self._merit_change(run, row)
        goes_on = line.goes_on_after(x, row, change) and np.count_nonzero(x != self.x)
        if goes_on and (run.constrained or -line.length * line.slope * self.f_unit > self._noise):
            return
        self.line = None
        if line.found is None:
            self._set_back()
            return
        self.moved = linearize.step_to(run.box, self.x, run.box.unrolled(line.found[0], self.x))
        before, (self.x, self.row, change) = self.row.item(0), line.found
        swing = abs(self.row.item(0) - before) if run.constrained else 0.0
        self.gains = [*self.gains[-2:], max(-change * self.f_unit, swing)]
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


def _first_hessian(
    gradient: Floats, constrained: bool
) -> Hessian | InverseHessian | RecentCurvature:
    if len(gradient) > (_MOST_DENSE_CONSTRAINED if constrained else _MOST_DENSE):
        return RecentCurvature.guess(gradient)
    return (Hessian if constrained else InverseHessian).guess(gradient)
