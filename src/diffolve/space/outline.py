"""What a result keeps of the variables in order to show them. It holds no object of the user's."""

import bisect

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats, Mask
from diffolve.authoring.units import Units


@attrs.frozen
class ShownVariable:
    """One variable, whose numbers begin at column `start` of a decoded point."""

    name: str
    start: int
    shape: tuple[int, ...]
    numeric: bool = True
    """Whether the variable is shown number by number, and not as its value in `params`."""
    detail: str = ""
    """What the declaration says besides the bounds, such as "log"."""


@attrs.frozen(eq=False)
class Outline:
    """The names and bounds of all variables. Unnamed ones count as one array, `x`."""

    entries: tuple[ShownVariable, ...]
    least: Floats
    """(d,) the least value that each decoded number can have."""
    greatest: Floats
    whole: Mask
    periodic: Mask
    details: tuple[str, ...] = ()
    """For variables in a list, what each number's declaration says besides its bounds."""

    def label(self, column: int) -> str:
        entry = self._entry(column)
        return label(
            entry.name, tuple(map(int, np.unravel_index(column - entry.start, entry.shape)))
        )

    def detail(self, column: int) -> str:
        """What a number's declaration says besides its bounds, such as "log"."""
        return self.details[column] if self.details else self._entry(column).detail

    def _entry(self, column: int) -> ShownVariable:
        return self.entries[bisect.bisect(self.entries, column, key=lambda each: each.start) - 1]

    def sides(self, x: Floats) -> tuple[Mask, Mask]:
        """Which numbers of `x` are on their lower bound, and which on their upper one."""
        return Units(self.least, self.greatest, self.whole, periodic=self.periodic).on_bounds(x)


def label(name: str, index: tuple[int, ...]) -> str:
    """The label of an array's entry, such as `w[1][2]`. Having no comma, it needs no CSV quotes."""
    return name + "".join(f"[{i}]" for i in index)
