"""The report's tables as text, for the terminal, the page and LaTeX alike."""

from collections import Counter

import attrs

from diffolve.study.labels import label
from diffolve.study.report import words
from diffolve.study.report.words import number
from diffolve.study.statistics.analysis import Analysis
from diffolve.study.statistics.comparisons import Row

_MOST_FAILURES = 20


@attrs.frozen
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    names: int
    """How many columns at the left hold names; the others are aligned to the right."""


def _effect(row: Row) -> list[str]:
    verdict = "too few seeds" if row["too_few_seeds"] else row["verdict"]
    return [f"{row['effect']:.2f}", words.interval(row), words.p_value(row["p_adjusted"]), verdict]


_EFFECT_HEADER = ["A", "95% interval", "p (Holm)", "Verdict"]


def main_table(analysis: Analysis) -> Table:
    header = ["Factor", "Level", "Against", *_EFFECT_HEADER]
    rows = [[r["factor"], label(r["level"]), words.rival(r), *_effect(r)] for r in analysis.overall]
    if len(analysis.layout.problems) > 1:
        header.append("+ / ? / -")
        for cells, row in zip(rows, analysis.overall, strict=True):
            cells.append(words.tally(analysis.tally(row)))
    return Table("Each level against its reference", header, rows, 3)


def variant_table(analysis: Analysis) -> Table:
    rows = [
        [row["variant"], number(row["mean_rank"], ".2f"), number(row["anytime"], ".3f")]
        for row in sorted(analysis.variants, key=lambda row: row["mean_rank"] or 0)
    ]
    return Table("Variants", ["Variant", "Mean rank", "Anytime score"], rows, 1)


def detail_tables(analysis: Analysis) -> list[Table]:
    by_problem = [
        [words.subject(row), row["problem"], *_effect(row)]
        for row in analysis.comparisons
        if row["problem"] is not None
    ]
    counts = ("runs", "solved", "infeasible", "failed")
    values = [
        [
            row["problem"],
            row["variant"],
            *(number(row[key]) for key in ("best", "median", "worst", *counts)),
            number(row["anytime"], ".3f"),
        ]
        for row in analysis.performance
    ]
    value_header = ["Problem", "Variant", "Best", "Median", "Worst", *map(str.title, counts)]
    interactions = [
        [row["factor"], row["other"], words.p_value(row["p_adjusted"])]
        for row in analysis.interactions
    ]
    tables = [
        variant_table(analysis),
        Table("Comparisons on each problem", ["Level", "Problem", *_EFFECT_HEADER], by_problem, 2),
        Table("Final values on each problem", [*value_header, "Anytime"], values, 2),
        Table("Tests of interaction", ["Factor", "Other factor", "p (Holm)"], interactions, 2),
    ]
    return [table for table in tables if table.rows]


def failure_examples(analysis: Analysis) -> list[tuple[int, Row]]:
    """For the commonest kinds of failure, how often each happened, and one such run."""
    examples = {run["failure"].splitlines()[0]: run for run in reversed(analysis.failures)}
    counts = Counter(run["failure"].splitlines()[0] for run in analysis.failures)
    return [(count, examples[kind]) for kind, count in counts.most_common(_MOST_FAILURES)]
