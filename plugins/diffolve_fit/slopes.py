"""The slopes of a fit's residuals at its best point, and the variance that goes with them."""

import attrs
import numpy as np

from diffolve import FitSettings, Floats, Mask, Run
from diffolve_fit.measured import Axes, Measured, lengths

_ROUNDING = 1e-10  # of slopes whose columns have a length of 1


@attrs.frozen(eq=False, kw_only=True)
class Slopes(Measured):
    """The Jacobian J of m weighted residuals. Its size does not grow with m.

    ψ is half the derivative of each residual's loss, which in least squares is the residual.
    """

    factor: Floats
    """The triangle R of [J ψ] = Q·R."""
    doubt: Floats
    """A matrix with k columns, which stretches a direction as much as the error of J may."""
    count: int
    """The number of residuals, without those that are 0 everywhere."""
    stiffness: float = 1.0
    """The mean of ψ′."""
    stiffness_variance: float = 0.0

    def axes(self, moving: Mask) -> Axes:
        jacobian, influence = self.factor[:, :-1], self.factor[:, -1]
        basis = self.tangents(moving, lengths(jacobian))
        left, found, right = np.linalg.svd(jacobian @ basis)
        singular, pulls = np.zeros((2, len(right)))  # there may be more directions than residuals
        singular[: len(found)], pulls[: len(found)] = found, (influence @ left)[: len(found)]
        directions = basis @ right.T
        doubt = np.linalg.norm(self.doubt @ directions, axis=0)
        least = 3 * doubt + _ROUNDING
        flat = singular <= least
        doubts = np.where(flat, np.inf, doubt / singular)
        steepness = np.maximum(singular, least)
        return Axes(directions / steepness, pulls * singular / steepness, doubts, flat)

    def ndata(self) -> int:
        return self.count

    def variance(self, run: Run, nvarys: int) -> float:
        """Huber's H1 (Robust Statistics, 1981), which for least squares is `fun / dof`."""
        assert run.fit is not None
        if run.fit.absolute_sigma and run.fit.loss == "linear":
            return 1.0
        stated = _normal_variance(run.fit) if run.fit.absolute_sigma else 0.0
        if self.count <= nvarys:
            return stated or np.inf
        if self.stiffness <= 0:
            return np.inf
        correction = 1 + nvarys / self.count * self.stiffness_variance / self.stiffness**2
        scatter = self._squares() / (self.count - nvarys)
        # Outliers are scatter that no sigma describes, so they widen even absolute errors.
        return max(stated, scatter * (correction / self.stiffness) ** 2)

    def is_lowest(self, run: Run, distance: float, variance: float) -> bool:
        gain = (self._squares() if self.f is None else self.f) - run.best.f
        rounding = 1e-12 * np.linalg.norm(self.factor[:, :-1] * self.x[self.free])
        # Without a variance there is no standard error to go by, so next to no slope may be left.
        allowed = variance * self.stiffness**2 if variance < np.inf else 1e-6 * self._squares()
        return bool(max(distance**2, gain * self.stiffness) <= allowed + rounding**2)

    def _squares(self) -> float:
        return float(self.factor[:, -1] @ self.factor[:, -1])


def _normal_variance(fit: FitSettings) -> float:
    """The mean of ψ² over the squared mean of ψ′, for residuals that are standard normal."""
    z = np.linspace(-8, 8, 3201)
    density = np.exp(-z * z / 2)
    density /= density.sum()
    influence, _ = fit.influence(z)
    return float(density @ influence**2 / (density @ (z * influence)) ** 2)  # by Stein's lemma
