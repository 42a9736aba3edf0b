"""The user's own units, for a component that reports in them."""

from collections.abc import Callable

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats, Mask

_NEAR = 1e-9
_NEAR_ZERO = 1e-12


@attrs.frozen(eq=False)
class Units:
    """How the coordinates of the box map to the numbers that the user sees in `result.x`."""

    least: Floats
    """(d,) the least value that each of the user's numbers can have."""
    greatest: Floats
    """(d,) the greatest value that each of the user's numbers can have."""
    whole: Mask
    """(d,) which of the user's numbers are whole."""
    decode: Callable[[Floats], Floats] = np.copy
    """Turns (n, d) points of the box into the user's numbers, with NaN for an absent variable."""
    periodic: Mask = attrs.Factory(lambda units: np.zeros_like(units.whole), takes_self=True)
    """(d,) which of the user's numbers are periodic, and so never on a bound."""

    def on_bounds(self, numbers: Floats) -> tuple[Mask, Mask]:
        """Which of the user's (d,) numbers are on their lower bound, and which on their upper one.

        Many repairs approach a bound without ever reaching it, so being very near counts too.
        """
        width = np.where(self.whole, 0.0, self.greatest - self.least)
        with np.errstate(under="ignore"):
            low, high = (
                abs(numbers - end)
                <= np.where(end, _NEAR * width.clip(max=abs(end)), _NEAR_ZERO * width.clip(max=1))
                for end in (self.least, self.greatest)
            )
        return low & ~self.periodic, high & ~self.periodic
