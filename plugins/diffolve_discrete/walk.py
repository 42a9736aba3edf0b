"""A Metropolis walk that sets its own temperature, and its own price for broken constraints.

A score is a point's value and its violation, and its energy is the value plus the price times the
violation. The temperature follows the rises in energy that the walk has lately seen, so no shift or
scale of the objective or of the constraints changes its course.
"""

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Floats

_RISES_KEPT = 1024
_ROUNDING = 1e-14  # as between two ways to write one tour
_PRICE_UP, _PRICE_DOWN, _PRICE_RANGE = 1.1, 0.95, 1e6


@attrs.define(eq=False)
class Walk:
    """The point where a Metropolis walk stands, its temperature, and its price of violation."""

    x: Floats = attrs.Factory(lambda: np.empty(0))
    score: Floats = attrs.Factory(lambda: np.empty(0))
    temperature: float = 0.0
    recent_rises: Floats = attrs.Factory(lambda: np.empty(0))
    first_price: float = 0.0
    markup: float = 1.0
    """The factor on `first_price`, which rises while the walk is infeasible and else falls."""

    @np.errstate(all="ignore")
    def rises(self, scores: Floats) -> Floats:
        """How much more energy these points have than the walk's own. Never NaN."""
        change = scores - self.score
        change[(scores == self.score) | (abs(change) < _ROUNDING * abs(self.score))] = 0.0
        rises, breach = change.T
        if not breach.any():
            return np.asarray(rises)
        if not self.first_price and (telling := np.isfinite(change).all(1) & (breach != 0)).any():
            value, violation = np.median(abs(change[telling]), axis=0).tolist()
            self.first_price = 2 * (value or 1.0) / violation
        rises = rises + (self.first_price or 1.0) * self.markup * breach
        return np.where(np.isnan(rises), np.inf, rises)

    @np.errstate(all="ignore")
    def step(self, x: Floats, scores: Floats, level: float, heat: float, rng: Generator) -> int:
        """Go to the best neighbour if it is better, or else to one that passes Metropolis's test.

        A small rise is one within the lowest `level` of recent ones, and the temperature is `heat`
        times the greatest such. Returns how many of these neighbours fell, or rose that little.
        """
        rises = self.rises(scores)
        recent = np.concatenate([rises[(rises > 0) & (rises < np.inf)], self.recent_rises])
        self.recent_rises = recent = recent[:_RISES_KEPT]
        rank = int(level * len(recent))
        small = np.partition(recent, rank).item(rank) if len(recent) else 0.0
        self.temperature = heat * small
        passing = (rises <= self.temperature * rng.standard_exponential(len(rises))).nonzero()[0]
        if len(passing):
            row = rises.argmin() if rises.min() < 0 else passing[rng.integers(len(passing))]
            self.x, self.score = x[row].copy(), scores[row].copy()
        markup = self.markup * (_PRICE_UP if self.score[1] else _PRICE_DOWN)
        self.markup = min(max(markup, 1 / _PRICE_RANGE), _PRICE_RANGE) if self.first_price else 1.0
        return int(np.count_nonzero((rises <= small) & (rises != 0)))
