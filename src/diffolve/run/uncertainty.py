"""A fit's covariance in the user's units, from the slopes at its best point.

A direction in which the residuals change by no more than the slopes' own error is undetermined,
and so is each variable whose uncertainty such directions add to.
"""

from typing import NamedTuple

import numpy as np

from diffolve.authoring import Floats, Mask
from diffolve.defaults.error_bars import Slopes, derivatives
from diffolve.space.space import Space


class Uncertainty(NamedTuple):
    covariance: Floats
    remarks: tuple[str, ...]
    dof: int | None = None
    converged: bool = False


@np.errstate(all="ignore")
def uncertainty_of(space: Space, x: Floats, least: float, slopes: Slopes | None) -> Uncertainty:
    """`x` is the best point, decoded, and `least` its sum of squares."""
    outline = space.outline
    fixed, (low, high) = outline.least == outline.greatest, outline.sides(x)
    covariance, dof, converged = np.full((len(x), len(x)), np.nan), None, False
    undetermined = np.zeros(len(x), bool)
    if slopes is not None:
        units = _units(space, slopes)
        covariance, undetermined, dof = _covariance(space, slopes, units)
        # The fit's own scale overrules the box's on what is near a bound.
        gaps = abs(x - [outline.least, outline.greatest])
        errors = np.where(undetermined, np.nan, np.sqrt(covariance.diagonal()))
        clear = np.maximum(2 * np.sqrt(dof) * errors, abs(units) @ abs(slopes.offsets[0]))
        low, high = ([low, high] & ~(gaps > clear)) | (gaps < errors / 100)
        inside = ~(low | high)[slopes.free]
        converged = slopes.cramped or _has_converged(slopes, inside, least, dof)
    cases = {
        "fixed": fixed,
        "absent": np.isnan(x),
        "discrete": ~space.box.smooth,
        "at lower bound": low,
        "at upper bound": high,
        "not measured": np.full(len(x), slopes is None),
        "not determined": undetermined,
    }
    remarks = np.select([*cases.values()], [*cases], "")
    covariance[remarks != ""] = covariance[:, remarks != ""] = np.nan
    covariance[fixed] = covariance[:, fixed] = 0.0
    undetermined = remarks == "not determined"
    covariance[undetermined, undetermined] = np.inf
    return Uncertainty(covariance, tuple(remarks.tolist()), dof, converged)


def _units(space: Space, slopes: Slopes) -> Floats:
    """(d, k) how the user's numbers change with the free coordinates."""
    probed = space.box.one_at_a_time(slopes.x, slopes.x[slopes.free] + slopes.offsets / 100)
    at_x, at_probes = space.decode(slopes.x[None])[0], space.decode(probed)
    return np.nan_to_num(derivatives(slopes.x, slopes.free, at_x, probed, at_probes))


def _covariance(space: Space, slopes: Slopes, units: Floats) -> tuple[Floats, Mask, int]:
    """Also which variables are undetermined, and the degrees of freedom."""
    jacobian, r, k = slopes.factor[:, :-1], slopes.factor[:, -1], len(slopes.free)
    norms = _lengths(jacobian)
    _, singular, directions = np.linalg.svd(jacobian / norms)
    singular = np.pad(singular, (0, k - len(singular)))
    doubt = 3 * np.linalg.norm(slopes.doubt / norms @ directions.T, axis=0) + 1e-10
    flat = singular <= doubt
    dof = slopes.count - int(np.count_nonzero(~flat))
    spreads = units / norms @ directions.T / np.maximum(singular, doubt)
    variance = r @ r / dof if dof > 0 else np.inf
    covariance = variance * spreads @ spreads.T
    vague, firm = (np.square(spreads[:, each]).sum(axis=1) for each in (flat, ~flat))
    within_bounds = np.sqrt(covariance.diagonal()) < abs(units) @ space.box.width[slopes.free]
    return covariance, (vague > firm / 10) | ~within_bounds, dof


def _has_converged(slopes: Slopes, inside: Mask, least: float, dof: int) -> bool:
    """Whether a Gauss-Newton step would gain less than moving by a standard error costs."""
    jacobian, r = slopes.factor[:, :-1][:, inside], slopes.factor[:, -1]
    scaled = jacobian / _lengths(jacobian)
    explained = scaled @ np.linalg.lstsq(scaled, r, rcond=1e-6)[0]
    rounding = 1e-12 * np.linalg.norm(jacobian * slopes.x[slopes.free][inside])
    return bool(max(explained @ explained, r @ r - least) <= r @ r / max(dof, 1) + rounding**2)


def _lengths(jacobian: Floats) -> Floats:
    norms = np.linalg.norm(jacobian, axis=0)
    return np.where(norms > 0, norms, 1.0)
