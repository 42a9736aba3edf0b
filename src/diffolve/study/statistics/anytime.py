"""Anytime performance: the share of targets that runs have reached, along the budget."""

import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.study.statistics.sample import Sample

TARGETS = 51
_WIDEST_SPAN = 1e-12


def error_range(sample: Sample, problem: int) -> tuple[float, float]:
    """From the error that counts as none, up to the typical one at which runs start."""
    curves = sample.curves[problem].reshape(-1, len(sample.shares))
    starts = np.max(curves, axis=1, where=np.isfinite(curves), initial=-np.inf)
    tolerance = sample.goals[problem].tolerance
    starts = starts[starts > tolerance]
    top = float(np.median(starts)) if len(starts) else tolerance or 1.0
    return tolerance or top * _WIDEST_SPAN or top, top


def ecdfs(sample: Sample) -> Floats:
    """(problems, variants, checkpoints) the share of pairs of run and target; NaN without runs.

    A problem's targets are evenly spaced on a log scale over its `error_range`.
    """
    reached = np.empty((*sample.order.shape[:2], len(sample.shares)))
    for p, (curves, present) in enumerate(zip(sample.curves, sample.present, strict=True)):
        low, high = error_range(sample, p)
        targets = np.geomspace(max(low, high * 1e-30), high, TARGETS)
        hits = 1 - targets.searchsorted(curves) / TARGETS  # a missing run's NaN reaches none
        with np.errstate(invalid="ignore"):
            reached[p] = hits.sum(axis=1) / present.sum(axis=1, keepdims=True)
    return reached


def mean_present(values: Floats, axis: int | tuple[int, ...]) -> Floats:
    """The mean of what is not NaN, or NaN, without a warning."""
    with np.errstate(invalid="ignore"):
        mean: Floats = np.nansum(values, axis=axis) / (~np.isnan(values)).sum(axis=axis)
    return mean
