"""Compares each level with its reference, on each problem and overall."""

import itertools
from typing import Any

from diffolve.study.layout import Contrast, Layout
from diffolve.study.statistics import rank_test
from diffolve.study.statistics.rank_test import Stratum
from diffolve.study.statistics.sample import StudySample

Row = dict[str, Any]


def compare(layout: Layout, sample: StudySample) -> list[Row]:
    """Test each contrast: a row over all problems, and then one for each problem that has runs."""
    rows = []
    for contrast in layout.contrasts:
        strata = {
            problem.name: found
            for p, problem in enumerate(layout.problems)
            if (found := _strata(sample, p, contrast))
        }
        if strata:
            rows.append(_row(contrast, None, [*itertools.chain(*strata.values())]))
            rows += [_row(contrast, name, found) for name, found in strata.items()]
    return [row | {"measure": sample.measure} for row in rows]


def _strata(sample: StudySample, problem: int, contrast: Contrast) -> list[Stratum]:
    order, present = sample.order[problem], sample.present[problem]
    pairs = [(order[a][present[a]], order[b][present[b]]) for a, b in contrast.pairs]
    return [Stratum.of(*pair) for pair in pairs if min(map(len, pair))]


def _row(contrast: Contrast, problem: str | None, strata: list[Stratum]) -> Row:
    return {
        "factor": contrast.factor,
        "level": contrast.level,
        "reference": contrast.reference,
        "problem": problem,
        "effect": rank_test.effect(strata),
        "effect_interval": list(rank_test.effect_interval(strata)),
        **rank_test.outcomes(strata),
        "p": rank_test.p_value(strata),
        "runs": sum(stratum.m for stratum in strata),
        "all_tied": all(len(stratum.ties) == 1 for stratum in strata),
        "sizes": tuple((stratum.m, stratum.n) for stratum in strata),
    }


def judge(layout: Layout, comparisons: list[Row], other_tests: list[Row]) -> int:
    """Correct all of a study's tests as one family, give the verdicts, and return its size."""
    # On a single problem, the overall row repeats that problem's test.
    repeated = len(layout.problems) == 1 and any(row["problem"] for row in comparisons)
    family = [row for row in comparisons if row["problem"] or not repeated] + other_tests
    for row, adjusted in zip(family, rank_test.holm([row["p"] for row in family]), strict=True):
        row["p_adjusted"] = float(adjusted)
    for i, row in enumerate(comparisons):
        if "p_adjusted" not in row:
            row["p_adjusted"] = comparisons[i + 1]["p_adjusted"]
        found = row["p_adjusted"] <= layout.alpha
        direction = "better" if row["effect"] > 0.5 else "worse"
        row["verdict"] = direction if found else "inconclusive"
        hopeless = rank_test.least_p_value(row.pop("sizes")) * len(family) > layout.alpha
        row["too_few_seeds"] = hopeless and not found
    for row in other_tests:
        row["significant"] = row["p_adjusted"] <= layout.alpha
    return len(family)


def mark_failures(layout: Layout, sample: StudySample, comparisons: list[Row], tests: int) -> None:
    """Mark each verdict that the runs with a value are not sure to give by themselves."""
    sound = compare(layout, sample.without_valueless()) if sample.valueless.any() else comparisons
    without = {_name(row): row for row in sound}
    for row in comparisons:
        rest = without.get(_name(row))
        holds = (
            rest is not None
            and rest["p"] <= max(row["p"], layout.alpha / tests)
            and (rest["effect"] > 0.5) == (row["effect"] > 0.5)
        )
        row["rests_on_failures"] = row["verdict"] != "inconclusive" and not holds


def _name(row: Row) -> tuple[Any, ...]:
    return row["factor"], row["level"], row["problem"]


def strongest(rows: list[Row], count: int) -> list[Row]:
    """The `count` comparisons with the largest effects, in their original order."""
    chosen = sorted(range(len(rows)), key=lambda i: -abs(rows[i]["effect"] - 0.5))[:count]
    return [rows[i] for i in sorted(chosen)]


def seeds_needed(layout: Layout, tests: int) -> int:
    """The fewest seeds with which a clean sweep on one problem is sure to pass the correction."""
    strata = min((len(contrast.pairs) for contrast in layout.contrasts), default=1)
    return next(
        n
        for n in itertools.count(1)
        if rank_test.least_p_value(((n, n),) * strata) * tests <= layout.alpha
    )
