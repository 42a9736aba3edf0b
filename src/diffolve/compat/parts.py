"""Components for the habits of SciPy's algorithm that no registered part has."""

from collections.abc import Generator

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
class BoxResolution:
    """Round trials to about 1e-16 of the box's width, as SciPy's unit cube does.

    A relative `tol` is met at a minimum of 0 only once the values are equal. Near x = 0, floats
    are so dense that this would take ten times as many generations.
    """

    shift: float | Floats = attrs.field(init=False, default=0.0)

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.shift = (run.box.high - run.box.low) / 2

    @hookimpl(wrapper=True)
    def crossover(self) -> Generator[None, Floats, Floats]:
        trials = yield
        return (trials + self.shift) - self.shift
