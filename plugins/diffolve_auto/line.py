"""A search along one direction, one point at a time."""

import attrs
import numpy as np

from diffolve import Floats

_SUFFICIENT_DECREASE = 1e-4
_MOST_TRIES = 12


@attrs.define(eq=False)
class Line:
    """Fits a parabola to the slope and the latest value, and tries its vertex next."""

    step: Floats
    slope: float
    """The change in merit that the linear model expects of the whole step."""
    length: float
    may_grow: bool
    tries: int = 0
    found: tuple[Floats, Floats, float] | None = None
    """The best acceptable point so far, its row, and its change in merit."""

    def goes_on_after(self, x: Floats, row: Floats, change: float) -> bool:
        expected = self.length * self.slope
        vertex = expected / (2 * (expected - change)) if change > expected else np.inf
        better = change < (self.found[2] if self.found else _SUFFICIENT_DECREASE * expected)
        self.tries += 1
        if better:
            self.found = (x, row, change)
            self.length *= min(vertex, 4.0)
            return self.may_grow and vertex >= 1.5 and self.tries < _MOST_TRIES
        self.length *= min(max(vertex, 0.05), 0.5)
        return self.found is None and self.tries < _MOST_TRIES
