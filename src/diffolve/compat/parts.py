"""Components for the habits of SciPy's algorithm that no registered part has."""

from collections.abc import Generator
from typing import ClassVar

import attrs
import numpy as np

from diffolve import Floats, Points, Rows, Run, component, hookimpl


@component
class Lampinen:
    """Greedy, but an infeasible trial must be no worse in every constraint (Lampinen 2002)."""

    @hookimpl
    def select(self, targets: Rows, parents: Points, trials: Points) -> Rows:
        no_worse = (trials.inequalities <= parents.inequalities).all(axis=1)
        return np.where(no_worse & (trials.key <= parents.key), targets, -1)


@component
class _Rounding:
    """Rounds coordinates to about 1e-16 of the box's width, as SciPy's unit cube does.

    A relative `tol` is met at a minimum of 0 only once the values are equal. Near x = 0, floats
    are so dense that this would take ten times as many generations.
    """

    shift: Floats = attrs.field(init=False, factory=lambda: np.zeros(()))

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.shift = np.asarray((run.box.high - run.box.low) / 2)

    def _rounded(self, x: Floats) -> Floats:
        rounded: Floats = x + self.shift
        rounded -= self.shift
        return rounded


@component
class RoundAndRedraw(_Rounding):
    """SciPy's repair: round, and draw a violating coordinate again on its whole range."""

    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def repair(self, run: Run, x: Floats, rng: np.random.Generator) -> Floats:
        box, x = run.box, self._rounded(x)
        if not box.contains(x):
            np.copyto(x, box.from_unit(rng.random(x.shape)), where=box.outside(x))
        return x


@component
class RoundTrials(_Rounding):
    """Rounds the trials as SciPy does, where a repair other than `RoundAndRedraw` is in use."""

    reads_only_donors: ClassVar[bool] = True

    @hookimpl(wrapper=True)
    def crossover(self) -> Generator[None, Floats, Floats]:
        return self._rounded((yield))
