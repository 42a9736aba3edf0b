"""runs.csv, summary.json and table.tex."""

import csv
import io
import math
from typing import Any

import attrs

from diffolve.study.report.findings import cautions, findings
from diffolve.study.report.tables import main_table
from diffolve.study.statistics.analysis import Analysis

SUMMARY_FORMAT = 1
_FORMULA_STARTS = ("=", "+", "-", "@")
_LATEX = str.maketrans(
    {
        **{letter: f"\\{letter}" for letter in "&%$#_{}"},
        **{letter: f"{{{letter}}}" for letter in "[]*"},  # after \\ they would be its arguments
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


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


def latex_table(analysis: Analysis) -> str:
    table = main_table(analysis)

    def line(cells: list[str]) -> str:
        return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"

    lines = [
        "% Needs the package booktabs. A is the chance that the level beats its reference.",
        "% + / ? / - counts the problems where it is better, inconclusive and worse.",
        rf"\begin{{tabular}}{{{'l' * table.names:r<{len(table.header)}}}}",
        r"\toprule",
        line(table.header),
        r"\midrule",
        *map(line, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
