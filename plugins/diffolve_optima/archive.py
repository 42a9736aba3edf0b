"""The distinct minima found so far.

`minima` is sorted by value and holds only those that are wanted, and `x` and `floors` have a row
for each.
"""

import bisect
import math

import attrs
import numpy as np

from diffolve import Best, Box, Floats
from diffolve_optima.spots import Spot, distances


@attrs.define(eq=False)
class Minimum:
    """A feasible point that has passed its inspection."""

    x: Floats
    f: float
    margin: float
    """A difference in value that means nothing here, since the least step makes as much."""
    blur: float
    """How far it may be from an equal point of its own basin, in box widths, and be no valley."""
    valley: bool
    """Whether it stands for a connected set of equal minima."""
    constraints: Floats | None = None
    """Its inequalities and then its equalities, once they have been read in a constrained run."""

    @property
    def floor(self) -> float:
        return self.f - self.margin

    def is_level_with(self, other: "Minimum") -> bool:
        return self.f == other.f or abs(self.f - other.f) <= max(self.margin, other.margin)


@attrs.define(eq=False)
class Archive:
    """The best `size` minima that are at most `within` above the best."""

    within: float | None
    size: int
    x: Floats
    minima: list[Minimum] = attrs.field(factory=list)
    floors: Floats = attrs.field(factory=lambda: np.zeros(0))
    valleys: list[Minimum] = attrs.field(factory=list)
    bar: float = math.inf
    """The value above which a minimum is not wanted."""

    def nearest(self, box: Box, x: Floats, count: int) -> list[Minimum]:
        """Up to `count` minima, from the nearest to x outwards."""
        gaps = distances(box, self.x, x)
        rows = gaps.argpartition(count)[:count] if len(gaps) > count else np.arange(len(gaps))
        return [self.minima[row] for row in rows[gaps[rows].argsort(kind="stable")]]

    def is_beaten_by(self, best: Best) -> bool:
        """Whether the run's best point is clearly below all minima, and so none of them."""
        lowest = self.minima[0].floor if self.minima else math.inf
        return best.feasible and best.f < lowest

    def add(self, new: Minimum, same: list[Minimum]) -> None:
        """Enter a minimum, given the known ones that no hill parts from it. The lowest stays."""
        same = [each for each in same if each in self.minima]
        if any(each.f < new.f and not each.is_level_with(new) for each in same):
            return  # a terrace may lead down to several minima, which it must not join
        kept = min([*same, new], key=_value)
        kept.valley |= new.valley
        for each in same:
            if each is not kept:
                row = self.minima.index(each)
                del self.minima[row]
                self.x, self.floors = np.delete(self.x, row, 0), np.delete(self.floors, row)
        if kept is new:
            row = bisect.bisect(self.minima, new.f, key=_value)
            self.minima.insert(row, new)
            self.x = np.insert(self.x, row, new.x, 0)
            self.floors = np.insert(self.floors, row, new.floor)
        self._cut()
        self.valleys = [each for each in self.minima if each.valley]

    def _cut(self) -> None:
        best = self.minima[0]
        self.bar = math.inf if self.within is None else best.f + (self.within or best.margin)
        if len(self.minima) >= self.size:
            self.bar = min(self.bar, self.minima[self.size - 1].f)
        count = min(bisect.bisect(self.minima, self.bar, key=_value), self.size)
        del self.minima[count:]
        self.x, self.floors = self.x[:count], self.floors[:count]


class Landmarks:
    """The places to which a search need not go on: the minima, and then where each hunt has got to.

    A search is near a landmark only if it has not got below its floor.
    """

    def __init__(self, archive: Archive, claims: list[Spot]) -> None:
        self._minima = len(archive.x)
        self._x = np.vstack([archive.x, *(each.x for each in claims)])
        self._floors = np.append(archive.floors, [each.f for each in claims])

    def withdraw(self, hunt: int) -> None:
        self._floors[self._minima + hunt] = math.inf

    def claim(self, hunt: int, spot: Spot) -> None:
        self._x[self._minima + hunt], self._floors[self._minima + hunt] = spot.x, spot.f

    def are_near(self, box: Box, spot: Spot, radius: float, only_minima: bool) -> bool:
        rows = slice(self._minima if only_minima else None)
        near = (distances(box, self._x[rows], spot.x) < radius) & (self._floors[rows] <= spot.f)
        return bool(near.any())


def _value(minimum: Minimum) -> float:
    return minimum.f
