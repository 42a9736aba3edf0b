"""How finely f and the constraints are resolved near a point, and the probe sizes that suit that.

A `Resolution` first asks for points along a short line, until it knows the noise. From then on it
adapts each variable's step to the probes that the descent takes anyway.
"""

import math

import attrs
import numpy as np

from diffolve import Box, Floats, Mask, Run
from diffolve_auto import linearize

# Uneven, or the rounding errors along a straight slope could all be alike.
_MARKS = np.array([0.0, 0.11, 0.29, 0.37, 0.58, 0.71, 0.83, 1.0])
_WIDEST = 0.05  # in box widths
_WIDEST_CONSTRAINED = 1e5  # times the step for exact values
_WIDENING = 30.0
_SMOOTH = 1e-4  # a scatter below this share of the rise does the slopes no harm
# The next three are multiples of the noise.
_CLEAR_BEND = 300.0
_CLEAR_RISE = 1e5
_BLURRED_RISE = 30.0


@attrs.define(eq=False)
class Resolution:
    """Measures the noise in f as the scatter along a short line (after Moré and Wild 2011).

    Rounding is such noise, whether to decimals, to single precision or by a solver's tolerance.
    """

    sizes: Floats | float = 0.0
    """The least step in each smooth variable, in box widths."""
    noise: float | None = None
    """The scatter of f, or None while it is being measured."""
    level: float = 0.0
    """|f| where the noise was measured."""
    coarse: bool = True
    """Whether f may be coarsely rounded. False once it has proved exact or constant."""
    blur: float = 0.0
    """How far the noise in the constraints that matter shifts their edges, in box widths."""

    def anew(self) -> "Resolution":
        return Resolution(self.sizes / _WIDENING)

    def is_stale(self, f: float) -> bool:
        """Whether f has fallen so far that rounding to significant digits has become finer."""
        return abs(f) < self.level / 100

    def line(self, box: Box, x: Floats) -> Floats:
        """The points for measuring the noise, which lead from x to the wider side of the box."""
        end = 4 * np.maximum(linearize.probe_sizes(box, x), self.sizes)
        end[box.to_unit(x)[box.smooth] > 0.5] *= -1
        return linearize.moved_by(box, x, _MARKS[1:, None] * end)

    def measure(self, run: Run, x: Floats, row: Floats, along: Floats, matter: Mask) -> None:
        """Find the noise in the rows `along` the line, or lengthen the line if too many tie.

        A row holds f and the constraints, of which only those that `matter` are measured.
        """
        rises, *others = np.vstack([np.zeros(len(row)), along - row]).T[np.append(True, matter)]
        end = 4 * np.maximum(linearize.probe_sizes(run.box, x), self.sizes)
        if any(map(_ties, [rises, *others])) and self._scale(run, x, _WIDENING).max() > 2:
            return
        f, scale = row.item(0), abs(rises).max()
        self.noise, self.level = max(math.ulp(f), float(scale * _scatter(rises))), abs(f)
        self.coarse = self.noise > 1e4 * math.ulp(f) or 0 < scale < 1e4 * self.noise
        roughness = max(map(_scatter, others), default=0.0)
        self.blur = float(np.linalg.norm(end)) * roughness if roughness > _SMOOTH else 0.0
        self._scale(run, x, 1.0)

    def adapt(self, run: Run, x: Floats, rises: Floats) -> bool:
        """Scale the steps by the changes in f at both sides. True if they were far too small.

        A step is large enough once its first or its second difference stands clear of the noise.
        """
        assert self.noise is not None
        ahead, behind = rises.reshape(2, -1) / self.noise
        rise = abs(ahead - behind)
        clarity = np.maximum(np.sqrt(abs(ahead + behind) / _CLEAR_BEND), rise / _CLEAR_RISE)
        growth = self._scale(run, x, np.where(np.isfinite(clarity), 1 / clarity.clip(0.1, 10), 1))
        return bool(2 * np.count_nonzero((growth > 5) & (rise < _BLURRED_RISE)) > len(rise))

    def _scale(self, run: Run, x: Floats, factors: Floats | float) -> Floats:
        """Scale the steps within their limits, and return how much each has grown."""
        exact = linearize.probe_sizes(run.box, x)
        before, widest = np.maximum(exact, self.sizes), np.full(len(exact), _WIDEST)
        if run.constrained:
            # The same probes serve the constraints, which may bend where f is flat.
            widest = np.minimum(widest, exact * (_WIDEST_CONSTRAINED if self.coarse else 1))
        self.sizes = np.maximum(np.minimum(before * factors, widest), min(self.blur**0.5, _WIDEST))
        growth: Floats = self.sizes / before
        return growth


def _ties(rises: Floats) -> bool:
    return 2 * len(set(rises.tolist())) <= len(rises)


def _scatter(rises: Floats) -> float:
    """The deviation from a parabola along the line, as a share of the greatest rise."""
    if not 0 < (scale := abs(rises).max()) < np.inf:
        return 0.0
    rises = rises / scale
    return float((rises - np.polyval(np.polyfit(_MARKS, rises, 2), _MARKS)).std(ddof=3))
