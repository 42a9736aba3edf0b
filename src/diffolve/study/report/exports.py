"""The CSV files and summary.json."""

import csv
import io
import itertools
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from diffolve.results.result import strict_json
from diffolve.study.history import SHARES
from diffolve.study.report.findings import cautions, findings
from diffolve.study.statistics.analysis import Analysis

SUMMARY_FORMAT = 1
_FORMULA_STARTS = ("=", "+", "-", "@")


def as_csv(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    file = io.StringIO()
    csv.writer(file).writerows(map(_cell, row) for row in itertools.chain([header], rows))
    text = file.getvalue()
    # The byte-order mark is how a spreadsheet knows UTF-8; plain ASCII is better off without.
    return text if text.isascii() else f"\ufeff{text}"


def trace_table(analysis: Analysis) -> dict[str, Any]:
    """The table of traces as columns by name, with a row for each run and step."""
    sample, layout = analysis.sample, analysis.layout
    p, v, r = np.array([row["at"] for row in sample.rows if row["traces"]], int).reshape(-1, 3).T
    budgets = np.array([problem.budget for problem in layout.problems])
    about = {
        "variant": np.array([each.name for each in layout.variants], object)[v],
        "problem": np.array([each.name for each in layout.problems], object)[p],
        "replicate": r + 1,
    }
    columns = {name: column.repeat(len(SHARES)) for name, column in about.items()}
    columns["nfev"] = np.rint(budgets[p, None] * SHARES).astype(int).ravel()
    for name in sample.trace_names:
        columns[f"trace {name}" if name in columns else name] = sample.trace(name)[p, v, r].ravel()
    return columns


def _cell(value: Any) -> Any:
    """A value as a CSV cell. Text becomes one line that no spreadsheet takes for a formula."""
    if isinstance(value, float | np.floating):
        return None if np.isnan(value) else value + 0  # the sum turns -0 into 0
    if not isinstance(value, str):
        return value
    line = value.partition("\n")[0]
    return f"'{line}" if line.lstrip().startswith(_FORMULA_STARTS) else line


def summary(analysis: Analysis) -> dict[str, Any]:
    data = {
        "format": SUMMARY_FORMAT,
        "findings": cautions(analysis) + findings(analysis),
        "runs": {
            "planned": analysis.layout.run_count,
            "stored": analysis.stored_count,
            "failed": len(analysis.failures),
        },
        "tests": analysis.tests,
        "seeds_needed": analysis.seeds_needed,
        "comparisons": analysis.comparisons,
        "speed_comparisons": analysis.speed_comparisons,
        "variation": analysis.variation,
        "interactions": analysis.interactions,
        "friedman": analysis.friedman,
        "critical_difference": analysis.ranking and analysis.ranking.critical_difference,
        "variants": analysis.variants,
        "problems": analysis.problems,
        "performance": analysis.performance,
        "errors": analysis.errors,
        "errors_at": analysis.errors_at,
        "speed": analysis.speed,
        "path": analysis.path,
        "study": attrs.asdict(analysis.layout),
    }
    return dict(strict_json(data))
