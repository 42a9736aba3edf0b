"""Finds the step at which each variable's slopes are most accurate, and keeps those slopes.

A variable's bend is the share by which its two probes disagree on the slopes. The model's curvature
makes it grow with the step, and the model's rounding or noise makes it shrink. So a step and its
half tell the two apart, and the next step is the one that balances them.
"""

import attrs
import numpy as np

from diffolve import Floats, Mask
from diffolve_fit.measured import norms

MOST_BEND = 0.8
"""Probes that disagree by more than this show no slope. Noise alone gives 1 or more."""


@attrs.frozen(eq=False)
class Reading:
    """What one round of probes shows of each of k variables, as lengths over all residuals."""

    change: Floats
    """How far the probe that did more moved the residuals; NaN if one failed."""
    apart: Floats
    """How far the residuals of the two probes are from each other."""
    bends: Floats

    @classmethod
    def of(cls, at_x: Floats, at_probes: Floats, offsets: Floats, second: Floats) -> "Reading":
        """The reading of probes at (2, k) `offsets`, with (m, k) `second` derivatives."""
        k = offsets.shape[1]
        changes = norms((at_probes - at_x).T).reshape(2, k) * abs(offsets[0] / offsets)
        change = changes.max(axis=0)
        apart = norms((at_probes[:k] - at_probes[k:]).T)
        return cls(change, apart, norms(second) * offsets[0] ** 2 / change)

    def factors(self, scatter: float, bends_at_double: Floats | float) -> Floats:
        """By how much to change each step. `bends_at_double` is NaN unless it was just halved.

        `scatter` is the length of the residuals, which the model's own noise cannot exceed.
        """
        # These are the bends that noise and curvature each cause at twice the step.
        noise = np.sqrt(np.maximum(4 * self.bends**2 - bends_at_double**2, 0) / 15)
        curve = np.sqrt(np.maximum(4 * bends_at_double**2 - self.bends**2, 0) * 4 / 15)
        balanced = np.fmax(np.fmin(2 * np.cbrt(noise / curve**2), 30), 1 / 10)
        # Probes beyond both flanks of a narrow peak agree with each other, which noise does not.
        too_short = (self.change < 3 * scatter) & (self.apart > self.change / 2)
        searching = np.where(too_short, np.clip(10 * scatter / self.change, 3, 1e4), 1 / 100)
        return np.where(
            np.isnan(bends_at_double),
            np.where(self.bends < MOST_BEND, 0.5, searching),
            np.where(self.bends < MOST_BEND / 2, balanced, searching),
        )


@attrs.define(eq=False)
class BestSlopes:
    """The most accurate slopes of each variable in any round so far."""

    columns: Floats
    """A column for each variable: the slopes of the residuals, and then of the constraints."""
    doubts: Floats
    """(k,) by what share each column may be wrong; inf while it has shown no slope."""
    offsets: Floats
    """(2, k) the probes that gave each column."""
    has_effect: Mask
    """(k,) whether any probe of the variable has changed the residuals."""

    def update(self, new: "BestSlopes") -> None:
        better = (new.doubts <= self.doubts) & np.isfinite(new.columns).all(axis=0)
        self.columns = np.where(better, new.columns, self.columns)
        self.doubts = np.where(better, new.doubts, self.doubts)
        self.offsets = np.where(better, new.offsets, self.offsets)
        self.has_effect = self.has_effect | new.has_effect
