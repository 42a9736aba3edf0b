"""Anytime performance: the share of targets that runs have reached, along the budget."""

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.study.statistics import rank_test
from diffolve.study.statistics.sample import StudySample

TARGETS = 51
_WIDEST_SPAN = 1e-12


def error_range(sample: StudySample, problem: int) -> tuple[float, float]:
    """A problem's least and greatest target: its precision, and its typical starting error."""
    curves = sample.curves[problem].reshape(-1, len(sample.shares))
    starts = np.max(curves, axis=1, where=np.isfinite(curves), initial=-np.inf)
    tolerance = sample.origins[problem].tolerance
    starts = starts[starts > tolerance]
    top = float(np.median(starts)) if len(starts) else tolerance or 1.0
    return tolerance or top * _WIDEST_SPAN or top, top


def ecdfs(sample: StudySample) -> Floats:
    """The share of targets reached, as (problems, variants, checkpoints); NaN without curves.

    A problem's targets are evenly spaced on a log scale over its `error_range`.
    """
    with np.errstate(invalid="ignore"):
        reached = [_reached(sample, p).sum(axis=1) for p in range(len(sample.order))]
        shares: Floats = np.array(reached) / sample.has_curve.sum(axis=2, keepdims=True)
    return shares


def by_anytime(sample: StudySample) -> StudySample:
    """A copy of the sample that orders runs by anytime score, and then by their result."""
    order = sample.order.copy()
    for p, present in enumerate(sample.present):
        scores = _reached(sample, p).mean(axis=2).round(12)
        order[p][present] = rank_test.places(-scores[present], order[p][present])
    return attrs.evolve(sample, order=order, measure="anytime")


def _reached(sample: StudySample, problem: int) -> Floats:
    """Each run's share of targets, as (variants, replicates, checkpoints); 0 for a missing run."""
    low, high = error_range(sample, problem)
    targets = np.geomspace(max(low, high * 1e-30), high, TARGETS)
    return np.asarray(1 - targets.searchsorted(sample.curves[problem]) / TARGETS)


def mean_present(values: Floats, axis: int | tuple[int, ...]) -> Floats:
    """The mean of what is not NaN, or NaN, without a warning."""
    with np.errstate(invalid="ignore"):
        mean: Floats = np.nansum(values, axis=axis) / (~np.isnan(values)).sum(axis=axis)
    return mean
