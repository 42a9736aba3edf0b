"""The parents that lost to their trials, which `current-to-pbest` keeps as extra donors.

One array has `room` rows for copies of the members, followed by the `count` entries. That layout
lets one `take` gather donors of both kinds. `fit` must be called before the other methods.
"""

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Floats, Rows
from diffolve_adaptive.ranks import any_rows


@attrs.define(eq=False)
class BeatenParents:
    """The beaten parents, of which it holds at most `rate` for each member."""

    rate: float
    storage: Floats
    room: int = 0
    count: int = 0

    def fit(self, members: int) -> None:
        """Adapt the capacity to the number of members. When that falls, the last entries go."""
        capacity = int(self.rate * members)
        self.count = min(self.count, capacity)
        if members > self.room:
            entries = self.storage[self.room : self.room + self.count]
            self.storage = np.pad(entries, ((members, capacity - self.count), (0, 0)))
            self.room = members

    def behind(self, x: Floats, rows: Rows) -> Floats:
        """The members `x` followed by the entries. Only the given rows are sure to be current."""
        size = len(x)
        pool = self.storage[self.room - size :]
        if rows.size < size:  # a few trials must not pay for copying every member
            needed = rows[rows < size]
            pool[needed] = x.take(needed, 0)
        else:
            pool[:size] = x
        return pool

    def add(self, points: Floats, members: int, trim: bool, rng: Generator) -> None:
        """Append points while there is space. After that, each overwrites a random entry.

        With `trim`, what stays is instead a uniform subset of all entries and newcomers.
        """
        entries, capacity = self.storage[self.room :], int(self.rate * members)
        if self.count < capacity:
            fitting, points = np.split(points, [capacity - self.count])
            entries[self.count : self.count + len(fitting)] = fitting
            self.count += len(fitting)
        n = len(points)
        if trim:  # reservoir sampling
            rows = (rng.random(n) * np.arange(capacity + 1, capacity + 1 + n)).astype(np.intp)
            entries[rows[rows < capacity]] = points[rows < capacity]
        elif capacity:
            entries[any_rows(rng, n, capacity)] = points
