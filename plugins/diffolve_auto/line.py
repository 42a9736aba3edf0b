"""The line search of a descent, which tries one point at a time.

The next point to try is always `length` times `step` from the start. `found` stays None until a
point has lowered the merit enough, and is the best such point afterwards.
"""

import attrs
import numpy as np

from diffolve import Floats

_SUFFICIENT_DECREASE = 1e-4
_MOST_TRIES = 12
_WORTHWHILE = 0.1  # of the gain so far
_MOST_GROWTH = 4.0


@attrs.define(eq=False)
class Line:
    """A line search that fits a parabola round the best length so far, and tries its vertex."""

    step: Floats
    slope: float
    """The change in merit that the linear model expects of the whole step."""
    length: float
    may_grow: bool
    """Whether to go on after the first acceptable point, while the parabola promises more."""
    tries: int = 0
    found: tuple[Floats, Floats, float] | None = None
    """The best acceptable point so far, its f and constraint values, and its change in merit."""
    changes: dict[float, float] = attrs.field(factory=lambda: {0.0: 0.0})
    """The change in merit at each length that was tried."""

    @classmethod
    def downhill(cls, step: Floats, slope: float, longest: float, may_grow: bool) -> "Line | None":
        """A search along `step`, or None unless that leads down."""
        if not -np.inf < slope < 0:
            return None
        return cls(step, slope, float(min(1.0, longest / abs(step).max())), may_grow)

    def goes_on_after(self, x: Floats, row: Floats, change: float) -> bool:
        """Take in the point that was tried, and tell whether another length is worth a try."""
        expected = self.length * self.slope
        self.tries += 1
        self.changes[self.length] = change
        if change < (self.found[2] if self.found else _SUFFICIENT_DECREASE * expected):
            self.found = (x, row, change)
        if self.found is None:
            vertex = expected / (2 * (expected - change)) if change > expected else 1.0
            self.length *= min(max(vertex, 0.05), 0.5)
            return self.tries < _MOST_TRIES
        if not self.may_grow or self.tries >= _MOST_TRIES or min(self.changes.values()) == 0:
            return False
        self.length, promise = self._vertex()
        return promise > -_WORTHWHILE * self.found[2]

    def _vertex(self) -> tuple[float, float]:
        """The next length, and how much it should gain on the best one."""
        lengths = sorted(self.changes)
        values = [self.changes[each] for each in lengths]
        best = values.index(min(values))
        at, last = lengths[best], best == len(lengths) - 1
        if best == 1 and (last or lengths[2] > 3 * at or values[2] == np.inf):
            bend = (values[1] / at - self.slope) / at
            slope = self.slope + 2 * bend * at
        else:
            first = max(best - 1 - last, 0)
            (a, b, c), (fa, fb, fc) = lengths[first : first + 3], values[first : first + 3]
            bend = ((fc - fb) / (c - b) - (fb - fa) / (b - a)) / (c - a)
            slope = (fb - fa) / (b - a) + bend * (2 * at - a - b)
        most = (_MOST_GROWTH - 1) * at if last else (lengths[best + 1] - at) / 2
        move = min(-slope / (2 * bend), most) if bend > 0 else most
        return at + move, -move * (slope + bend * move)
