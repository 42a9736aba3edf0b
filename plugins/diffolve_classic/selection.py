"""Selections in which a trial need not take its own parent's row.

`Oldest` keeps a cursor, which names the next row to overwrite and wraps round as the size changes.
"""

from typing import ClassVar

import attrs
import numpy as np

from diffolve import REJECTED, Box, Floats, Points, Rows, Run, component, hookimpl

_BLOCK_DISTANCES = 1 << 17
_UNDERFLOW = 1e-290


@component
class Crowding:
    """A trial replaces the member nearest to it, if it is no worse (Thomsen 2004).

    Distance is Euclidean, with each variable as a share of its box width. Members stay spread
    over several optima. A generation compares every trial with every member.
    """

    @hookimpl
    def select(self, run: Run, trials: Points) -> Rows:
        rivals = nearest_rows(run.box, trials.x, run.population.x)
        return np.where(trials.key <= run.population.key[rivals], rivals, REJECTED)


def nearest_rows(box: Box, points: Floats, members: Floats) -> Rows:
    """For each point, the row of the nearest member, with each variable measured in box widths."""
    if box.has_periodic:
        gaps = ((box.unrolled(members, point) - point) / box.unit for point in points)
        return np.array([np.vecdot(each, each).argmin() for each in gaps])
    if len(points) == 1:  # as under immediate update, where this is several times as fast
        offsets = members - points
        offsets /= box.unit
        squares = np.vecdot(offsets, offsets)
        row: Rows = squares.argmin(keepdims=True)
        if squares.item(row.item()) > _UNDERFLOW:
            return row
    from scipy.spatial.distance import cdist

    # Measured from a member and rescaled, so that a gathered population keeps its digits.
    places = np.concatenate([points, members]) - members[0]
    places /= box.unit
    places /= max(places.max(), -places.min()) or 1.0
    points, members = places[: len(points)], places[len(points) :]
    rows = max(1, _BLOCK_DISTANCES // len(members))
    blocks = (points[start : start + rows] for start in range(0, len(points), rows))
    return np.concatenate([cdist(block, members, "sqeuclidean").argmin(axis=1) for block in blocks])


@component
class Oldest:
    """A trial no worse than its parent overwrites the rows in turn (Stanovov and Semenkin 2024).

    The row that it takes is the one written longest ago, even if that holds a better point, so
    the population is the most recently accepted points.
    """

    cursor: int = attrs.field(init=False, default=0)
    asynchronous: ClassVar[bool] = True

    @hookimpl
    def on_start(self) -> None:
        self.cursor = 0

    @hookimpl
    def rows_at_stake(self, run: Run, targets: Rows) -> Rows:
        size, end = len(run.population.f), self.cursor + len(targets)
        rows = np.arange(self.cursor, end)
        return rows if end <= size else rows % size

    @hookimpl
    def select(self, run: Run, parents: Points, trials: Points) -> Rows:
        size = len(run.population.f)
        # A loop is faster than NumPy on the few trials that an immediate update brings at a time.
        rows, cursor = [], self.cursor % size
        for wins in (trials.key <= parents.key).tolist():
            rows.append(cursor if wins else -1)
            cursor = (cursor + wins) % size
        self.cursor = cursor
        return np.array(rows, np.intp)
