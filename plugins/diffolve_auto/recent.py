"""The model of curvature for many variables, which remembers only the latest steps.

It never forms a matrix of the variables, so its time and memory grow in proportion to their number.
It stays positive definite, because a step without positive curvature is not remembered.
"""

import attrs
import numpy as np

from diffolve import Floats, Mask
from diffolve_auto import quadratic
from diffolve_auto.hessian import FIRST_STEP

_MEMORY = 50  # steps
_LEAST_COSINE = 1e-8  # between a step and the change in the gradient
_BOLDNESS = 5.0
_MOST_ROUNDS = 20


@attrs.define(eq=False)
class RecentCurvature:
    """Limited-memory BFGS (Liu and Nocedal 1989), with or without constraints."""

    scale: float
    """The inverse curvature in the directions that no remembered step has explored."""
    pairs: list[tuple[Floats, Floats]] = attrs.field(factory=list)
    """The latest steps, each with the change in the gradient over it."""
    fresh: bool = True
    """True until the first update."""

    @classmethod
    def guess(cls, gradient: Floats) -> "RecentCurvature":
        return cls(FIRST_STEP / (float(np.linalg.norm(gradient)) or 1.0))

    def learn(self, step: Floats, change: Floats) -> None:
        """Update the model, given the `change` in the gradient over a `step`."""
        if _is_curved(step, change):
            self.pairs = [*self.pairs[1 - _MEMORY :], (step, change)]
            self.scale, self.fresh = float(step @ change / (change @ change)), False
        else:
            self.scale *= _BOLDNESS

    def inverse_times(self, rows: Floats, free: Mask | bool = True) -> Floats:
        """Each row times the inverse Hessian of the `free` variables, by the two-loop recursion."""
        pairs = [(step * free, change * free) for step, change in self.pairs]
        pairs = [pair for pair in pairs if _is_curved(*pair)]
        rows, amounts = rows * free, []
        for step, change in reversed(pairs):
            amounts.append(rows @ step / (step @ change))
            rows -= np.multiply.outer(amounts[-1], change)
        rows *= self.scale
        for step, change in pairs:
            rows += np.multiply.outer(amounts.pop() - rows @ change / (step @ change), step)
        return rows

    def newton_step(self, gradient: Floats, at_lower: Mask, at_upper: Mask) -> Floats:
        """The Newton step in the variables that no bound holds. It may overshoot other bounds."""
        held = (at_lower & (gradient > 0)) | (at_upper & (gradient < 0))
        while True:
            step = self.inverse_times(-gradient, ~held)
            blocked = (at_lower & (step < 0)) | (at_upper & (step > 0))
            if not blocked.any():
                return step
            held |= blocked

    def best_step(
        self, gradient: Floats, jacobian: Floats, values: Floats, low: Floats, high: Floats
    ) -> tuple[Floats, Floats] | None:
        """A step within the bounds and the linear constraints, and the constraints' multipliers.

        As in L-BFGS-B, a step that ignores the remembered curvature tells which bounds hold, and
        the other variables then take the model's step. If that fails, the first step is the answer.
        """
        plain = quadratic.plain_step(self.scale, gradient, jacobian, values, low, high)
        step, multipliers = plain
        free = (low < step) & (step < high)
        # The step lies in the span of the gradients. Near a solution, f's is almost a sum of the
        # others, so the Lagrangian's takes its place.
        gradients = np.vstack([gradient + multipliers @ jacobian, jacobian])
        for _ in range(_MOST_ROUNDS):
            held, basis = np.where(free, 0.0, step), self._basis(gradients, free)
            if not len(basis):
                break
            within = quadratic.shortest_step(
                basis @ gradient, jacobian @ basis.T, values + jacobian @ held
            )
            if within is None:
                break
            step = held + within[0] @ basis
            inside = (low <= step) & (step <= high)
            if inside.all():
                return step, within[1]
            step, free = step.clip(low, high), free & inside
        return plain

    def _basis(self, gradients: Floats, free: Mask) -> Floats:
        """Rows that span the Newton steps of these gradients, and in which the Hessian is 1."""
        steps = self.inverse_times(gradients, free)
        products = steps @ gradients.T
        lengths = np.sqrt(products.diagonal())
        lengths[~(lengths > 0)] = np.inf
        variances, axes = np.linalg.eigh(products / lengths / lengths[:, None])
        kept = variances > 1e-12
        basis: Floats = (axes[:, kept] / np.sqrt(variances[kept])).T @ (steps / lengths[:, None])
        return basis


def _is_curved(step: Floats, change: Floats) -> bool:
    least = _LEAST_COSINE * np.linalg.norm(step) * np.linalg.norm(change)
    return bool(0 < least < step @ change < np.inf)
