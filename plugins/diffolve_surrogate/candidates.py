"""Draws candidates for the next point, and finds the one of most promise."""

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Box, Floats, Mask, Run
from diffolve_surrogate.history import are_new, features
from diffolve_surrogate.promise import Promise

_NEIGHBOURS, _UNIFORM = 200, 50  # the candidates of the first round
_ROUNDS, _KEPT, _PER_ROUND = 4, 4, 100
_LONGEST_STEP = 0.3  # of the model's width
_DECADES = 2.5  # from the longest steps to the shortest
_WHOLE_STEP = 0.7  # the chance that a step of an integer is made at least 1
_TRIES_FOR_A_NEW_POINT = (30, 1000, 30_000)


@attrs.frozen(eq=False)
class Region:
    """Where to look for the next point, and how to rate the candidates."""

    promise: Promise
    starts: Floats
    """Points around which candidates are drawn. They agree in all variables that are not `free`."""
    free: Mask
    lower: Floats
    upper: Floats

    def most_promising(self, run: Run, taken: set[bytes], rng: Generator) -> Floats | None:
        """A point that is not `taken`, found in rounds of ever shorter steps; or None."""
        reach, x = _LONGEST_STEP * self.promise.width, np.empty((0, run.dim))
        uniform = rng.uniform(self.lower, self.upper, (_UNIFORM, run.dim))
        drawn = np.where(self.free, uniform, self.starts[0])
        drawn = np.vstack([drawn, self._around(run.box, self.starts, _NEIGHBOURS, reach, rng)])
        for later in range(_ROUNDS + 1):
            if later:
                drawn = self._around(run.box, x, _PER_ROUND, reach, rng)
                reach /= 2
            x = np.vstack([x, drawn.clip(self.lower, self.upper)])
            new = are_new(unit := features(run, x), taken)
            if not new.any():
                return None
            x = x[new][np.argsort(-self.promise.logarithm(unit[new]), kind="stable")[:_KEPT]]
        point: Floats = x[0]
        return point

    def _around(self, box: Box, starts: Floats, n: int, reach: float, rng: Generator) -> Floats:
        """n copies of the starts, each changed in one or more variables by steps of any length."""
        x = box.snap(starts[rng.integers(len(starts), size=n)])
        draws = np.where(self.free, rng.random(x.shape), np.inf)
        changed = draws <= np.maximum(draws.min(axis=1), rng.random(n) ** 2)[:, None]
        lengths = reach * 10 ** (-_DECADES * rng.random((n, 1)) ** 1.5)
        steps = lengths * box.width * rng.standard_normal(x.shape)
        whole = box.integers & (rng.random((n, 1)) < _WHOLE_STEP)
        steps = np.where(whole, np.sign(steps) * np.maximum(abs(steps), 1), steps)
        moved = np.where(box.unordered, box.from_unit(rng.random(x.shape)), x + steps)
        return np.where(changed & self.free, moved, x)


def any_new_point(run: Run, taken: set[bytes], rng: Generator) -> Floats | None:
    """A random point that is not `taken`, or None if there seems to be none."""
    for tries in _TRIES_FOR_A_NEW_POINT:
        x = run.box.from_unit(rng.random((tries, run.dim)))
        if (new := are_new(features(run, x), taken)).any():
            point: Floats = x[new.argmax()]
            return point
    return None
