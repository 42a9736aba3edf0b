"""The slopes of a fit's residuals at its best point."""

import attrs
import numpy as np

from diffolve import Floats, Rows


@attrs.frozen(eq=False)
class Slopes:
    """What was measured at `x` in the k variables that are `free`, for m residuals.

    Its size does not grow with m, so that a checkpoint stays small.
    """

    x: Floats
    free: Rows
    offsets: Floats
    """(2, k) the two probes of each variable, from `x`."""
    factor: Floats
    """The triangle R of [J r] = Q·R, for the (m, k) Jacobian J and the residuals r."""
    doubt: Floats
    """The triangle R of the change in the Jacobian between two step sizes."""
    count: int
    """The number of residuals."""
    cramped: bool
    """Whether a probe broke a constraint."""


def derivatives(x: Floats, free: Rows, at_x: Floats, probed: Floats, at_probes: Floats) -> Floats:
    """(m, k) slopes at x of the parabolas through its m values and those at two probes."""
    k = len(free)
    a, b = probed.reshape(2, k, -1)[:, np.arange(k), free] - x[free]
    to_a, to_b = (at_probes - at_x).reshape(2, k, -1).swapaxes(1, 2)
    slopes: Floats = b / (b - a) * (to_a / a) - a / (b - a) * (to_b / b)
    return slopes
