"""`Results`: a study's tables, and the way to its report."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from diffolve.errors import ConfigError
from diffolve.study import arguments, store
from diffolve.study.report.exports import summary, trace_table
from diffolve.study.report.findings import cautions, findings
from diffolve.study.statistics.analysis import Analysis
from diffolve.study.statistics.sample import gather_all

if TYPE_CHECKING:
    from pandas import DataFrame


class Results:
    """What a study found. The tables hold the same numbers as the CSV files and summary.json."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    @property
    def findings(self) -> list[str]:
        """The findings in plain sentences."""
        return cautions(self._analysis) + findings(self._analysis)

    @property
    def runs(self) -> "DataFrame":
        """One row for each run, with a column for each factor."""
        return _table(self._analysis.runs)

    @property
    def comparisons(self) -> "DataFrame":
        """Each level against its reference. `problem` is missing in the overall rows."""
        return _table(self._analysis.comparisons)

    @property
    def errors(self) -> "DataFrame":
        """The final errors of each variant on each problem, as in errors.csv."""
        return _table(self._analysis.errors)

    @property
    def errors_at(self) -> "DataFrame":
        """The errors at each share of the budget that `errors_at` names, as in errors_at.csv."""
        return _table(self._analysis.errors_at)

    @property
    def speed(self) -> "DataFrame":
        """The evaluations that each variant took to solve each problem, as in speed.csv."""
        return _table(self._analysis.speed)

    @property
    def speed_comparisons(self) -> "DataFrame":
        """Each level against its reference, by the evaluations that it took to solve a problem.

        Runs that never solved it rank last.
        """
        return _table(self._analysis.speed_comparisons)

    @property
    def variation(self) -> "DataFrame":
        """The share of the variation that each factor, each pair and the seeds explain."""
        return _table(self._analysis.variation)

    @property
    def interactions(self) -> "DataFrame":
        """A test for each pair of factors in a grid."""
        return _table(self._analysis.interactions)

    @property
    def variants(self) -> "DataFrame":
        """Each variant's ranks, scores and signed-rank test, as in overall.csv."""
        return _table(self._analysis.variants)

    @property
    def performance(self) -> "DataFrame":
        """Each variant's best, median and worst value and error on each problem."""
        return _table(self._analysis.performance)

    @property
    def problems(self) -> "DataFrame":
        """For each problem, the value that errors are measured from, and the precision."""
        return _table(self._analysis.problems)

    @property
    def path(self) -> "DataFrame":
        """The steps of a path, with their shares of the gap between base and target."""
        return _table(self._analysis.path)

    @property
    def traces(self) -> "DataFrame":
        """A row for each run at each 2% of its budget, and a column for each trace."""
        return _table(trace_table(self._analysis))

    def to_dict(self) -> dict[str, Any]:
        """What summary.json holds."""
        return summary(self._analysis)

    def write_report(self, folder: str | os.PathLike[str]) -> None:
        """Write report.html, the figures, the CSV and LaTeX tables, and summary.json."""
        from diffolve.study.report.files import write_report

        write_report(self._analysis, Path(folder))

    def write_traces(self, path: str | os.PathLike[str]) -> None:
        """Write `traces` as a new CSV file."""
        from diffolve.study.report.files import write_traces

        write_traces(self._analysis, Path(path))

    def __str__(self) -> str:
        from diffolve.study.report.terminal import summary_text

        return summary_text(self._analysis)


def load_results(folder: str | os.PathLike[str]) -> Results:
    """Analyse the study in a folder, finished or not. This runs none of the user's code."""
    arguments.require(*arguments.FOR_REPORTS)
    with store.reading(Path(folder)) as kept:
        layout = kept.layout()
        sample = layout and gather_all(kept, layout)
    if not layout or not sample or all(row["seed"] is None for row in sample.rows):
        raise ConfigError(f"the study in {os.fspath(folder)} has no runs to report yet")
    return Results(Analysis(layout, sample))


def _table(rows: list[dict[str, Any]] | dict[str, Any]) -> "DataFrame":
    from pandas import DataFrame

    return DataFrame(rows)
