"""Mean ranks of the variants, Friedman's test and Nemenyi's critical difference.

Problems are the blocks: on each, the variants are ranked by the mean standing of their runs. Both
tests need as many runs of each variant on a problem. Where most runs solve it, a variant with fewer
runs has a clean record more often, and so ranks first by chance alone.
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
"""The fewest problems for a test. With fewer, even winning all is no surprise at 5%."""


@attrs.frozen(eq=False)
class Ranking:
    mean_ranks: Floats
    """Each variant's mean rank, where 1 is the best."""
    blocks: int
    """The number of problems on which every variant has runs."""
    is_balanced: bool
    """Whether all variants have equally many runs on each of those problems."""
    critical_difference: float | None = None
    """Nemenyi's critical difference, if the problems are enough to tell any variants apart."""
    friedman: Row | None = None
    """Friedman's test, if there are three variants and enough problems."""


def rank(sample: StudySample, alpha: float) -> Ranking | None:
    """Rank the variants. Returns None until there are two or more, all with runs on one problem."""
    counts = sample.present.sum(axis=2)
    shared = counts.all(axis=1)
    standing = mean_present(sample.standing[shared], 2).round(12)  # equal means must tie
    n, k = standing.shape
    if n == 0 or k < 2:
        return None
    ranks, is_balanced = rank_test.ranks(-standing), not np.ptp(counts[shared], axis=1).any()
    untested = Ranking(ranks.mean(axis=0), n, is_balanced)
    if n < _FEWEST_PROBLEMS or not is_balanced:
        return untested
    from scipy import stats

    q = stats.studentized_range.ppf(1 - alpha, k, np.inf)
    difference = float(q * math.sqrt(k * (k + 1) / (12 * n)))
    return attrs.evolve(
        untested,
        critical_difference=difference if difference < k - 1 else None,
        friedman=_friedman(ranks) if k > 2 else None,
    )


def _friedman(ranks: Floats) -> Row:
    from scipy import stats

    differ = np.ptp(ranks, axis=1).any()
    statistic, p = map(float, stats.friedmanchisquare(*ranks.T)) if differ else (0.0, 1.0)
    return {"statistic": statistic, "blocks": len(ranks), "p": p}
