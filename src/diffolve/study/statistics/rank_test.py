"""The Wilcoxon-Mann-Whitney test over strata (van Elteren), its effect size, and Holm's correction.

A stratum is a pair of independent samples from one problem, whose variants differ in one factor.
Runs are only ever ranked within a stratum, so the scales of problems do not matter.
This does without `scipy.stats`, whose import takes longer than the runs of a small study.
"""

import bisect
import functools
import math
from collections.abc import Sequence
from statistics import NormalDist

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats, Rows

_Z = NormalDist().inv_cdf(0.975)
_STEPS = 1 << 30
"""An interval's ends are found to one part in this many."""
_EXACT_RUNS = 60


def ranks(values: Floats) -> Floats:
    """Ranks from 1 along the last axis. Equal values share their mean rank, and NaN stays NaN."""
    rows = values.reshape(-1, values.shape[-1])
    doubled = [
        rising.searchsorted(row) + rising.searchsorted(row, side="right") + 1
        for row, rising in zip(rows, np.sort(rows), strict=True)
    ]
    return np.where(np.isnan(values), np.nan, np.reshape(doubled, values.shape) / 2)


def places(*keys: Floats) -> Floats:
    """Places from 0, by the first key and then by the next. Items equal in all keys share one."""
    return np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel().astype(float)


@attrs.frozen
class Stratum:
    """What the rank-sum test needs of a level's and its reference's runs on one problem."""

    m: int
    """The number of the level's runs."""
    n: int
    """The number of the reference's runs."""
    wins: float
    """Pairs of runs that the level wins, with ties as halves: Mann and Whitney's U."""
    ties: tuple[int, ...]
    """The sizes of the groups of equal results, from worst to best."""
    tied_pairs: int = 0

    @classmethod
    def of(cls, level: Floats, reference: Floats) -> "Stratum":
        """The stratum of two samples of results, where lower is better."""
        both = np.concatenate([level, reference])
        _, group, sizes = np.unique(-both, return_inverse=True, return_counts=True)
        m, rank = len(level), (sizes.cumsum() - (sizes - 1) / 2)[group]
        own = np.bincount(group[:m], minlength=len(sizes))
        wins = rank[:m].sum() - m * (m + 1) / 2
        return cls(m, len(reference), float(wins), tuple(sizes.tolist()), int(own @ (sizes - own)))

    @property
    def variance(self) -> float:
        """The variance of `wins` if the level and the reference are equally good."""
        total = self.m + self.n
        tied = sum(size**3 - size for size in self.ties) / (total * (total - 1))
        return self.m * self.n * (total + 1 - tied) / 12


def effect(strata: Sequence[Stratum]) -> float:
    """Vargha and Delaney's A: the share of pairs of runs that the level wins, ties as halves."""
    return float(sum(s.wins for s in strata) / sum(s.m * s.n for s in strata))


def outcomes(strata: Sequence[Stratum]) -> dict[str, float]:
    """The shares of pairs of runs that the level wins, ties and loses."""
    pairs, tied = sum(s.m * s.n for s in strata), sum(s.tied_pairs for s in strata)
    won = float(sum(s.wins for s in strata)) - tied / 2
    return {"wins": won / pairs, "ties": tied / pairs, "losses": (pairs - won - tied) / pairs}


def effect_interval(strata: Sequence[Stratum]) -> tuple[float, float]:
    """Newcombe's (2006) score interval, which unlike a bootstrap keeps its width at 0 and 1.

    Ties narrow it. At 0.5 it has the test's variance, so that the two agree. An effect further off
    needs runs that do not tie, which adds variance, at the rate of runs that succeed or do not.
    """
    observed, pairs = effect(strata), sum(s.m * s.n for s in strata)
    others = sum(s.m * s.n * ((s.m + s.n) / 2 - 1) for s in strata) / pairs
    untied = sum(s.variance for s in strata) / sum(s.m * s.n * (s.m + s.n + 1) / 12 for s in strata)
    return _score_interval(observed, pairs, others, untied)


@functools.lru_cache(maxsize=4096)
def _score_interval(
    observed: float, pairs: int, others: float, untied: float
) -> tuple[float, float]:
    def holds(step: int) -> bool:
        a = step / _STEPS
        variance = a * (1 - a) * (1 + others * ((1 - a) / (2 - a) + a / (1 + a))) / pairs
        variance *= min(untied + 3 * abs(a - 0.5), 1)
        return (a - observed) ** 2 <= _Z**2 * variance

    steps, inner = range(_STEPS + 1), round(observed * _STEPS)
    low = bisect.bisect(steps, False, 0, inner, key=holds)
    high = bisect.bisect(steps, False, inner + 1, key=lambda step: not holds(step)) - 1
    return low / _STEPS, high / _STEPS


def p_value(strata: Sequence[Stratum]) -> float:
    """The two-sided p: exact where the runs are few or most of them tie, and else approximate.

    Only runs outside a stratum's largest group of equal results make the count costly. It is exact
    for up to 60 of those in all. A single stratum may have a second group of any size.
    """
    strata = [stratum for stratum in strata if len(stratum.ties) > 1]  # the rest tell nothing
    if not strata:
        return 1.0
    distance = abs(sum(s.wins - s.m * s.n / 2 for s in strata))
    free_groups = 2 if len(strata) == 1 else 1
    if sum(sum(sorted(s.ties)[:-free_groups]) for s in strata) > _EXACT_RUNS:
        # Half of the smallest step that the sum can take, which ties make wider.
        step = min(a + b for s in strata for a, b in zip(s.ties, s.ties[1:], strict=False)) / 2
        z = max(distance - step / 2, 0) / math.sqrt(sum(s.variance for s in strata))
        return math.erfc(z / math.sqrt(2))
    least, law = 0, np.ones(1)
    for stratum in strata:
        values, chances = _law_of_doubled_lead(stratum.m, stratum.ties)
        least, law = least + values[0], np.convolve(law, np.bincount(values - values[0], chances))
    return min(float(law[abs(least + np.arange(len(law))) >= round(2 * distance)].sum()), 1.0)


@functools.lru_cache(maxsize=128)
def _law_of_doubled_lead(m: int, ties: tuple[int, ...]) -> tuple[Rows, Floats]:
    """The rising values of 2U - mn, and their chances, if m runs are the level's at random.

    SciPy's exact law assumes that there are no ties, and solved runs always tie. The runs of the
    small groups are added one by one. The two largest groups then fill the level's other places.
    """
    sizes, total = np.array(ties), sum(ties)
    doubled_ranks = 2 * sizes.cumsum() - sizes + 1
    *small, first, second = sizes.argsort(kind="stable").tolist()
    singles = np.sort(np.repeat(doubled_ranks[small], sizes[small]))
    ways = np.zeros((min(m, len(singles)) + 1, singles.sum() + 1))  # by count and by rank sum
    ways[0, 0] = 1
    for rank, reach in zip(singles, singles.cumsum() + 1, strict=True):
        ways[1:, rank:reach] += ways[:-1, : reach - rank].copy()
    choices = {g: [math.comb(ties[g], k) for k in range(ties[g] + 1)] for g in (first, second)}
    law, all_ways = np.zeros(2 * m * (total - m) + 1), math.comb(total, m)
    for count, row in enumerate(ways):
        sums, left = np.flatnonzero(row), m - count
        places, counts = sums - m * (m + 1), row[sums]
        for k in range(max(left - ties[second], 0), min(left, ties[first]) + 1):
            shift = k * doubled_ranks[first] + (left - k) * doubled_ranks[second]
            chance = choices[first][k] * choices[second][left - k] / all_ways
            law[places + shift] += counts * chance
    values = np.flatnonzero(law)
    return values - m * (total - m), law[values]


@functools.lru_cache(maxsize=256)
def least_p_value(sizes: tuple[tuple[int, int], ...]) -> float:
    """The p of strata with these (m, n) sizes if the level wins every pair."""
    return p_value([Stratum(m, n, m * n, (1,) * (m + n)) for m, n in sizes])


def holm(p_values: Sequence[float]) -> Floats:
    """Holm's adjusted p-values. Rejecting those up to alpha errs with a chance of at most alpha."""
    p = np.array(p_values, float)
    order = p.argsort()
    p[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return p
