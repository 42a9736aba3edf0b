"""Where local searches start: at the low points of a sample, and near minima already found.

A sample gathers until it has its `size`. Its points that are better than all their neighbours then
join the queue, and the next sample is twice as large.
"""

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Box, Floats, Points, Run, component, hookimpl
from diffolve_optima.spots import Spot

_LARGEST_SAMPLE = 8192
_MOST_ENDS = 2048


@component
class Redraw:
    """A new uniform point in place of each mutant, which makes a generation a plain sample."""

    @hookimpl
    def mutate(self, run: Run, parents: Points, rng: Generator) -> Floats:
        return run.box.from_unit(rng.random(parents.x.shape))


@attrs.define(eq=False)
class Sample:
    size: int
    tables: list[Floats] = attrs.field(factory=list)
    """Rows of coordinates, violation and value."""
    ends: list[Floats] = attrs.field(factory=list)
    """Such rows for where recent searches ended. No start is needed beside them."""
    queue: list[Floats] = attrs.field(factory=list)
    """Such rows for the starts, with the distance to their neighbours added. The best is last."""

    @property
    def missing(self) -> int:
        return self.size - sum(map(len, self.tables))

    def add(self, points: Points) -> None:
        if self.missing > 0:
            self.tables.append(np.column_stack([points.x, points.violation, points.f]))

    def note_end(self, spot: Spot) -> None:
        self.ends.append(np.append(spot.x, spot.rank))
        del self.ends[:-_MOST_ENDS]

    def choose_starts(self, box: Box, known: Floats) -> None:
        from scipy.spatial import cKDTree

        sample, self.tables = np.concatenate(self.tables), []
        self.size = min(2 * self.size, _LARGEST_SAMPLE)
        known = np.column_stack([known, np.full((len(known), 2), -np.inf)])
        table = np.vstack([known, *self.ends, sample])
        ranks = np.lexsort((table[:, -1], table[:, -2], table[:, -1] == np.inf)).argsort()
        shares = box.to_unit(table[:, :-2])
        shares[:, box.periodic] %= 1
        tree = cKDTree(shares, boxsize=np.where(box.periodic, 1.0, 3.0))
        own = np.arange(len(table) - len(sample), len(table))
        own = own[table[own, -1] < np.inf]
        count = min(int(np.count_nonzero(box.width)) + 2, len(table))
        gaps, rows = tree.query(shares[own], range(1, count + 1))
        lowest = ranks[rows].min(axis=1) >= ranks[own]
        starts = np.column_stack([table[own], np.asarray(gaps)[:, -1]])[lowest]
        self.queue = list(starts[ranks[own][lowest].argsort()[::-1]])

    def next_start(self) -> tuple[Spot, float]:
        *x, violation, f, gap = self.queue.pop().tolist()
        return Spot(np.array(x), f, violation), gap
