"""A fit's covariance in the user's units, from the slopes at its best point.

A direction in which the residuals change by no more than the slopes' own error is undetermined,
and so is each variable whose uncertainty such directions add to.
"""

from typing import NamedTuple

import numpy as np

from diffolve import Floats, Mask, Run
from diffolve_fit.slopes import Slopes, derivatives


class Uncertainty(NamedTuple):
    """The fields of a `FitResult` that the error bars fill."""

    covariance: Floats
    remarks: tuple[str, ...]
    dof: int | None = None
    converged: bool = False
    ndata: int | None = None
    nvarys: int | None = None


@np.errstate(all="ignore")
def uncertainty_of(run: Run, slopes: Slopes | None) -> Uncertainty:
    """The uncertainty of the run's best point. Without `slopes`, it is not measured."""
    x = run.units.decode(run.best.x[None])[0] if run.nfev else run.best.x
    ends, least = np.array([run.units.least, run.units.greatest]), run.best.f
    fixed, (low, high) = ends[0] == ends[1], run.units.on_bounds(x)
    covariance, dof, converged = np.full((len(x), len(x)), np.nan), None, False
    undetermined = np.zeros(len(x), bool)
    if slopes is not None:
        units = _units(run, slopes)
        covariance, undetermined, dof = _covariance(run, slopes, units)
        # The fit's own scale overrules the box's on what is near a bound.
        gaps = np.where(run.units.periodic, np.inf, abs(x - ends))
        errors = np.where(undetermined, np.nan, np.sqrt(covariance.diagonal()))
        clear = np.maximum(2 * np.sqrt(dof) * errors, abs(units) @ abs(slopes.offsets[0]))
        low, high = ([low, high] & ~(gaps > clear)) | (gaps < errors / 100)
        inside = ~(low | high)[slopes.free]
        converged = slopes.cramped or _has_converged(slopes, inside, least, dof)
    cases = {
        "fixed": fixed,
        "absent": np.isnan(x),
        "discrete": ~run.box.smooth,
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
    counts = (None, None) if slopes is None or dof is None else (slopes.count, slopes.count - dof)
    return Uncertainty(covariance, tuple(remarks.tolist()), dof, converged, *counts)


def _units(run: Run, slopes: Slopes) -> Floats:
    """(d, k) how the user's numbers change with the free coordinates."""
    probed = run.box.one_at_a_time(slopes.x, slopes.x[slopes.free] + slopes.offsets / 100)
    at_x, at_probes = run.units.decode(slopes.x[None])[0], run.units.decode(probed)
    return np.nan_to_num(derivatives(slopes.x, slopes.free, at_x, probed, at_probes))


def _covariance(run: Run, slopes: Slopes, units: Floats) -> tuple[Floats, Mask, int]:
    """The covariance, which variables are undetermined, and the degrees of freedom."""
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
    within_bounds = np.sqrt(covariance.diagonal()) < abs(units) @ run.box.width[slopes.free]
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
