"""What a component may know of a fit: what kind it is, and its loss."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats

LossName: TypeAlias = Literal["linear", "soft_l1", "huber", "cauchy", "arctan"]


class _Loss(NamedTuple):
    """A loss as functions of a residual u, in units of `f_scale`."""

    value: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    """Half the first derivative."""
    curvature: Callable[[Floats], Floats]
    """Half the second derivative."""


_LOSSES = {
    "linear": _Loss(lambda u: u * u, lambda u: u, np.ones_like),
    "soft_l1": _Loss(
        lambda u: 2 * u * u / (np.hypot(1, u) + 1),  # 2(√(1 + u²) − 1), without cancellation
        lambda u: u / np.hypot(1, u),
        lambda u: np.hypot(1, u) ** -3,
    ),
    "huber": _Loss(
        lambda u: np.where(abs(u) <= 1, u * u, 2 * abs(u) - 1),
        lambda u: u.clip(-1, 1),
        lambda u: np.where(abs(u) <= 1, 1.0, 0.0),
    ),
    "cauchy": _Loss(
        lambda u: np.log1p(u * u),
        lambda u: u / (1 + u * u),
        lambda u: (1 - u * u) / (1 + u * u) ** 2,
    ),
    "arctan": _Loss(
        lambda u: np.arctan(u * u),
        lambda u: u / (1 + u**4),
        lambda u: (1 - 3 * u**4) / (1 + u**4) ** 2,
    ),
}


@attrs.frozen
class FitSettings:
    """The settings of a fit, as `diffolve.fit` names them. The methods take weighted residuals."""

    likelihood: bool = False
    """True if `f` is minus a log-likelihood, so that there are no residuals."""
    absolute_sigma: bool = False
    """True if the weighted residuals are known to scatter by 1, which is then not estimated."""
    loss: LossName = "linear"
    f_scale: float = 1.0
    """The weighted residual at which a robust loss begins to differ from the square."""

    def softened(self, residuals: Floats) -> Floats:
        """The residuals with their signs, each shrunk so that its square is its loss."""
        if self.loss == "linear":
            return residuals
        with np.errstate(all="ignore"):
            losses = _LOSSES[self.loss].value(residuals / self.f_scale)
            shrunk = np.copysign(self.f_scale * np.sqrt(losses), residuals)
        return np.where(np.isinf(residuals), residuals, shrunk)

    @np.errstate(all="ignore")
    def influence(self, residuals: Floats) -> tuple[Floats, Floats]:
        """Half the first and half the second derivative of each residual's loss.

        For plain least squares, those are the residual itself and 1.
        """
        loss, scaled = _LOSSES[self.loss], residuals / self.f_scale
        return self.f_scale * loss.slope(scaled), loss.curvature(scaled)
