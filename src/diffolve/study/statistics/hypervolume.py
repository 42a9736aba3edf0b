"""Gives each run with several objectives a value, to be maximized: the hypervolume of its front.

All runs of a problem share one reference point. Where the problem states none, it follows from all
their fronts together, without regard to the variants, so the tests between those stay fair.
"""

from collections.abc import Mapping
from typing import TypeVar

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.study.layout import ProblemInfo
from diffolve.study.store import RunRecord

_Key = TypeVar("_Key")
_MARGIN = 0.1
_MOST_EXACT = 5
_SAMPLES = 1 << 14


def scored(
    problem: ProblemInfo, runs: Mapping[_Key, RunRecord]
) -> tuple[dict[_Key, RunRecord], list[float] | None]:
    """The runs with `fun` and `trace` filled in, and the reference point, if there is one."""
    signs = np.array([-1.0 if way == "max" else 1.0 for way in problem.objectives])
    found = {key: run for key, run in runs.items() if run.feasible}
    if problem.reference is not None:
        reference = signs * problem.reference
    elif found:
        reference = _beyond([signs * _front(run, run.nfev) for run in found.values()])
    else:
        return dict(runs), None
    for key, run in found.items():
        counts = np.unique(run.fronts[:, 0])
        volumes = [_volume(signs * _front(run, count), reference) for count in counts]
        found[key] = attrs.evolve(run, fun=volumes[-1], trace=np.column_stack([counts, volumes]))
    return {**runs, **found}, (signs * reference + 0.0).tolist()


def _front(run: RunRecord, nfev: float) -> Floats:
    return run.fronts[run.fronts[:, 0] == nfev, 1:]


def _beyond(fronts: list[Floats]) -> Floats:
    """A reference point a little worse than the pooled front, and than a typical run's front."""
    import moocore

    pooled = np.concatenate(fronts)
    best = pooled[moocore.is_nondominated(pooled)]
    worst = np.maximum(best.max(axis=0), np.median([each.max(axis=0) for each in fronts], axis=0))
    span = worst - best.min(axis=0)
    reference: Floats = worst + _MARGIN * np.where(span > 0, span, np.maximum(abs(worst), 1))
    return reference


def _volume(front: Floats, reference: Floats) -> float:
    import moocore

    front = front[(front < reference).all(axis=1)]
    if not len(front):
        return 0.0
    # In the unit cube, since the approximation depends on the units.
    span = reference - front.min(axis=0)
    shares = 1 - (reference - front) / span
    if len(reference) <= _MOST_EXACT:
        return float(moocore.hypervolume(shares, ref=1) * span.prod())
    return float(moocore.hv_approx(shares, ref=1, nsamples=_SAMPLES) * span.prod())
