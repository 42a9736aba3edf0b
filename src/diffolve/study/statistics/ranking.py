"""Mean ranks of the variants, Friedman's test and Nemenyi's critical difference."""

import math

import attrs
import numpy as np
from scipy import stats

from diffolve.authoring.arrays import Floats
from diffolve.study.statistics.sample import Sample


@attrs.frozen(eq=False)
class Ranking:
    mean_ranks: Floats
    """1 is the best."""
    blocks: int
    """How many times the variants were ranked: once for each problem and replicate."""
    critical_difference: float
    statistic: float | None
    p: float | None
    """Friedman's test, which needs three variants."""


def rank(sample: Sample, alpha: float) -> Ranking | None:
    """None until two variants have a replicate in common."""
    blocks = np.vstack([order[:, sample.complete(p)].T for p, order in enumerate(sample.order)])
    n, k = blocks.shape
    if n == 0 or k < 2:
        return None
    ranks = stats.rankdata(blocks, axis=1)
    q = stats.studentized_range.ppf(1 - alpha, k, np.inf)
    statistic = p = None
    if k > 2:
        differ = np.ptp(ranks, axis=1).any()
        statistic, p = map(float, stats.friedmanchisquare(*ranks.T)) if differ else (0.0, 1.0)
    return Ranking(
        ranks.mean(axis=0), n, float(q * math.sqrt(k * (k + 1) / (12 * n))), statistic, p
    )
