"""Wilcoxon's signed-rank test over problems, of each variant's mean errors against the first's.

Under the null hypothesis, a difference is as likely to have one sign as the other. That needs as
many runs behind both means: errors are skewed, so the mean of fewer runs is the lower more often.
"""

import functools
import math

import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.study.statistics import rank_test
from diffolve.study.statistics.comparisons import Row
from diffolve.study.statistics.measures import finals, mean_and_deviation
from diffolve.study.statistics.sample import StudySample

_ROUNDING = 1e-14
_UNTESTED = dict.fromkeys(("r_plus", "r_minus", "p", "p_adjusted", "better", "tied", "worse"))


def against_the_first(sample: StudySample) -> list[Row]:
    """A row for each variant. Those with as many runs as the first are corrected as one family."""
    tables = [finals(sample, p) for p in range(len(sample.origins))]
    counts = sample.present.sum(axis=2)
    rows: list[Row] = [dict(_UNTESTED) for _ in counts.T]
    family = []
    for v, row in enumerate(rows[1:], 1):
        if len(shared := np.flatnonzero(counts[:, [0, v]].all(axis=1))):
            leads = [_lead(tables[p][v], tables[p][0], sample.origins[p].tolerance) for p in shared]
            row |= signed_rank_test(np.array(leads))
            if (counts[shared, v] == counts[shared, 0]).all():
                family.append(row)
    for row, adjusted in zip(family, rank_test.holm([row["p"] for row in family]), strict=True):
        row["p_adjusted"] = float(adjusted)
    return rows


def _lead(runs: Floats, reference: Floats, precision: float) -> float:
    """By how much the runs' mean is below the reference's, or 0 if that is within the precision.

    A greater share of runs without a feasible value is worse than any difference of means.
    """
    pair = [each[~np.isnan(each)] for each in (runs, reference)]
    ours, theirs = ((each == np.inf).mean() for each in pair)
    if ours != theirs:
        return math.copysign(math.inf, theirs - ours)
    ours, theirs = (mean_and_deviation(each)[0] for each in pair)
    return (
        0.0 if math.isclose(ours, theirs, rel_tol=_ROUNDING, abs_tol=precision) else theirs - ours
    )


def signed_rank_test(leads: Floats) -> Row:
    """The two-sided test, with zeros left out. Its p is exact, also with ties."""
    untied = leads[leads != 0]
    ranks = rank_test.ranks(abs(untied)) if len(untied) else untied
    r_plus, r_minus = float(ranks[untied > 0].sum()), float(ranks[untied < 0].sum())
    law = _law_of_doubled_sum(tuple(sorted(round(2 * rank) for rank in ranks)))
    return {
        "r_plus": r_plus,
        "r_minus": r_minus,
        "p": min(2 * float(law[: round(2 * min(r_plus, r_minus)) + 1].sum()), 1.0),
        "better": int((leads > 0).sum()),
        "tied": int((leads == 0).sum()),
        "worse": int((leads < 0).sum()),
    }


@functools.lru_cache(maxsize=4)
def _law_of_doubled_sum(doubled_ranks: tuple[int, ...]) -> Floats:
    """The chance of each sum, if each rank is in it with a chance of a half.

    With ties, SciPy is exact only up to 13 differences, and its approximation then errs too often.
    """
    law = np.ones(1)
    for rank in doubled_ranks:
        law = (np.pad(law, (0, rank)) + np.pad(law, (rank, 0))) / 2
    return law
