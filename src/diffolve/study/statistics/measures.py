"""What papers tabulate for each problem and variant: final errors, and evaluations to the target.

Here each variant is tested against the first, one problem at a time and without a correction.
"""

import math
from collections.abc import Iterator

import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.study.layout import Layout
from diffolve.study.statistics import rank_test
from diffolve.study.statistics.comparisons import Row
from diffolve.study.statistics.sample import StudySample


def finals(sample: StudySample, problem: int) -> Floats:
    """A problem's (variants, replicates) final errors, or its values if it has no known optimum."""
    origin, error = sample.origins[problem], sample.error[problem]
    return (
        np.where(error <= origin.negligible, 0.0, error)
        if origin.is_optimum
        else sample.value[problem]
    )


def signed(sign: int, value: float) -> float:
    """A value for which lower is better, with the user's sign again. Zero has no minus sign."""
    return sign * value + 0.0


def spread(values: Floats) -> dict[str, float]:
    """The best, median and worst of values for which lower is better. None of them overflows."""
    ranked = sorted(values.tolist())
    median = ranked[(len(ranked) - 1) // 2] / 2 + ranked[len(ranked) // 2] / 2
    return {"best": ranked[0], "median": median, "worst": ranked[-1]}


def errors(layout: Layout, sample: StudySample) -> list[Row]:
    """The rows of errors.csv: one for each problem and variant."""
    rows = []
    for p, problem in enumerate(layout.problems):
        known, table = sample.origins[p].is_optimum, finals(sample, p)
        sign = -1 if problem.maximize and not known else 1
        measure = "error" if known else "hypervolume" if problem.objectives else "value"
        measure = "measure" if problem.measure else measure
        for v, runs, test in _tested(table, layout.alpha):
            if test["outcome"] in ("win", "loss"):  # and not only by digits below the precision
                order = sample.order[p]
                if _test(order[v], order[0], layout.alpha)["outcome"] != test["outcome"]:
                    test["outcome"] = "tie"
            (mean, std), ends = mean_and_deviation(runs), spread(runs)
            rows.append(
                {
                    "problem": problem.name,
                    "variant": layout.variants[v].name,
                    "mean": signed(sign, mean),
                    "std": std,
                    **{key: signed(sign, ends[key]) for key in ("median", "best", "worst")},
                    **test,
                    "runs": len(runs),
                    "feasible": int((runs < np.inf).sum()),
                    "measure": measure,
                }
            )
    return rows


def speed(layout: Layout, sample: StudySample) -> list[Row]:
    """The rows of speed.csv: evaluations to the target, on the problems that some run solved.

    A run that did not reach the target counts as slower than all that did.
    """
    spent = np.zeros(sample.order.shape)
    for run in sample.rows:  # a failed run gains nothing by having ended early
        spent[run["at"]] = layout.problems[run["at"][0]].budget if run["error"] else run["nfev"]
    rows = []
    for p, table in enumerate(sample.by_speed().order):
        for v, runs, test in _tested(table, layout.alpha):
            solved = int(np.isfinite(runs).sum())
            total = float(np.where(np.isfinite(table[v]), table[v], spent[p, v]).sum())
            rows.append(
                {
                    "problem": layout.problems[p].name,
                    "variant": layout.variants[v].name,
                    "runs": len(runs),
                    "solved": solved,
                    **spread(runs),
                    "expected": total / solved if solved else math.inf,
                    **test,
                }
            )
    return rows


def mean_and_deviation(values: Floats) -> tuple[float, float]:
    if not np.isfinite(values).all():
        return max(values.tolist(), key=lambda value: (abs(value), value)), math.nan
    unit = math.ldexp(0.5, math.frexp(abs(values).max())[1])  # squares neither overflow nor vanish
    shifted = values / unit - values[0] / unit  # so that equal values have no deviation
    std = float(shifted.std(ddof=1)) * unit if len(values) > 1 else math.nan
    return float(shifted.mean() + values[0] / unit) * unit, std


def _tested(table: Floats, alpha: float) -> Iterator[tuple[int, Floats, Row]]:
    """Yield each variant that has runs, with those runs and its test against the first variant."""
    for v, runs in enumerate(table):
        if len(present := runs[~np.isnan(runs)]):
            yield v, present, _test(runs, table[0], alpha) if v else {"p": None, "outcome": None}


def _test(runs: Floats, reference: Floats, alpha: float) -> Row:
    pair = [each[~np.isnan(each)] for each in (runs, reference)]
    if not len(pair[1]):
        return {"p": None, "outcome": None}
    strata = [rank_test.Stratum.of(*pair)]
    p = rank_test.p_value(strata)
    return {
        "p": p,
        "outcome": "tie" if p > alpha else "win" if rank_test.effect(strata) > 0.5 else "loss",
    }
