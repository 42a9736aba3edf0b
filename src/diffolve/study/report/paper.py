"""The tables that papers print: a row for each problem, and a column for each variant."""

import itertools
import math
from collections import Counter
from collections.abc import Callable

import attrs

from diffolve.study.report.words import counted, not_run_here
from diffolve.study.statistics.analysis import Analysis
from diffolve.study.statistics.comparisons import Row

MARKS = {"win": "+", "tie": "=", "loss": "−"}
_STARS = {"value": "*", "measure": "**"}
_USUAL_DECIMALS, _MOST_DECIMALS = 2, 11


@attrs.frozen
class Cell:
    main: str = ""
    detail: str = ""
    """What follows the main figure, or stands under it."""
    mark: str = ""
    best: bool = False


@attrs.frozen
class Matrix:
    """A table with a row of cells for each problem, and a column for each variant."""

    title: str
    variants: list[str]
    rows: list[tuple[str, list[Cell]]]
    note: str

    @property
    def tallies(self) -> list[str]:
        """Each variant's counts of the marks, such as "3/1/0". The reference gets ""."""
        counts = [Counter(row[v].mark for _, row in self.rows) for v in range(len(self.variants))]
        return [
            "",
            *("/".join(str(count[mark]) for mark in MARKS.values()) for count in counts[1:]),
        ]


def error_table(analysis: Analysis, share: float | None = None) -> Matrix:
    """The table of the final errors, or of those at one of the shares in `errors_at`."""
    maximized = {problem.name for problem in analysis.layout.problems if problem.maximize}

    def cells(rows: list[Row]) -> list[Cell]:
        is_error = rows[0]["measure"] == "error"
        means = [row["mean"] for row in rows if math.isfinite(row["mean"])]
        style = f".{_USUAL_DECIMALS if is_error else _decimals(rows)}e"
        leading = max if rows[0]["problem"] in maximized and not is_error else min
        best = format(leading(means, default=math.nan), style)
        return [
            Cell(f"{row['feasible']} of {row['runs']}", "feasible", MARKS.get(row["outcome"], ""))
            if row["feasible"] < row["runs"]
            else Cell(
                mean := format(row["mean"], style),
                f"±{row['std']:.{_USUAL_DECIMALS}e}" if math.isfinite(row["std"]) else "",
                MARKS.get(row["outcome"], ""),
                mean == best,
            )
            for row in rows
        ]

    if share is None:
        data, moment = analysis.errors, ""
    else:
        data = [row for row in analysis.errors_at if row["share"] == share]
        moment = f" after {100 * share:.6g}% of the budget"
    kinds = {row["measure"] for row in data}
    kind = "hypervolume" if analysis.sample.references else "error"
    kind = "measure" if kinds == {"measure"} else kind
    quantity = f"{kind}{moment}" if moment else f"final {kind}"
    note = f"Mean ± standard deviation of the {quantity} in {_runs(analysis)}{_floor(analysis)}"
    if "value" in kinds:
        note += "; for a problem with *, whose optimum is not known, of the value"
    if "measure" in kinds:
        names = dict.fromkeys(each.measure for each in analysis.layout.problems if each.measure)
        note += "; for a problem with **, of its measure" * (kind != "measure")
        note += f" ({', '.join(names)}; lower is better)"
    stars = {
        row["problem"]: _STARS.get(row["measure"], "") for row in data if row["measure"] != kind
    }
    title = f"Errors{moment}" if moment else f"Final {kind}s"
    return _matrix(analysis, title, data, cells, note, stars)


def _floor(analysis: Analysis) -> str:
    """The clause on errors that count as 0, if all problems have the same such floor."""
    origins = analysis.sample.origins
    floors = {origin.negligible for origin in origins if origin.is_optimum}
    is_shared = len(floors) == 1 and floors == {origin.tolerance for origin in origins} != {0}
    return f", where up to {floors.pop():.3g} counts as 0" if is_shared else ""


def speed_table(analysis: Analysis) -> Matrix:
    def cells(rows: list[Row]) -> list[Cell]:
        best = min(row["median"] for row in rows)
        return [
            Cell(
                f"{row['median']:,.0f}" if row["median"] < math.inf else "n/a",
                f"({row['solved']}/{row['runs']})",
                MARKS.get(row["outcome"], ""),
                row["median"] == best < math.inf,
            )
            for row in rows
        ]

    note = (
        f"Median evaluations to reach the target in {_runs(analysis)}, and how many reached it, on "
        "the problems where any did. The others count as slowest, so a median needs over half"
    )
    return _matrix(analysis, "Evaluations to the target", analysis.speed, cells, note, {})


def _runs(analysis: Analysis) -> str:
    unfinished = analysis.stored_count < analysis.layout.run_count
    return "up to " * unfinished + counted(analysis.layout.seeds, "run")


def _decimals(rows: list[Row]) -> int:
    """The decimals that show two digits of the rows' range, however large their offset."""
    ends = [row[key] for row in rows for key in ("best", "worst") if math.isfinite(row[key])]
    if len(set(ends)) < 2:
        return _USUAL_DECIMALS
    ratio = max(map(abs, ends)) / (max(ends) - min(ends))
    return min(_USUAL_DECIMALS + math.floor(math.log10(max(ratio, 1))), _MOST_DECIMALS)


def _matrix(
    analysis: Analysis,
    title: str,
    data: list[Row],
    cells: Callable[[list[Row]], list[Cell]],
    note: str,
    stars: dict[str, str],
) -> Matrix:
    layout = analysis.layout
    having = {row["variant"] for row in data}
    variants = [each.name for each in layout.variants if each.name in having or not each.published]
    by_problem: dict[str, list[Row]] = {}
    for row in data:
        by_problem.setdefault(row["problem"], []).append(row)
    names, shared = _without_shared_words([*by_problem])
    rows = []
    for name, (problem, found) in zip(names, by_problem.items(), strict=True):
        made = dict(zip((row["variant"] for row in found), cells(found), strict=True))
        rows.append((name + stars.get(problem, ""), [made.get(v, Cell()) for v in variants]))
    note = f"{shared}: " * bool(shared) + f"{note}. The best is in bold."
    if len(variants) > 1:
        note += (
            f" A + marks better than {variants[0]}, − worse, and = neither (two-sided rank-sum "
            f"test at {layout.alpha:g}, not corrected)."
        )
    if any(each.published and each.name in having for each in layout.variants):
        note += not_run_here(layout)
    return Matrix(title, variants, rows, note)


def _without_shared_words(names: list[str]) -> tuple[list[str], str]:
    """The names without the words that all share at their ends, and those words.

    "CEC2017 F1 10D" and "CEC2017 F2 10D" give "F1" and "F2", and "CEC2017 10D".
    """
    words = [name.split(" ") for name in names]
    start = _shared_start(words)
    end = _shared_start([each[len(start) :][::-1] for each in words])[::-1]
    rest = [" ".join(each[len(start) : len(each) - len(end)]) for each in words]
    return (rest, " ".join([*start, *end])) if all(rest) else (names, "")


def _shared_start(lists: list[list[str]]) -> list[str]:
    columns = zip(*lists, strict=False)
    return [each[0] for each in itertools.takewhile(lambda each: len(set(each)) == 1, columns)]
