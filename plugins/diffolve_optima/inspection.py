"""The check that a local search has ended at a minimum, which also measures how exact it is.

Probes go out along both directions of each smooth variable, ten times further in each round. A
direction is left once it has risen, since what lies beyond belongs to another basin.
"""

import math

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Box, Floats, Mask, Points, Run
from diffolve_optima.spots import FAR, RESOLUTION, Spot

_MARGIN = 4  # times the first change in value that the probes see
_SMOOTH = 30  # over ten times the distance, a kink bends 10 times as much and a bowl 100 times


@attrs.define(eq=False)
class Inspection:
    spot: Spot
    level: Mask
    """For each variable upwards and then downwards, whether the probes have yet to rise."""
    reach: float = RESOLUTION
    margin: float = 0.0
    bends: list[float] = attrs.field(factory=list)
    """The greatest second difference of each of the two rounds after the margin was measured."""
    lower: Spot | None = None
    """A clearly lower point with no hill before it, which shows that the spot is no minimum."""
    done: bool = False

    @classmethod
    def of(cls, box: Box, spot: Spot) -> "Inspection":
        return cls(spot, np.ones(2 * len(box.smooth_rows), bool))

    @property
    def is_flat(self) -> bool:
        return bool(self.level.any())

    @property
    def is_smooth(self) -> bool:
        """False at a kink or an edge, where probes along the variables can miss the way down."""
        return len(self.bends) == 2 and _SMOOTH * self.bends[0] <= self.bends[1] < math.inf

    def ask(self, run: Run, rng: Generator) -> Floats:
        steps = self.reach * np.diag(run.box.width)[run.box.smooth]
        return run.box.clip(self.spot.x + np.vstack([steps, -steps]))

    def tell(self, run: Run, points: Points, bar: float) -> None:
        rises = points.f - self.spot.f
        walled = np.concatenate(
            [
                (points.x == end)[:, run.box.smooth].diagonal(-len(rises) // 2 * side)
                for side, end in enumerate(run.box.walls[::-1])
            ]
        )
        if not self.margin:
            self.margin = _MARGIN * float(abs(rises[np.isfinite(rises)]).max(initial=0))
        elif len(self.bends) < 2:
            bends = np.where(walled, np.nan, rises).reshape(2, -1).sum(axis=0)
            self.bends.append(float(np.fmax.reduce(abs(bends), initial=0)))
        rises = np.where(points.violation > 0, np.inf, rises)
        falls = np.where(self.level, rises, 0.0)
        if falls.min() < -self.margin:
            self.lower = Spot.of(points, int(falls.argmin()))
        self.level &= (rises <= self.margin) & ~walled
        finished = len(self.bends) == 2 and not self.is_flat
        self.done = finished or self.lower is not None or self.reach > FAR
        self.reach *= 10
