"""Whether the records of two runs from one seed show the same run."""

import numpy as np

from diffolve.authoring import Floats
from diffolve.study.store import RunRecord

_TOLERANCE = 1e-9
_TRACE_TOLERANCE = 1e-5  # traces are stored in single precision
_STOPPED_BY_THE_CLOCK = "time"
_SETTINGS = ("mean F", "mean CR", "population size")


def is_same_run(one: RunRecord, other: RunRecord, maximize: bool) -> bool:
    """Whether two runs took the same course and, unless the clock ended one, had the same end."""
    if one.failed or other.failed:
        return one.failed and other.failed
    sign = -1 if maximize else 1
    if _gets_ahead(one, other, sign) or _gets_ahead(other, one, sign):
        return False
    if not _have_same_population(one, other):
        return False
    if _STOPPED_BY_THE_CLOCK in (one.stop_reason, other.stop_reason):
        moments = np.intersect1d(one.fronts[:, :1], other.fronts[:, :1])
        fronts = (r.fronts[np.isin(r.fronts[:, :1], moments).any(axis=1)] for r in (one, other))
        return are_close(*fronts)
    ends = (np.r_[r.nfev, r.fun, r.violation, r.x, r.fronts.ravel()] for r in (one, other))
    return are_close(*ends)


def differ_despite_noise(stored: RunRecord, one: RunRecord, other: RunRecord) -> bool:
    """Whether two new runs, which noise drove apart, share a setting that the stored run lacks."""
    traces = ([run.traces.get(name, np.nan) for run in (stored, one, other)] for name in _SETTINGS)
    return any(_agree(now, again) and not _agree(then, now) for then, now, again in traces)


def _gets_ahead(one: RunRecord, other: RunRecord, sign: int) -> bool:
    """Whether one run had a better value by some evaluation than the other had by a later one.

    Their rows cannot simply be compared, since an `optimum` or a release changes which are kept.
    """
    if not len(one.trace):
        return False
    nfev, values = other.trace.T
    earlier = one.trace[:, 0].searchsorted(nfev, side="right")
    best_by_then = np.append(np.inf, sign * one.trace[:, 1])[earlier]
    return bool((best_by_then < sign * values - _TOLERANCE * abs(values)).any())


def _have_same_population(one: RunRecord, other: RunRecord) -> bool:
    """Whether two runs agree in their first points and their spread, as far as both stored them.

    These show a change that has not reached the best point, as in a short run.
    """
    first_two = [run.witnesses[1:3] for run in (one, other)]
    if all(len(rows) == 2 for rows in first_two) and not are_close(*first_two):
        return False
    return _agree(one.traces.get("spread", np.nan), other.traces.get("spread", np.nan))


def _agree(trace: Floats | float, other: Floats | float) -> bool:
    """Whether two traces are equal wherever both have a number."""
    return bool(np.all(np.isclose(trace, other, _TRACE_TOLERANCE, 0) | np.isnan(trace + other)))


def are_close(one: Floats, other: Floats) -> bool:
    return one.size == other.size and np.allclose(one.ravel(), other.ravel(), _TOLERANCE, 0, True)
