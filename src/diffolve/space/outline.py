"""What a result keeps of the variables, to show them. It is plain data, with none of the user's."""

import bisect

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats, Mask

_NEAR = 1e-9
_NEAR_ZERO = 1e-12


@attrs.frozen
class Entry:
    name: str
    start: int
    shape: tuple[int, ...]
    numeric: bool = True
    """Whether it is shown number by number, and not as its value in `params`."""
    detail: str = ""
    """What is declared of it besides the bounds."""


@attrs.frozen(eq=False)
class Outline:
    entries: tuple[Entry, ...]
    least: Floats
    """(d,) the least value that each decoded number can have."""
    greatest: Floats
    whole: Mask
    details: tuple[str, ...] = ()
    """For variables in a list, what each number's declaration says besides its bounds."""

    def label(self, column: int) -> str:
        entry = self.entries[bisect.bisect(self.entries, column, key=lambda each: each.start) - 1]
        return label(
            entry.name, tuple(map(int, np.unravel_index(column - entry.start, entry.shape)))
        )

    def sides(self, x: Floats) -> tuple[Mask, Mask]:
        """Which numbers are on their lower bound, and which on their upper one.

        Many repairs approach a bound without ever reaching it, so that counts too.
        """
        width = np.where(self.whole, 0.0, self.greatest - self.least)
        with np.errstate(under="ignore"):
            low, high = (
                abs(x - end)
                <= np.where(end, _NEAR * width.clip(max=abs(end)), _NEAR_ZERO * width.clip(max=1))
                for end in (self.least, self.greatest)
            )
        return low, high


def label(name: str, index: tuple[int, ...]) -> str:
    """That of an array's entry. It has no comma, so that it needs no quotes in a record."""
    return name + "".join(f"[{i}]" for i in index)
