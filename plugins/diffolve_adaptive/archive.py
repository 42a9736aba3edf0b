"""Parents that lost to their trials, kept as extra donors."""

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Floats, random_rows


@attrs.define(eq=False)
class Archive:
    """The first `count` rows of `x`."""

    x: Floats
    count: int = 0

    def add(self, points: Floats, capacity: int, trim: bool, rng: Generator) -> None:
        """Append while there is room. Then each newcomer overwrites a random entry.

        With `trim`, what stays is instead a uniform subset of all entries and newcomers.
        """
        if len(self.x) < capacity:
            self.x = np.pad(self.x, ((0, capacity - len(self.x)), (0, 0)))
        if self.count < capacity:
            fitting = points[: capacity - self.count]
            self.x[self.count : self.count + len(fitting)] = fitting
            self.count += len(fitting)
            points = points[len(fitting) :]
        n = len(points)
        if trim:  # reservoir sampling
            rows = (rng.random(n) * np.arange(capacity + 1, capacity + 1 + n)).astype(np.intp)
            self.x[rows[rows < capacity]] = points[rows < capacity]
        elif capacity:
            self.x[random_rows(rng, capacity, n)] = points
