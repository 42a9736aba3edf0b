"""The distinct minima found so far.

`minima` is sorted by value and holds only those that are wanted, and `x` has a row for each. The
bar only ever falls, so a minimum that was dropped is never wanted again.
"""

import bisect
import math

import attrs
import numpy as np

from diffolve import Box, Floats
from diffolve_optima.spots import distances


@attrs.define(eq=False)
class Minimum:
    """A feasible point that has passed its inspection."""

    x: Floats
    f: float
    margin: float
    """A difference in value that means nothing here, since the least step makes as much."""
    valley: bool
    """Whether it stands for a connected set of equal minima."""
    number: int = -1
    """How many minima entered the archive before it."""

    def is_level_with(self, other: "Minimum") -> bool:
        return abs(self.f - other.f) <= max(self.margin, other.margin)


@attrs.define(eq=False)
class Archive:
    within: float | None
    size: int
    x: Floats
    minima: list[Minimum] = attrs.field(factory=list)
    entered: int = 0
    bar: float = math.inf
    """The value above which a minimum is not wanted."""

    def nearest(self, box: Box, x: Floats, count: int) -> list[Minimum]:
        """Up to `count` minima, from the nearest to x outwards."""
        gaps = distances(box, self.x, x)
        rows = gaps.argpartition(count)[:count] if len(gaps) > count else np.arange(len(gaps))
        return [self.minima[row] for row in rows[gaps[rows].argsort(kind="stable")]]

    def add(self, new: Minimum, replaced: list[int]) -> None:
        """Enter a minimum in place of those with the `replaced` numbers."""
        if replaced:
            stays = [each.number not in replaced for each in self.minima]
            self.minima = [each for each in self.minima if each.number not in replaced]
            self.x = self.x[stays]
        new.number, self.entered = self.entered, self.entered + 1
        row = bisect.bisect(self.minima, new.f, key=_value)
        self.minima.insert(row, new)
        self.x = np.insert(self.x, row, new.x, axis=0)
        self._cut()

    def _cut(self) -> None:
        best = self.minima[0]
        self.bar = math.inf if self.within is None else best.f + (self.within or best.margin)
        if len(self.minima) >= self.size:
            self.bar = min(self.bar, self.minima[self.size - 1].f)
        count = min(bisect.bisect(self.minima, self.bar, key=_value), self.size)
        del self.minima[count:]
        self.x = self.x[:count]


def _value(minimum: Minimum) -> float:
    return minimum.f
