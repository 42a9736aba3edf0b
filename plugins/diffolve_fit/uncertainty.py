"""A fit's covariance in the user's units, from what was measured at its best point.

A direction in which the loss rises by no more than the measurement's own error is undetermined,
and so is each variable whose uncertainty such directions add to. An equality removes a direction.
A bound or an inequality does not, since the truth may lie inside it.
"""

from typing import NamedTuple

import numpy as np

from diffolve import Floats, Mask, Run
from diffolve_fit.measured import Axes, Measured, lengths, moved_singly, parabolas

ACCURACY = 0.01
"""Errors that are known to this share need no further probes."""
_LEAST_ERROR = 0.5  # in whole steps; with less, a variable mostly keeps its value under new noise
_ACTIVE = 0.3  # standard errors from an inequality


class Uncertainty(NamedTuple):
    """The fields of a `FitResult` that the error bars fill."""

    covariance: Floats
    remarks: tuple[str, ...]
    dof: int | None = None
    converged: bool = False
    ndata: int | None = None
    nvarys: int | None = None
    error_axes: Floats | None = None


class _Estimate(NamedTuple):
    """The errors of a fit in which only the `moving` variables are uncertain."""

    moving: Mask
    axes: Axes
    nvarys: int
    variance: float


@np.errstate(all="ignore")
def uncertainty_of(run: Run, measured: Measured | None) -> Uncertainty:
    """The uncertainty of the run's best point, which is not measured if `measured` is None."""
    x = run.units.decode(run.best.x[None])[0] if run.nfev else run.best.x
    low, high = run.units.on_bounds(x)
    if measured is None:
        cases = {"discrete": ~run.box.smooth, "at lower bound": low, "at upper bound": high}
        cases["not measured"] = np.ones(len(x), bool)
        return Uncertainty(*_with_remarks(run, x, np.full((len(x), len(x)), np.nan), cases))

    free, units = measured.free, _units(run, measured)
    moving, axes, nvarys, variance = _estimate(run, measured, (low | high)[free])
    ndata = measured.ndata()
    dof = None if ndata is None else max(ndata - nvarys, 0)
    spreads = units @ axes.spreads
    covariance = variance * (spreads * ~axes.flat) @ spreads.T
    errors, shares = np.sqrt(covariance.diagonal()), spreads * spreads
    vague = shares @ axes.flat > shares @ ~axes.flat / 10
    undetermined = vague | ~(errors < abs(units) @ run.box.width[free])

    # The fit's own scale overrules the box's on what is near a bound.
    ends = np.array([run.units.least, run.units.greatest])
    gaps, errors[undetermined] = np.where(run.units.periodic, np.inf, abs(x - ends)), np.nan
    clear = np.maximum(2 * np.sqrt(dof or 1) * errors, abs(units) @ abs(measured.offsets[0]))
    low, high = ([low, high] & ~(gaps > clear)) | (gaps < errors / 100)

    held = np.ones(len(x), bool)
    held[free[moving]] = False
    rough = np.zeros(len(x), bool)
    rough[free[measured.rough]] = True
    cases = {
        "discrete": held & ~run.box.smooth,
        "at lower bound": low,
        "at upper bound": high,
        "not smooth; see intervals": rough,
        "f_scale is too small": np.full(len(x), measured.scale_too_small),
        "not determined": undetermined | held,
    }
    bounds = np.concatenate([-units[low], units[high]])
    converged = run.best.feasible and _has_converged(run, measured, axes, variance, bounds)
    covariance, remarks = _with_remarks(run, x, covariance, cases)
    error_axes = np.sqrt(variance) * spreads[:, ~axes.flat]
    return Uncertainty(covariance, remarks, dof, converged, ndata, nvarys, error_axes)


def _with_remarks(
    run: Run, x: Floats, covariance: Floats, cases: dict[str, Mask]
) -> tuple[Floats, tuple[str, ...]]:
    """The covariance without the entries that a remark overrules, and each one's first remark."""
    fixed = run.units.least == run.units.greatest
    cases = {"fixed": fixed, "absent": np.isnan(x)} | cases
    table = np.array([*cases.values()])
    if not table.any():
        return covariance, ("",) * len(x)
    remarks = np.where(table.any(axis=0), np.array([*cases])[table.argmax(axis=0)], "")
    covariance[remarks != ""] = covariance[:, remarks != ""] = np.nan
    covariance[fixed] = covariance[:, fixed] = 0.0
    undetermined = remarks == "not determined"
    covariance[undetermined, undetermined] = np.inf
    return covariance, tuple(remarks.tolist())


def _units(run: Run, measured: Measured) -> Floats:
    """(d, k) how the user's numbers change with the free coordinates."""
    x, free = measured.x, measured.free
    probed = moved_singly(x, free, measured.offsets / np.where(run.box.integers[free], 1, 100))
    decoded = run.units.decode(np.concatenate([x[None], probed]))
    slopes, _ = parabolas(x, free, decoded[0], probed, decoded[1:])
    return np.where(np.isfinite(slopes), slopes, 0.0)


def _estimate(run: Run, measured: Measured, on_bound: Mask) -> _Estimate:
    """Hold the variables without a derivative, and those whose steps are coarse for their error."""
    stepped, moving = run.box.integers[measured.free], np.ones(len(measured.free), bool)
    moving[measured.rough] = False
    fitted_anyway = np.count_nonzero(~moving & ~stepped)
    while True:
        axes = measured.axes(moving)
        nvarys = int(np.count_nonzero(~axes.flat) + fitted_anyway)
        variance = measured.variance(run, nvarys)
        coarse = stepped & (variance * np.square(axes.spreads).sum(axis=1) < _LEAST_ERROR**2)
        # Beyond a bound, the loss need not have a minimum.
        held = moving & (coarse | (on_bound & axes.saddle))
        if not held.any():
            return _Estimate(moving, axes, nvarys, variance)
        fitted_anyway += np.count_nonzero(held & ~stepped)
        moving = moving & ~held


def _has_converged(
    run: Run, measured: Measured, axes: Axes, variance: float, bounds: Floats
) -> bool:
    """Whether a Newton step, stopped by the active constraints and `bounds`, would be short."""
    if axes.saddle:
        return False
    if measured.cramped or measured.is_lowest(run, float(np.linalg.norm(axes.pulls)), variance):
        return True
    normals = bounds @ axes.spreads
    if measured.inequalities is not None:
        slopes, slack = measured.inequalities[:, :-1] @ axes.spreads, -measured.inequalities[:, -1]
        active = slack <= _ACTIVE * np.sqrt(variance) * np.linalg.norm(slopes, axis=1)
        normals = np.concatenate([normals, slopes[active]])
    if not normals.size:
        return False
    from scipy.optimize import nnls

    _, distance = nnls(normals.T / lengths(normals.T), -axes.pulls)
    return measured.is_lowest(run, distance, variance)
