"""Single evaluated points, and the distances between points."""

import math

import attrs
import numpy as np

from diffolve import Box, Floats, Points, Rows

RESOLUTION = 1e-7
"""The least distance that matters, in box widths."""


@attrs.frozen(eq=False)
class Spot:
    """An evaluated point. One that failed has an infinite value and violation."""

    x: Floats
    f: float = math.inf
    violation: float = math.inf

    @classmethod
    def of(cls, points: Points, row: int) -> "Spot":
        f = points.f.item(row)
        return cls(points.x[row].copy(), f, points.violation.item(row) if f < math.inf else f)

    @classmethod
    def best_of(cls, points: Points) -> "Spot":
        return cls.of(points, ranking(points).item(0))

    @property
    def rank(self) -> tuple[float, float]:
        return self.violation, self.f


def dimension(box: Box) -> int:
    """The number of variables that are not fixed."""
    return int(np.count_nonzero(box.width))


def ranking(points: Points) -> Rows:
    """The rows from best to worst, whatever the run's constraint handling steers by."""
    if points.key is points.f:
        return points.f.argsort(kind="stable")
    return np.lexsort((points.f, points.violation, points.f == np.inf))


def distances(box: Box, points: Floats, x: Floats) -> Floats:
    """How far each of the points is from x, in box widths."""
    steps = box.shortest(points - x) / box.unit
    lengths: Floats = np.sqrt(np.einsum("...i,...i", steps, steps))
    return lengths


def distance(box: Box, x: Floats, other: Floats) -> float:
    return math.hypot(*(box.shortest(x - other) / box.unit).tolist())


def between(box: Box, x: Floats, ends: Floats, shares: Floats) -> Floats:
    """The points at these shares of the way from x to each of the ends, end by end."""
    steps = box.shortest(ends - x).reshape(-1, 1, len(x))
    return box.clip((x + shares[:, None] * steps).reshape(-1, len(x)))
