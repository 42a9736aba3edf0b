"""Mean ranks of the variants, Friedman's test and Nemenyi's critical difference.

Problems are the blocks: on each, the variants are ranked by the mean standing of their runs.
"""

import math

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.study.statistics import rank_test
from diffolve.study.statistics.anytime import mean_present
from diffolve.study.statistics.comparisons import Row
from diffolve.study.statistics.sample import StudySample

_FEWEST_PROBLEMS = 6
"""The fewest problems to test on. With fewer, even winning all is no surprise at the 5% level."""


@attrs.frozen(eq=False)
class Ranking:
    mean_ranks: Floats
    """Each variant's mean rank over the problems, where 1 is the best."""
    blocks: int
    """The number of problems on which every variant has runs."""
    critical_difference: float | None = None
    """Nemenyi's critical difference; None if the problems are too few to tell any variants apart.
    """
    friedman: Row | None = None
    """Friedman's test; None without three variants and enough problems."""


def rank(sample: StudySample, alpha: float) -> Ranking | None:
    """Rank the variants. Returns None until there are two or more, all with runs on one problem."""
    standing = mean_present(sample.standing, 2).round(12)  # equal means must tie
    blocks = -standing[~np.isnan(standing).any(axis=1)]
    n, k = blocks.shape
    if n == 0 or k < 2:
        return None
    ranks = rank_test.ranks(blocks)
    if n < _FEWEST_PROBLEMS:
        return Ranking(ranks.mean(axis=0), n)
    from scipy import stats

    q = stats.studentized_range.ppf(1 - alpha, k, np.inf)
    difference = float(q * math.sqrt(k * (k + 1) / (12 * n)))
    friedman = None
    if k > 2:
        differ = np.ptp(ranks, axis=1).any()
        statistic, p = map(float, stats.friedmanchisquare(*ranks.T)) if differ else (0.0, 1.0)
        friedman = {"statistic": statistic, "blocks": n, "p": p}
    return Ranking(ranks.mean(axis=0), n, difference if difference < k - 1 else None, friedman)
