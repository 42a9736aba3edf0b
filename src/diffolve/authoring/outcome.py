"""What a generation achieved, for components that adapt."""

from collections.abc import Mapping

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats, Mask, PerTrial, Rows, locked, quietly
from diffolve.authoring.points import Points

_ZERO = np.zeros(())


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

    def take(self, rows: Rows) -> "Outcome":
        """The outcome of the given trials alone, as a read-only copy."""
        pair = self.parents.take(rows), self.trials.take(rows)
        accepted, gain = locked(self.accepted[rows]), locked(self.gain[rows])
        return Outcome(
            locked(self.targets[rows]), *pair, params_at(self.params, rows), accepted, gain
        )


def _gains(parents: Points, trials: Points, accepted: Mask) -> Floats:
    """The fall in the first part of the key that differs, for the accepted trials."""
    before, after = parents.key, trials.key
    if after is not trials.f and after.dtype.kind == "c":
        tied = before.real == after.real
        before, after = (np.where(tied, key.imag, key.real) for key in (before, after))
    gain = np.where(accepted, np.fmax(quietly(np.subtract, before, after), _ZERO), _ZERO)
    if gain.item(gain.argmax()) == np.inf:
        # Replacing a failed point counts like the best finite gain, so that weights stay usable.
        endless = gain == np.inf
        gain[endless] = gain.max(where=~endless, initial=0.0) or 1.0
    return locked(gain)


def outcome_of(
    targets: Rows, parents: Points, trials: Points, params: Mapping[str, PerTrial], won: Rows
) -> Outcome:
    accepted = np.zeros(len(targets), bool)
    accepted[won] = True
    return Outcome(
        targets, parents, trials, params, locked(accepted), _gains(parents, trials, accepted)
    )


def params_at(params: Mapping[str, PerTrial], rows: slice | Rows) -> Mapping[str, PerTrial]:
    if isinstance(rows, slice):
        return {name: p if isinstance(p, float) else p[rows] for name, p in params.items()}
    # On a column, `take` is four times as fast as indexing.
    return {name: p if isinstance(p, float) else p.take(rows, 0) for name, p in params.items()}
