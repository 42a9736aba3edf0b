"""Carries a fit's errors over to values that are derived from its variables, to first order.

The slopes are taken along the axes of the error ellipsoid, and not along the variables. Each step
is then a small share of a standard error, however the variables are scaled or correlated.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from diffolve.authoring import Array, FitSettings, Floats, Mask
from diffolve.space.space import Space

_STEP = 0.01
"""The length of a step, in standard errors."""


def errors_within(level: float, fit: FitSettings, dof: int | None) -> float:
    """How many standard errors an interval reaches on each side, if the model is linear."""
    from scipy.special import ndtri, stdtrit

    share, is_known = (1 + level) / 2, fit.likelihood or fit.absolute_sigma
    return float(ndtri(share) if is_known else stdtrit(dof or 0, share))


def propagated(
    function: Callable[[Any], Any], space: Space, x: Floats, errors: Floats, axes: Floats
) -> tuple[Any, Any]:
    """The function's value at `x`, and its standard error.

    `axes` is (d, k), and its product with its transpose is the covariance of `x`.
    """

    def at(point: Floats) -> Array:
        returned = function(space.params(point) if space.variables else point.copy())
        return np.array(returned, complex if np.iscomplexobj(returned) else float)

    value, smooth = at(x), space.box.smooth
    measured = np.isfinite(errors)
    axes = np.where((measured & (errors > 0))[:, None], axes, 0.0)
    slopes = np.zeros((axes.shape[1], *value.shape), value.dtype)
    for row, axis in enumerate(axes.T * smooth):
        if axis.any():
            slopes[row] = _slope_along(axis, at, space, x)
    for column in np.flatnonzero(~smooth & measured & (errors > 0)):
        slopes += np.multiply.outer(axes[column], _slope_over_steps(column, at, space, x))

    error = np.array(np.linalg.norm(slopes.real, axis=0))
    for column in np.flatnonzero(~measured & ~np.isnan(x)):
        error = error + np.where(_depends_on(column, at, space, x), errors[column], 0.0)
    if np.iscomplexobj(value):
        of_imag = np.where(np.isfinite(error), np.linalg.norm(slopes.imag, axis=0), error)
        error = np.stack([error, of_imag], axis=-1).view(complex)[..., 0]
    return (value, error) if value.ndim else (value.item(), error.item())


def _slope_along(axis: Floats, at: Callable[[Floats], Array], space: Space, x: Floats) -> Array:
    """A central difference that stays well within the bounds, but may pass a periodic seam."""
    outline, moves = space.outline, axis != 0
    lengths = abs(axis[moves])
    room = np.minimum(x - outline.least, outline.greatest - x)
    room = np.where(outline.periodic, np.inf, room)[moves]
    visible = (1e4 * np.spacing(abs(x[moves])) / lengths).min()  # errors may be mere rounding
    step = min(max(_STEP, visible), (room / lengths).min() / 20)
    slope: Array = (at(x + step * axis) - at(x - step * axis)) / (2 * step)
    return slope


def _slope_over_steps(
    column: np.intp, at: Callable[[Floats], Array], space: Space, x: Floats
) -> Array:
    """The slope between the neighbouring values of a whole or stepped variable."""
    box, shifted = space.box, space.encode(np.array([x, x]))
    step = np.log1p(1 / x[column]) * 1.5 if box.log_integers[column] else 1.0
    shifted[:, column] += [step, -step]
    ahead, behind = x.copy(), x.copy()
    ahead[column], behind[column] = space.decode(box.clip(shifted))[:, column]
    slope: Array = (at(ahead) - at(behind)) / (ahead[column] - behind[column])
    return slope


@np.errstate(all="ignore")
def _depends_on(column: np.intp, at: Callable[[Floats], Array], space: Space, x: Floats) -> Mask:
    """Which of the function's values change when one variable is moved through its range."""
    box, points = space.box, space.encode(np.array([x] * 4))
    points[1:, column] = box.lower[column] + np.array([0, 0.382, 1]) * box.width[column]
    here, *moved = space.decode(box.clip(points))
    try:
        return np.asarray(np.any([at(each) for each in moved] != at(here)[None], axis=0))
    except Exception:  # such as a division by a bound of 0, which only a dependence can cause
        return np.array(True)
