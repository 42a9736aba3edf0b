"""Draws candidates for the next point, and finds the one of most promise.

A model that predicts well is searched thoroughly. On a rough f, such a search would only find the
model's errors: corners of the box, and tiny steps from a lucky point. There the model merely picks
one of a few random points near the best ones.
"""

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
_DRAWS = 30  # the candidates on a rough f
_SPREAD = 3.6  # their deviation in the model's widths, times the number of points so far
_SPREAD_LIMITS = (0.03, 0.3)
_LEAST_WHOLE_SPREAD = 0.6  # so that an integer with few values still moves
_NEW_CHOICE = 0.15  # the chance that a choice is drawn again
_TRIES_FOR_A_NEW_POINT = (30, 1000, 30_000)


@attrs.frozen(eq=False)
class Region:
    """Where to look for the next point, and how to rate the candidates."""

    promise: Promise
    starts: Floats
    """Points around which candidates are drawn. Only their `free` variables change."""
    free: Mask
    lower: Floats
    upper: Floats

    def most_promising(self, run: Run, taken: set[bytes], rng: Generator) -> Floats | None:
        """A point that is not `taken`, or None if no candidate is new."""
        if self.promise.rough:
            spread = np.clip(_SPREAD / len(taken), *_SPREAD_LIMITS) * self.promise.width
            if len(x := self._best_new(run, self._scattered(run.box, spread, rng), taken)):
                return np.asarray(x[0])
        reach, x = _LONGEST_STEP * self.promise.width, np.empty((0, run.dim))
        uniform = rng.uniform(self.lower, self.upper, (_UNIFORM, run.dim))
        drawn = np.where(self.free, uniform, self.starts[0])
        drawn = np.vstack([drawn, self._around(run.box, self.starts, _NEIGHBOURS, reach, rng)])
        for later in range(_ROUNDS + 1):
            if later:
                drawn = self._around(run.box, x, _PER_ROUND, reach, rng)
                reach /= 2
            if not len(x := self._best_new(run, np.vstack([x, drawn]), taken)):
                return None
        return np.asarray(x[0])

    def _best_new(self, run: Run, x: Floats, taken: set[bytes]) -> Floats:
        """The few candidates of most promise that are not `taken`, clipped to the region."""
        x = x.clip(self.lower, self.upper)
        new = are_new(unit := features(run, x), taken)
        return x[new][np.argsort(-self.promise.logarithm(unit[new]), kind="stable")[:_KEPT]]

    def _scattered(self, box: Box, spread: float, rng: Generator) -> Floats:
        """Copies of the starts, with a normal step in every ordered variable."""
        x = box.snap(self.starts[rng.integers(len(self.starts), size=_DRAWS)])
        deviations = np.maximum(spread * box.width, _LEAST_WHOLE_SPREAD * box.integers)
        moved = x + deviations * rng.standard_normal(x.shape)
        moved = 2 * moved.clip(self.lower, self.upper) - moved  # mirrored at the bounds
        moved = np.where(box.unordered, box.from_unit(rng.random(x.shape)), moved)
        changed = ~box.unordered | (rng.random(x.shape) < _NEW_CHOICE)
        return np.where(changed & self.free, moved, x)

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
