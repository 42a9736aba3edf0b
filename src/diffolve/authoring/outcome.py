"""What a generation achieved, for components that adapt."""

from collections.abc import Mapping

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats, Mask, PerTrial, Rows
from diffolve.authoring.points import Points

_subtract = np.errstate(over="ignore")(np.subtract)


@attrs.frozen(eq=False, slots=False)
class Outcome:
    """The n trials of one generation."""

    targets: Rows
    parents: Points
    """The targets as they were before selection."""
    trials: Points
    params: Mapping[str, PerTrial]
    """What `control` returned for these trials."""
    accepted: Mask
    """(n,) whether the trial was installed. One that lost its row to a better trial was not."""
    gain: Floats
    """(n,) how much an accepted trial improved on its parent's key, else 0. Always finite."""


def gains(parents: Points, trials: Points, accepted: Mask) -> Floats:
    """The fall in the first part of the key that differs."""
    before, after = parents.key, trials.key
    improved = accepted & (after < before)
    if after.dtype.kind == "c":
        tied = before.real == after.real
        before, after = (np.where(tied, key.imag, key.real) for key in (before, after))
    gain: Floats = _subtract(before, after, out=np.zeros(len(after)), where=improved)
    if gain.item(gain.argmax()) == np.inf:
        # Replacing a failed point counts like the best finite gain, so that weights stay usable.
        endless = gain == np.inf
        gain[endless] = gain.max(where=~endless, initial=0.0) or 1.0
    return gain
