"""Mean ranks of the variants, Friedman's test and Nemenyi's critical difference.

Problems are the blocks: on each, the variants are ranked by the mean standing of their runs.
"""

import functools
import math

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.study.statistics import rank_test
from diffolve.study.statistics.anytime import mean_present
from diffolve.study.statistics.comparisons import Row
from diffolve.study.statistics.sample import StudySample

_FEWEST_PROBLEMS = 6
"""The fewest problems for a finding. With fewer, even winning all is no surprise at 5%."""
_RANKS_AT_ONCE = 500_000


@attrs.frozen(eq=False, slots=False)
class Ranking:
    ranks: Floats
    """The (problems, variants) ranks, where 1 is the best, on the problems that all have run."""
    critical_difference: float | None = None
    """Nemenyi's critical difference; None if the problems are too few to tell any variants apart.
    """
    friedman: Row | None = None
    """Friedman's test by the chi-squared law; None without three variants and enough problems."""

    @property
    def mean_ranks(self) -> Floats:
        return np.asarray(self.ranks.mean(axis=0))

    @property
    def blocks(self) -> int:
        return len(self.ranks)

    @functools.cached_property
    def permutation_test(self) -> Row | None:
        """Friedman's test by shuffling each problem's ranks, which is right for few problems too.

        It is None without three variants and two problems.
        """
        if self.blocks < 2 or self.ranks.shape[1] < 3:
            return None
        from scipy import stats

        with np.errstate(over="ignore"):  # SciPy counts the permutations in a float
            found = stats.permutation_test(
                self.ranks.T,
                lambda *variants, axis: sum(ranks.sum(axis) ** 2 for ranks in variants),
                permutation_type="samples",
                alternative="greater",
                batch=max(_RANKS_AT_ONCE // self.ranks.size, 1),
                # Repeatable, yet free of the bias that one fixed set of shuffles would have.
                rng=np.random.default_rng((2 * self.ranks).astype(int).ravel()),
            )
        return _friedman(self.ranks) | {"p": float(found.pvalue)}


def _friedman(ranks: Floats) -> Row:
    from scipy import stats

    differ = np.ptp(ranks, axis=1).any()
    statistic, p = map(float, stats.friedmanchisquare(*ranks.T)) if differ else (0.0, 1.0)
    return {"statistic": statistic, "blocks": len(ranks), "p": p}


def rank(sample: StudySample, alpha: float) -> Ranking | None:
    """Rank the variants. Returns None until there are two or more, all with runs on one problem."""
    standing = mean_present(sample.standing, 2).round(12)  # equal means must tie
    blocks = -standing[~np.isnan(standing).any(axis=1)]
    n, k = blocks.shape
    if n == 0 or k < 2:
        return None
    ranks = rank_test.ranks(blocks)
    if n < _FEWEST_PROBLEMS:
        return Ranking(ranks)
    from scipy import stats

    q = stats.studentized_range.ppf(1 - alpha, k, np.inf)
    difference = float(q * math.sqrt(k * (k + 1) / (12 * n)))
    friedman = _friedman(ranks) if k > 2 else None
    return Ranking(ranks, difference if difference < k - 1 else None, friedman)
