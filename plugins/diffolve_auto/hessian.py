"""A model of the curvature, learnt from changes of the slope."""

import attrs
import numpy as np

from diffolve import Floats

_FIRST_STEP = 0.1  # in box widths
_LEAST_SHRINK = 0.2
_LEAST_CURVATURE = 0.2


@attrs.define(eq=False)
class Hessian:
    """BFGS, self-scaled (Al-Baali 1998) and damped to stay positive definite (Powell 1978)."""

    matrix: Floats
    fresh: bool = True
    """Whether it has learnt nothing yet."""

    @classmethod
    def guess(cls, gradient: Floats) -> "Hessian":
        steepness = float(np.linalg.norm(gradient)) or 1.0
        return cls(np.eye(len(gradient)) * (steepness / _FIRST_STEP))

    def learn(self, step: Floats, change: Floats) -> None:
        """Take in that the gradient changed by this much over this step."""
        matrix, curvature = self.matrix, step @ change
        ratio = float(curvature / (step @ matrix @ step))
        # BFGS mends too little curvature quickly, but too much only slowly.
        if ratio > 0:
            matrix = matrix * (ratio / 2 if self.fresh else min(max(ratio, _LEAST_SHRINK), 1.0))
        expected = matrix @ step
        modelled = step @ expected
        if curvature < _LEAST_CURVATURE * modelled:
            share = (1 - _LEAST_CURVATURE) * modelled / (modelled - curvature)
            change = share * change + (1 - share) * expected
        matrix = matrix + np.outer(change, change / (step @ change))
        matrix -= np.outer(expected, expected / modelled)
        if np.isfinite(matrix).all():
            self.matrix, self.fresh = matrix, False
