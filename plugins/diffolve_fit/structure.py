"""Tells residuals that hold a feature which the model has missed from those that are noise."""

import math

import numpy as np

from diffolve import Floats

_SIGNIFICANT = 4.0  # standard deviations


def has_structure(residuals: Floats, jacobian: Floats) -> bool:
    """Whether neighbouring residuals are alike, or a few are far larger than the others.

    The data may come in any order, so neighbours are also sought by each variable's slope, which
    is about the same at data that lie close together. What a step along the slopes would explain
    does not count: it is there only because a bound is in the way.
    """
    kept = np.flatnonzero(residuals)
    norms = np.linalg.norm(jacobian, axis=0)
    live = (norms > 0) & (norms < np.inf)
    slopes, r = jacobian[kept][:, live] / norms[live], residuals[kept] / abs(residuals).max()
    r -= slopes @ np.linalg.lstsq(slopes, r, rcond=1e-6)[0]
    r /= math.sqrt(r @ r / len(r))
    # For normal noise, each of these statistics has about the standard normal distribution.
    kurtosis = (np.mean(r**4) - 3) * math.sqrt(len(r) / 24)
    scores = [kurtosis, _serial_correlation(r)]
    scores += (_serial_correlation(r[each.argsort(kind="stable")]) for each in slopes.T)
    return bool(max(scores) > _SIGNIFICANT)


def _serial_correlation(r: Floats) -> float:
    return float(r[1:] @ r[:-1]) / math.sqrt(len(r))
