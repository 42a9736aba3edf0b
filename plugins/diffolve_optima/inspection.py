"""The check that a local search has ended at a minimum, which also measures how exact it is.

Probes go out along both directions of each smooth variable, ten times further in each round. A
direction is left once it has risen, since what lies beyond belongs to another basin.
"""

import math

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Box, Floats, Mask, Points, Run
from diffolve_optima.archive import Minimum
from diffolve_optima.spots import RESOLUTION, Spot

# In box widths: the last probes, the widest step of a rounded value, and the range of a blur.
_FURTHEST = 0.09
_WIDEST_ROUNDING = 2e-3
_LEAST_VALLEY, _SURELY_VALLEY = 3e-4, 0.03

_MARGIN = 4  # times the first change in value that the probes see
_SMOOTH = 30  # over ten times the distance, a kink bends 10 times as much and a bowl 100 times
_HOPELESS = 1000  # margins above the bar


@attrs.define(eq=False)
class Inspection:
    """Probes round the end of a local search."""

    spot: Spot
    level: Mask
    """For each variable upwards and then downwards, whether the probes have yet to rise."""
    reach: float = RESOLUTION
    margin: float = 0.0
    blur: float = RESOLUTION
    """The furthest that any direction stayed level."""
    bends: list[float] = attrs.field(factory=list)
    """The greatest second difference of each of the two rounds after the margin was measured."""
    lower: Spot | None = None
    """A clearly lower point with no hill before it, which shows that the spot is no minimum."""
    hopeless: bool = False
    done: bool = False

    @classmethod
    def of(cls, box: Box, spot: Spot) -> "Inspection":
        return cls(spot, np.ones(2 * len(box.smooth_rows), bool))

    @property
    def is_flat(self) -> bool:
        return bool(self.level.any())

    @property
    def is_smooth(self) -> bool:
        """False at a kink or beside failures, where these probes can miss the way down."""
        if len(self.bends) < 2:
            return not self.margin
        near, far = self.bends
        return far < self.margin or _SMOOTH * near <= far < math.inf

    def minimum(self) -> Minimum:
        margin = max(self.margin, 4 * math.ulp(self.spot.f) if self.spot.f > -math.inf else 0.0)
        # A rotated bowl stays level for longer along its flattest axis than along any variable.
        blur = min(max(30 * self.blur, _LEAST_VALLEY), _SURELY_VALLEY)
        return Minimum(self.spot.x, self.spot.f, margin, blur, self.is_flat)

    def ask(self, run: Run, rng: Generator) -> Floats:
        return run.box.clip(self._probes(run.box))

    def _probes(self, box: Box) -> Floats:
        steps = self.reach * np.diag(box.width)[box.smooth]
        return self.spot.x + np.vstack([steps, -steps])

    def tell(self, run: Run, points: Points, bar: float) -> None:
        rises = np.where(points.f == self.spot.f, 0.0, points.f - self.spot.f)  # also at -inf
        probes = self._probes(run.box)
        walled = ((probes < run.box.walls[0]) | (probes > run.box.walls[1])).any(axis=1)
        if not self.margin:
            self._measure_margin(abs(rises[np.isfinite(rises) & (rises != 0)]))
            self.hopeless = 0 < _HOPELESS * self.margin < self.spot.f - bar
        elif len(self.bends) < 2:
            bends = np.where(walled, np.nan, rises).reshape(2, -1).sum(axis=0)
            self.bends.append(float(np.fmax.reduce(abs(bends), initial=0)))
        rises = np.where(points.violation > 0, np.inf, rises)
        falls = np.where(self.level, rises, 0.0)
        if falls.min() < -self.margin:
            self.lower = Spot.of(points, int(falls.argmin()))
        self.level &= (rises <= self.margin) & ~walled
        if self.is_flat:
            self.blur = self.reach
        passed = (
            not (self.is_flat or (self.margin and len(self.bends) < 2)) or self.reach >= _FURTHEST
        )
        self.done = passed or self.hopeless or self.lower is not None
        if not self.done:
            self.reach *= 10

    def _measure_margin(self, changes: Floats) -> None:
        """After ties, the least change is a rounding step. Far out, it is the edge of a plateau."""
        if len(changes) and self.reach < _WIDEST_ROUNDING:
            self.margin = (
                _MARGIN * (changes.max() if self.reach == RESOLUTION else changes.min()).item()
            )
