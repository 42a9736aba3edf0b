"""The models of curvature that a descent learns from the changes of its slopes.

`Hessian` serves a descent with constraints, and `InverseHessian` one without. Both stay finite and
positive definite, because an update that would spoil that is damped or skipped. They hold
whole matrices, so `recent.py` takes their place where there are many variables.
"""

import attrs
import numpy as np

from diffolve import Floats, Mask
from diffolve_auto import quadratic

FIRST_STEP = 0.1  # in box widths
_LEAST_SHRINK = 0.2
_LEAST_CURVATURE = 0.2
_BOLDNESS = 5.0
_MOST_STRETCH = 1.4


@attrs.define(eq=False)
class Hessian:
    """BFGS for a Lagrangian: self-scaled (Al-Baali 1998), and damped (Powell 1978)."""

    matrix: Floats
    fresh: bool = True
    """True until the first update."""

    @classmethod
    def guess(cls, gradient: Floats) -> "Hessian":
        steepness = float(np.linalg.norm(gradient)) or 1.0
        return cls(np.eye(len(gradient)) * (steepness / FIRST_STEP))

    def learn(self, step: Floats, change: Floats) -> None:
        """Update the model, given the `change` in the gradient over a `step`."""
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

    def inverse_times(self, rows: Floats) -> Floats:
        return np.asarray(np.linalg.solve(self.matrix, rows.T).T, float)

    def best_step(
        self, gradient: Floats, jacobian: Floats, values: Floats, low: Floats, high: Floats
    ) -> tuple[Floats, Floats] | None:
        return quadratic.best_step(self.matrix, gradient, jacobian, values, low, high)


@attrs.define(eq=False)
class InverseHessian:
    """BFGS, as if it had begun with a multiple of the identity that suits the latest step.

    The inverse is linear in its first guess, so the part that stems from the guess is kept apart,
    and is scaled anew each time. A descent meets the steepest walls first. A guess that stayed
    with their curvature would keep the steps along the valley short for many iterations.
    """

    guessed: Floats
    learnt: Floats
    scale: float
    fresh: bool = True
    """True until the first update."""

    @classmethod
    def guess(cls, gradient: Floats) -> "InverseHessian":
        d, steepness = len(gradient), float(np.linalg.norm(gradient)) or 1.0
        return cls(np.eye(d), np.zeros((d, d)), FIRST_STEP / steepness)

    def learn(self, step: Floats, change: Floats) -> None:
        """Update the model, given the `change` in the gradient over a `step`."""
        curvature = float(step @ change)
        if not 0 < curvature < np.inf:
            return
        parts, along = np.array([self.guessed, self.learnt]), step / curvature
        expected = np.array([self.scale, 1.0]).dot((parts @ change).dot(change))
        # BFGS mends steps that are too long quickly, but those that are too short only slowly.
        parts[1] *= min(max(curvature / expected, 1.0), _MOST_STRETCH)
        # An outer product by `dot` is several times as fast as by broadcasting.
        parts -= (parts @ change).reshape(-1, 1).dot(along[None]).reshape(parts.shape)
        for part, row in zip(parts, change @ parts, strict=True):
            part -= along[:, None].dot(row[None])
        parts[1] += along[:, None].dot(step[None])
        if np.isfinite(parts).all():
            self.guessed, self.learnt = parts
            self.scale, self.fresh = _BOLDNESS * float(step @ along), False

    def newton_step(self, gradient: Floats, at_lower: Mask, at_upper: Mask) -> Floats:
        """The Newton step in the variables that no bound holds. It may overshoot other bounds."""
        inverse = self.scale * self.guessed + self.learnt
        if not np.count_nonzero(at_lower | at_upper):
            return inverse @ -gradient
        held = (at_lower & (gradient > 0)) | (at_upper & (gradient < 0))
        while True:
            step: Floats = inverse @ np.where(held, 0.0, -gradient)
            step -= inverse[:, held] @ np.linalg.solve(inverse[np.ix_(held, held)], step[held])
            step[held] = 0.0
            blocked = (at_lower & (step < 0)) | (at_upper & (step > 0))
            if not blocked.any():
                return step
            held |= blocked
