"""Moves promising trials onto the equalities, and pushes the ends of a front along them.

Hardly any trial meets an equality by chance, so a front could otherwise not grow past its ends. A
correction takes Newton steps with Broyden's update, at one evaluation each. All begin with the same
slopes, which are measured now and then at one of the ends. Those probes also show the way down in
that end's objective. Steps and slopes are in box widths.

Trials wait until the next proposal. That holds either the probes, or the next point of every
correction under way, and only one proposal is open at a time.
"""

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Array, Box, Floats, Mask, Points, Run
from diffolve_pareto.maximin import maximin

_MOST_STEPS = 4
_MOST_VARIABLES = 1000  # the probes fill a d by d array
_PROBE_LENGTH = 1e-6
_EVALUATIONS_PER_PROBE = 5  # that must pass before the slopes are measured again


@attrs.define(eq=False)
class Correction:
    """A point on its way to the equalities, with their values `h` and their slopes there."""

    x: Floats
    h: Floats
    slopes: Floats
    steps: int = 0

    @np.errstate(all="ignore")
    def next_point(self, box: Box) -> Floats:
        """Where the shortest Newton step leads. At a bound a variable stays, and others make up."""
        x, free = self.x.copy(), box.smooth.copy()
        while True:
            h = self.h + self.slopes @ ((x - self.x) / box.unit)
            step = _finite(np.linalg.lstsq(self.slopes[:, free], -h)[0])
            x[free] += step * box.width[free]
            beyond, x = box.outside(x), box.clip(x)
            free &= ~beyond
            if not (beyond.any() and free.any()):
                return x

    @np.errstate(all="ignore")
    def moved_to(self, box: Box, x: Floats, h: Floats) -> "Correction":
        step = (x - self.x) / box.unit
        surprise = h - self.h - self.slopes @ step
        slopes = _finite(self.slopes + np.outer(surprise, step) / (step @ step))
        return Correction(x.copy(), h.copy(), slopes, self.steps + 1)


@attrs.define(eq=False)
class End:
    """The member that is best in one objective, with its value `f` in that one."""

    objective: int
    x: Floats
    f: float
    h: Floats

    @classmethod
    def of(cls, members: Points, objective: int) -> "End":
        values = members.objectives[:, objective]
        row = np.lexsort((values, members.key.real))[0]
        x, h = members.x[row].copy(), members.equalities[row].copy()
        return cls(objective, x, values.item(row), h)

    def probes(self, box: Box) -> Floats:
        return box.one_at_a_time(self.x, (self.x + self._steps(box) * box.width)[box.smooth])

    @np.errstate(all="ignore")
    def slopes(self, box: Box, probes: Points) -> tuple[Floats, Floats]:
        """The gradient of the objective, and the slopes of the equalities."""
        rises = np.c_[probes.objectives[:, self.objective] - self.f, probes.equalities - self.h]
        slopes = np.zeros((rises.shape[1], len(self.x)))
        slopes[:, box.smooth] = _finite(rises.T / self._steps(box)[box.smooth])
        return slopes[0], slopes[1:]

    @np.errstate(all="ignore")
    def pushed(self, box: Box, gradient: Floats, slopes: Floats, length: float) -> Correction:
        """A step down the gradient. It may leave the box, and its `h` is only predicted."""
        step = -length * _finite(gradient / abs(gradient).max())
        return Correction(self.x + step * box.width, self.h + slopes @ step, slopes)

    def _steps(self, box: Box) -> Floats:
        return np.where(box.to_unit(self.x) < 0.5, _PROBE_LENGTH, -_PROBE_LENGTH)


@attrs.define(eq=False)
class Corrections:
    """All corrections of a run. `ask` and `tell` alternate."""

    waiting: list[tuple[Floats, Floats]] = attrs.Factory(list)
    """The latest promising trials, each with the values of the equalities."""
    under_way: list[Correction] = attrs.Factory(list)
    probed: End | None = None
    """The end whose probes are the open proposal, if they are."""
    slopes: Floats = attrs.Factory(lambda: np.empty((0, 0)))
    probes_due: int = 0

    def consider(self, run: Run, trials: Points) -> None:
        if len(run.box.smooth_rows) and run.dim <= _MOST_VARIABLES:
            chosen = trials.take(_promising(run, trials).nonzero()[0])
            self.waiting += zip(chosen.x, chosen.equalities, strict=True)
            del self.waiting[: -len(run.population)]

    def ask(self, run: Run, rng: Generator) -> Floats | None:
        if self.waiting and not self.under_way:
            if run.nfev >= self.probes_due:
                self.probed = End.of(run.population, int(rng.integers(run.objectives)))
                return self.probed.probes(run.box)
            self.under_way = [Correction(x, h, self.slopes) for x, h in self.waiting]
            self.waiting = []
        aims = [(each, each.next_point(run.box)) for each in self.under_way]
        moves = {each: x for each, x in aims if (x != each.x).any()}
        self.under_way = [*moves]
        return np.array([*moves.values()]) if moves else None

    def tell(self, run: Run, points: Points, rng: Generator) -> None:
        box, end, self.probed = run.box, self.probed, None
        if end is None:
            self.under_way = [
                self.under_way[row].moved_to(box, points.x[row], points.equalities[row])
                for row in _promising(run, points).nonzero()[0]
                if self.under_way[row].steps + 1 < _MOST_STEPS
            ]
        elif len(points) == len(box.smooth_rows):  # else the budget has cut the probes short
            gradient, self.slopes = end.slopes(box, points)
            lengths = 10 ** (rng.random() - np.arange(3))  # from 0.01 to 10
            self.under_way = [end.pushed(box, gradient, self.slopes, each) for each in lengths]
            self.probes_due = run.nfev + _EVALUATIONS_PER_PROBE * len(points)


def _promising(run: Run, points: Points) -> Mask:
    """Which points would be on the feasible members' front, but for an equality."""
    members, violation = run.population, points.key.real
    promising: Mask = (violation > 0) & (violation < np.inf) & (points.inequalities <= 0).all(1)
    rivals = members.objectives[members.key.real == 0]
    if len(rivals) and promising.any():
        with np.errstate(over="ignore"):
            promising[promising] = maximin(points.objectives[promising], rivals) < 0
    return promising


def _finite(numbers: Array) -> Floats:
    return np.where(np.isfinite(numbers), numbers, 0.0)
