"""The report's tables as text, for the terminal, the page and LaTeX alike."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

import attrs

from diffolve.study.labels import label
from diffolve.study.report import words
from diffolve.study.report.words import number
from diffolve.study.statistics.analysis import Analysis
from diffolve.study.statistics.comparisons import Row
from diffolve.study.statistics.ranking import Ranking

_T = TypeVar("_T")
_MOST_FAILURES = 20


@attrs.frozen
class ReportTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    names: int
    """How many columns at the left hold names; the others are aligned to the right."""
    note: str = ""


def pages(items: Sequence[_T], size: int) -> list[Sequence[_T]]:
    """Split the items into as few pages of at most `size` as hold them, about equally full."""
    count = -(-len(items) // size)
    return [items[i * len(items) // count : (i + 1) * len(items) // count] for i in range(count)]


def effect_cells(row: Row) -> list[str]:
    p = words.p_value(row["p_adjusted"])
    return [f"{row['effect']:.2f}", words.interval(row), p, words.verdict(row)]


EFFECT_HEADER = ["A", "95% interval", "p (Holm)", "Verdict"]


def main_table(analysis: Analysis) -> ReportTable:
    header = ["Factor", "Level", "Against", *EFFECT_HEADER]
    rows = [
        [r["factor"], label(r["level"]), words.reference(r), *effect_cells(r)]
        for r in analysis.overall
    ]
    if len(analysis.layout.problems) > 1:
        header.append("+ / ? / -")
        for cells, row in zip(rows, analysis.overall, strict=True):
            cells.append(words.tally(analysis.tally(row)))
    note = words.footnote(analysis.overall) + words.not_run_here(analysis.layout)
    return ReportTable("Each level against its reference", header, rows, 3, note.lstrip())


def variant_table(analysis: Analysis) -> ReportTable:
    """Friedman's ranks, and with several problems the signed-rank tests against the reference."""
    layout = analysis.layout
    variants = sorted(analysis.variants, key=lambda row: row["mean_rank"] or 0)
    header = ["Variant", "Mean rank", "Anytime score"]
    rows = [
        [row["variant"], number(row["mean_rank"], ".2f"), number(row["anytime"], ".3f")]
        for row in variants
    ]
    note = _note_on_ranks(analysis.ranking) if analysis.ranking else ""
    tested = [row for row in variants if row["p"] is not None]
    if tested and len(layout.problems) > 1:
        header += ["+/=/-", "R+", "R-", "p", "p (Holm)"]
        for cells, row in zip(rows, variants, strict=True):
            cells += _signed_rank_cells(row)
        note += (
            " +/=/- counts the problems where the mean error is below, at and above that of "
            f"{layout.variants[0].name}. R+, R- and p are Wilcoxon's two-sided signed-rank test of "
            "those differences, and Holm's correction is within this table."
        )
        if any(row["p_adjusted"] is None for row in tested):
            note += " * With unequal numbers of runs, p can be far too small and is no evidence."
    note += words.with_failures(analysis) + words.not_run_here(layout)
    return ReportTable("Ranks over all problems", header, rows, 1, note.lstrip())


def _note_on_ranks(ranking: Ranking) -> str:
    blocks = words.counted(ranking.blocks, "problem")
    note = f"Ranks go by how often runs win, averaged over {blocks}. This order is not a test."
    if not ranking.is_balanced:
        note += " Unequal numbers of runs can bias it, so Friedman's test is left out."
    if test := ranking.friedman:
        note += (
            f" Friedman's statistic is {test['statistic']:.2f} ({words.p_clause(test['p'])} by "
            f"itself, and {words.p_clause(test['p_adjusted'])} with the study's correction)."
        )
    return note


def _signed_rank_cells(row: Row) -> list[str]:
    if row["p"] is None:
        return [""] * 5
    return [
        f"{row['better']}/{row['tied']}/{row['worse']}",
        *(number(row[key], ".1f") for key in ("r_plus", "r_minus")),
        words.p_value(row["p"]) + "*" * (row["p_adjusted"] is None),
        "-" if row["p_adjusted"] is None else words.p_value(row["p_adjusted"]),
    ]


def _comparison_table(analysis: Analysis, title: str, comparisons: list[Row]) -> ReportTable:
    several = len(analysis.layout.problems) > 1
    shares = ("wins", "ties", "losses")
    rows = [
        [
            words.subject(row),
            row["problem"] or "(overall)",
            *(words.percent(row[key]) for key in shares),
            *effect_cells(row),
        ]
        for row in comparisons
        if row["problem"] or several
    ]
    header = ["Level", "Problem", *map(str.title, shares), *EFFECT_HEADER]
    return ReportTable(title, header, rows, 2, words.footnote(comparisons))


def _final_table(analysis: Analysis) -> ReportTable:
    problems = {row["problem"]: row for row in analysis.problems}
    ends, counts = ("best", "median", "worst"), ("runs", "solved", "infeasible", "failed")
    rows = []
    measured = {problem.name for problem in analysis.layout.problems if problem.measure}
    for row in analysis.performance:
        if row["solved"] is None:
            kind = "measure" if row["problem"] in measured else "value"
            shown = [kind, *(_value(row[key], problems[row["problem"]]) for key in ends)]
        else:
            shown = ["error", *(number(row[f"{key}_error"], ".3g") for key in ends)]
        tallies = [number(row[key]) for key in counts]
        anytime = number(row["anytime"], ".3f")
        rows.append([row["problem"], row["variant"], *shown, *tallies, anytime])
    header = ["Problem", "Variant", "Shows", *map(str.title, ends + counts), "Anytime"]
    note = "Errors are distances from the optimum. Where that is unknown, values are shown."
    return ReportTable("Final values on each problem", header, rows, 3, note)


def _value(value: float, problem: Row) -> str:
    """A value as text, with enough digits to tell it from the problem's best value."""
    if not value or not math.isfinite(value):
        return number(value)
    gap = max(abs(value - problem["errors_from"]), problem["precision"], abs(value) * 1e-14)
    digits = 3 + math.ceil(math.log10(max(abs(value) / gap, 1)))
    return number(value, f".{max(digits, 6)}g")


def _problem_table(analysis: Analysis) -> ReportTable:
    rows = [
        [
            row["problem"],
            "the optimum" if origin.is_optimum else "the best value found",
            number(row["errors_from"], ".15g"),
            number(row["precision"], ".2g"),
            f"{row['budget']:,}",
        ]
        for row, origin in zip(analysis.problems, analysis.sample.origins, strict=True)
    ]
    header = ["Problem", "Errors count from", "Value", "Precision", "Budget"]
    return ReportTable("Problems", header, rows, 2)


def _reference_table(analysis: Analysis) -> ReportTable:
    rows = [
        [problem.name, "stated" if problem.reference else "the runs", ", ".join(map(repr, point))]
        for p, problem in enumerate(analysis.layout.problems)
        if (point := analysis.sample.references.get(p))
    ]
    return ReportTable(
        "Reference points of the hypervolumes", ["Problem", "Source", "Point"], rows, 2
    )


def detail_tables(analysis: Analysis) -> list[ReportTable]:
    interactions = [
        [row["factor"], row["other"], words.p_value(row["p_adjusted"])]
        for row in analysis.interactions
    ]
    tables = [
        _comparison_table(analysis, "Comparisons on each problem", analysis.comparisons),
        _comparison_table(
            analysis, "Comparisons of the evaluations to the target", analysis.speed_comparisons
        ),
        _final_table(analysis),
        _problem_table(analysis),
        _reference_table(analysis),
        ReportTable(
            "Tests of interaction", ["Factor", "Other factor", "p (Holm)"], interactions, 2
        ),
    ]
    return [table for table in tables if table.rows]


def failure_examples(analysis: Analysis) -> list[tuple[int, Row]]:
    """For the commonest kinds of failure, how often each happened, and one such run."""
    examples = {run["failure"].splitlines()[0]: run for run in reversed(analysis.failures)}
    counts = Counter(run["failure"].splitlines()[0] for run in analysis.failures)
    return [(count, examples[kind]) for kind, count in counts.most_common(_MOST_FAILURES)]
