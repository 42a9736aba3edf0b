"""The extra `surrogate`, which chooses the points of a short run with a Gaussian process.

It has a `History` from the start of a run that it suits until it hands over, and without one every
hook returns at once. The history hears of every point, whichever part made it.
"""

from collections.abc import Generator as Wrapper
from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import REJECTED, Floats, Points, Rows, Run, component, hookimpl, option
from diffolve_surrogate.history import History, are_new, features
from diffolve_surrogate.turns import Turns

_SMALL_STEP = 3e-4  # in box widths; it shows through a rounding to five digits


@component
class SurrogateSearch:
    """Opens a run on a small budget, and chooses each point by its expected improvement.

    A Gaussian process models up to 100 of the evaluated and known points, and another models the
    constraints. Failed points count as the worst, and pending ones as the model expects them.
    While it leads, no point is evaluated twice if others are left: it also replaces members and
    trials that would be repeats. Its points replace the worst members, so the other searches
    start from them. It is idle in fits and noisy runs, and with a `Permutation` or `Simplex`.
    """

    max_budget: int = option(2000, within="[0, inf)", doc="It stays idle with a larger budget")
    evaluations: int = option(
        200, within="[1, 3000]", doc="After this many, it leaves the run to the other parts"
    )
    batch: int | None = option(
        None,
        within="[1, 1000]",
        doc="Its points at once in a synchronous run; by default, one for each worker",
    )
    unless_smooth: bool = option(
        False,
        doc="Stay idle if all variables are real, or some are and there are equalities, "
        "unless f proves flat",
    )
    max_variables: int = option(30, within="[1, 200]", doc="It stays idle with more than this")
    history: History | None = attrs.field(init=False, default=None)
    turns: Turns | None = attrs.field(init=False, default=None)
    workers: int | None = attrs.field(init=False, default=None)
    """The run's workers at the first batch. A resume keeps to them, and so stays exact."""
    has_seen_members: bool = attrs.field(init=False, default=False)
    flat_value: float | None = attrs.field(init=False, default=None)
    """The value that the test of flatness gives if f is flat, or None before that test."""
    flat: bool | None = attrs.field(init=False, default=None)
    asynchronous: ClassVar[bool] = True
    pipelined: ClassVar[bool] = True
    needs_exact_values: ClassVar[bool] = True
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def on_start(self, run: Run) -> None:
        unsuited = run.noisy or run.fit or run.box.permutations or run.box.simplexes
        small = run.budget <= self.max_budget and run.dim <= self.max_variables
        if small and not unsuited and not run.nfev:
            self.history, self.turns = History.empty(run.dim), Turns(run.given.copy())

    @hookimpl(wrapper=True)
    def population_size(self, run: Run) -> Wrapper[None, int, int]:
        # Known points are not evaluated. Only this hook sees all of them, before any are dropped.
        if self.history and not self.has_seen_members and len(members := run.population):
            self.has_seen_members = True
            known = are_new(features(run, members.x), self.history.identities(run))
            self.history.add(run, members.take(np.flatnonzero(known)))
        return (yield)

    @hookimpl(wrapper=True)
    def initialize(self, run: Run, rng: Generator) -> Wrapper[None, Floats, Floats]:
        return self._without_repeats(run, (yield), rng)

    @hookimpl(wrapper=True)
    def crossover(self, run: Run, rng: Generator) -> Wrapper[None, Floats, Floats]:
        return self._without_repeats(run, (yield), rng)

    @hookimpl
    def after_evaluation(self, run: Run, points: Points) -> None:
        if self.history:
            self.history.add(run, points)
            if run.nfev >= self.evaluations or run.budget > self.max_budget:
                self.history = None

    @hookimpl
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        history, turns = self.history, self.turns
        if not (history and turns) or turns.exhausted or run.stop_reason:
            return None
        if self._leaves_it_to_descents(run):
            return self._test_of_flatness(run, history)
        if not run.in_flight:  # any that have not come back were dropped, such as for `x0`
            turns.pending = turns.pending[:0]
        progress, points = run.nfev / min(self.evaluations, run.budget), []
        for _ in range(self._batch_size(run, history)):
            if (x := turns.next_point(run, history, progress, rng)) is None:
                break
            points.append(x)
        # If no point is new, an asynchronous run may yet have dropped some that seem pending.
        x = np.array(points) if points else turns.pending
        return x if len(x) else None

    @hookimpl
    def receive(self, run: Run, points: Points) -> Rows:
        claims, members = np.full(len(points), REJECTED), run.population
        if self.flat_value is not None and self.flat is None:
            self.flat = points.f.item() == self.flat_value
            return claims
        best_first, worst_first = (
            points.key.argsort(kind="stable"),
            members.key.argsort(kind="stable")[::-1],
        )
        for point, row in zip(best_first, worst_first, strict=False):
            if points.key[point] < members.key[row]:
                claims[point] = row
        return claims

    def _batch_size(self, run: Run, history: History) -> int:
        if run.in_flight:
            return 1
        self.workers = self.workers or run.workers
        # With very many workers, the model would otherwise spend the budget before it has learnt.
        return min(self.batch or min(self.workers, len(history.f)), run.remaining)

    def _leaves_it_to_descents(self, run: Run) -> bool:
        if not self.unless_smooth or self.flat:
            return False
        real = run.box.smooth[run.box.width > 0]
        # A model never lands within the tolerance of an equality in real variables.
        return bool(real.any() if run.population.equalities.shape[1] else real.all())

    def _test_of_flatness(self, run: Run, history: History) -> Floats | None:
        """Once, when two values have tied: the best point, moved a little in all variables."""
        if self.flat_value is not None or not history.has_tie():
            return None
        self.flat_value, unit = run.best.f, run.box.to_unit(run.best.x)
        steps = _SMALL_STEP * np.geomspace(1, 0.5, run.dim)  # equal ones could cancel in a sum
        return run.box.from_unit(unit + np.where(unit < 0.5, steps, -steps))[None]

    def _without_repeats(self, run: Run, x: Floats, rng: Generator) -> Floats:
        if not (self.history and self.turns) or self._leaves_it_to_descents(run):
            return x
        return self.turns.without_repeats(run, self.history, run.box.clip(x), rng)
