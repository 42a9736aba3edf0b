"""runs.csv and summary.json."""

import csv
import io
import math
from typing import Any

import attrs

from diffolve.study.report.findings import cautions, findings
from diffolve.study.statistics.analysis import Analysis

SUMMARY_FORMAT = 1
_FORMULA_STARTS = ("=", "+", "-", "@")


def runs_csv(analysis: Analysis) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, analysis.runs[0]))
    writer.writerows(map(_cell, run.values()) for run in analysis.runs)
    return text.getvalue()


def _cell(value: Any) -> Any:
    """One line of text that no spreadsheet takes for a formula."""
    if not isinstance(value, str):
        return value
    line = value.partition("\n")[0]
    return f"'{line}" if line.lstrip().startswith(_FORMULA_STARTS) else line


def summary(analysis: Analysis) -> dict[str, Any]:
    ranking = analysis.ranking
    data = {
        "format": SUMMARY_FORMAT,
        "findings": cautions(analysis) + findings(analysis),
        "runs": {
            "planned": analysis.layout.run_count,
            "stored": len(analysis.runs),
            "failed": len(analysis.failures),
        },
        "tests": analysis.tests,
        "seeds_needed": analysis.seeds_needed,
        "comparisons": analysis.comparisons,
        "variation": analysis.variation,
        "interactions": analysis.interactions,
        "friedman": analysis.friedman,
        "critical_difference": ranking and ranking.critical_difference,
        "variants": analysis.variants,
        "problems": analysis.problems,
        "performance": analysis.performance,
        "path": analysis.path,
        "study": attrs.asdict(analysis.layout),
    }
    return dict(_finite(data))


def _finite(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _finite(item) for key, item in data.items()}
    if isinstance(data, list):
        return [_finite(item) for item in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data
