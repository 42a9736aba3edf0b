"""Where hunts start: at the low points of a sample, in funnels, or near or far from known minima.

A start is a point and the size of the first steps from it, in box widths.
"""

import math
from typing import TypeAlias

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Box, Floats, Points, Rows, Run, component, hookimpl
from diffolve_optima.archive import Archive
from diffolve_optima.spots import Spot, dimension, distances

Start: TypeAlias = tuple[Floats, float]

_LARGEST_SAMPLE = 8192
_NEIGHBOURS = 3
_MOST_ENDS = 2048
_MOST_FUNNELS = 64
_FUNNEL_RADIUS = 0.05  # in box widths, for each variable
_NUDGE = 1e-5  # in box widths


@component
class Redraw:
    """A new uniform point in place of each mutant, which makes a generation a plain sample."""

    @hookimpl
    def mutate(self, run: Run, parents: Points, rng: Generator) -> Floats:
        return run.box.from_unit(rng.random(parents.x.shape))


@attrs.define(eq=False)
class Sample:
    """Gathers evaluated points, and queues those that are better than their neighbours."""

    size: int
    """The least number of points from which the queue is refilled. It doubles each time."""
    tables: list[Floats] = attrs.field(factory=list)
    """Rows of coordinates, violation and value."""
    ends: list[Floats] = attrs.field(factory=list)
    """Such rows for where recent hunts ended, since no start is needed beside those."""
    queue: list[Floats] = attrs.field(factory=list)
    """Rows of coordinates and the distance to the neighbours. The best is last."""

    @property
    def gathered(self) -> int:
        return sum(map(len, self.tables))

    def add(self, points: Points) -> None:
        if self.gathered < _LARGEST_SAMPLE:
            self.tables.append(np.column_stack([points.x, points.violation, points.f]))

    def note_end(self, end: Spot) -> None:
        self.ends.append(np.append(end.x, end.rank))
        del self.ends[:-_MOST_ENDS]

    def refill(self, box: Box, minima: Floats) -> None:
        sample, self.tables = np.concatenate(self.tables), []
        self.size = min(2 * self.size, _LARGEST_SAMPLE)
        known = np.column_stack([minima, np.full((len(minima), 2), -np.inf)])
        table = np.vstack([sample, known, *self.ends])
        x, violation, f = table[:, :-2], table[:, -2], table[:, -1]
        ranks = np.lexsort((f, violation, f == np.inf)).argsort()
        valued = np.flatnonzero(sample[:, -1] < np.inf)
        gaps, neighbours = nearest_rows(box, x, valued)
        lowest = ranks[neighbours].min(axis=1) >= ranks[valued]
        rows = np.column_stack([x[valued], gaps[:, -1]])[lowest]
        self.queue = list(rows[ranks[valued][lowest].argsort()[::-1]])

    def next_start(self, box: Box) -> Start:
        row = self.queue.pop()
        return row[:-1], max(row.item(-1) / math.sqrt(dimension(box)) / 2, _NUDGE)


def nearest_rows(box: Box, x: Floats, rows: Rows) -> tuple[Floats, Rows]:
    """For each of these rows of x, the distances and the rows of itself and its neighbours."""
    from scipy.spatial import cKDTree

    shares, periods = box.to_unit(x), None
    if box.has_periodic:
        # A period of 3 is too long to matter in the unit cube.
        periods = np.where(box.periodic, 1.0, 3.0)
        shares %= periods
    # With many variables an exact search would compare all pairs.
    slack = max(dimension(box) - 3, 0) / 4
    places = np.arange(min(_NEIGHBOURS + 1, len(x))) + 1
    gaps, neighbours = cKDTree(shares, boxsize=periods).query(shares[rows], places, eps=slack)
    return np.asarray(gaps), np.asarray(neighbours)


@attrs.define(eq=False)
class Funnels:
    """The regions in which CMA-ES has ended above the bar. Their floor may hide a lower minimum."""

    lowest: list[Spot] = attrs.field(factory=list)
    tries: list[int] = attrs.field(factory=list)

    def note_end(self, box: Box, end: Spot, archive: Archive) -> None:
        gaps = distances(box, self._x(box), end.x)
        if gaps.min(initial=np.inf) > _FUNNEL_RADIUS * math.sqrt(dimension(box)):
            self.lowest.append(end)
            self.tries.append(0)
        elif end.f < self.lowest[row := int(gaps.argmin())].f:
            self.lowest[row] = end
        if len(self.lowest) > _MOST_FUNNELS:
            worst = int(self._doubts(box, archive).argmax())
            del self.lowest[worst], self.tries[worst]

    def next_start(self, box: Box, archive: Archive, rng: Generator) -> Start:
        row = int(self._doubts(box, archive).argmin())
        self.tries[row] += 1
        return self.lowest[row].x, 10 ** rng.uniform(-2.3, -1)

    def _x(self, box: Box) -> Floats:
        return np.reshape([each.x for each in self.lowest], (-1, len(box.width)))

    def _doubts(self, box: Box, archive: Archive) -> Floats:
        """Least for a funnel that is low, far from the known minima, and little tried."""
        f = np.array([each.f for each in self.lowest])
        heights = f - min(f.min(), archive.bar)
        gaps = _gaps(box, self._x(box), archive).min(axis=1, initial=1.0)
        doubts: Floats = heights * np.add(self.tries, 1) / (gaps + _NUDGE)
        return doubts


def _gaps(box: Box, x: Floats, archive: Archive) -> Floats:
    """The distance from each row of x to each known minimum."""
    return distances(box, x[:, None], archive.x)


def remote(box: Box, archive: Archive, rng: Generator) -> Start:
    """Of some uniform points, the furthest from all known minima."""
    count = int(min(10 ** rng.uniform(1, 3), 1 + 20_000 / len(archive.x)))
    x = box.from_unit(rng.random((count, len(box.width))))
    gaps = _gaps(box, x, archive).min(axis=1)
    return x[gaps.argmax()], min(gaps.max() / math.sqrt(dimension(box)) / 3, 0.1) + _NUDGE


def hop(box: Box, archive: Archive, rng: Generator) -> Start:
    """A point beside a known minimum, at a distance of any order of magnitude."""
    scale = 10 ** (-0.5 - 4.5 * rng.random() ** 2)
    return nudged(box, archive.x[rng.integers(len(archive.x))], rng, scale), scale / 2


def cross(box: Box, archive: Archive, rng: Generator) -> Start:
    """Some coordinates of one known minimum, and the rest of another."""
    one, other = archive.x[rng.choice(len(archive.x), 2, replace=False)]
    taken = rng.permutation(len(one)) < rng.integers(1, len(one))
    return nudged(box, np.where(taken, one, other), rng), 100 * _NUDGE


def nudged(box: Box, x: Floats, rng: Generator, scale: float = _NUDGE) -> Floats:
    """A point near x. A descent could not leave x itself if that were a saddle."""
    return box.clip(x + scale * box.width * rng.standard_normal(len(x)))
