"""How levels and numbers are written, the same in every output."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from diffolve.study.labels import label
from diffolve.study.layout import BASELINE, VARIANT, WHOLE_PATH, Layout
from diffolve.study.statistics.analysis import Analysis
from diffolve.study.statistics.comparisons import Row

_OF_SPEED = {"better": "faster", "worse": "slower"}


def subject(row: Row) -> str:
    """The words for the level that a comparison is about, such as "repair = clip"."""
    if row["factor"] == WHOLE_PATH:
        return "the target"
    if row["factor"] == VARIANT:
        return str(row["level"])
    if row["factor"] == BASELINE:
        return f"baseline {row['level']}"
    return f"{row['factor']} = {label(row['level'])}"


def reference(row: Row) -> str:
    """The words for the reference that a comparison's level is held against."""
    if row["factor"] == WHOLE_PATH:
        return "the base"
    if row["factor"] == BASELINE:
        return "the target" if row["reference"] == "target" else "the reference"
    return str(row["reference"]) if row["factor"] == VARIANT else label(row["reference"])


def interval(row: Row) -> str:
    low, high = row["effect_interval"]
    return f"{low:.2f} to {high:.2f}"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def p_clause(p: float) -> str:
    return f"p {p_value(p)}" if p < 0.001 else f"p = {p_value(p)}"


def percent(share: float) -> str:
    """A share as a percentage. Only none and all are shown as 0% and 100%."""
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def evidence(row: Row) -> str:
    return (
        f"it wins {percent(row['wins'])}, ties {percent(row['ties'])} and "
        f"loses {percent(row['losses'])} of pairs of runs "
        f"(A = {row['effect']:.2f}, interval {interval(row)}, {p_clause(row['p_adjusted'])})"
    )


def outcome(row: Row, verdict: str) -> str:
    """A verdict in the terms of the row's measure."""
    return _OF_SPEED.get(verdict, verdict) if row["measure"] == "speed" else verdict


def verdict(row: Row) -> str:
    return "too few seeds" if row["too_few_seeds"] else outcome(row, row["verdict"]) + mark(row)


def mark(row: Row) -> str:
    """The asterisk of a verdict that rests on failed runs."""
    return "*" if row["rests_on_failures"] else ""


def footnote(rows: Iterable[Row]) -> str:
    """The footnote that explains the asterisk, if any of these comparisons has one."""
    marked = any(row["rests_on_failures"] for row in rows)
    return "* Rests on failed runs, which --retry-failed repeats." if marked else ""


def with_failures(analysis: Analysis) -> str:
    """The sentence to add to a result that pools all runs, if some of them failed."""
    return " This counts failed runs as the worst." if analysis.sample.valueless.any() else ""


def not_run_here(layout: Layout) -> str:
    """The sentences that name a study's published results, each after a space."""
    text = ""
    for variant in layout.variants:
        if counts := sorted(map(len, variant.published.values())):
            runs = f"{counts[0]:,} to " * (counts[0] < counts[-1]) + counted(counts[-1], "run")
            text += (
                f" {variant.name} was not run here: it has published results, with {runs} on "
                f"{len(counts):,} of {counted(len(layout.problems), 'problem')}."
            )
    return text


def number(value: float | None, style: str = ".6g") -> str:
    return "-" if value is None or not math.isfinite(value) else format(value, f"z{style}")


def tally(verdicts: Counter[str]) -> str:
    return f"{verdicts['better']} / {verdicts['inconclusive']} / {verdicts['worse']}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 3) -> str:
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
