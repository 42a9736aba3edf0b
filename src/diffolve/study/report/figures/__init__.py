"""The report's figures, in the order in which it shows them."""

import warnings
from collections.abc import Iterable

import matplotlib.style

from diffolve.study.report.figures import curves, effects, factors, ranks, traces
from diffolve.study.report.figures.canvas import STYLE, Drawing
from diffolve.study.statistics.analysis import Analysis

PAINTERS = {
    "path": factors.path,
    "effects": effects.forest,
    "variation": factors.variation,
    "interactions": factors.interactions,
    "heatmap": effects.heat_map,
    "convergence": curves.convergence,
    "ecdf": curves.ecdf,
    "critical-difference": ranks.critical_difference,
    "traces": traces.traces,
}


def draw_all(analysis: Analysis, names: Iterable[str] = PAINTERS) -> list[Drawing]:
    """Draw the named figures. The pages of one are numbered in their names from the second on."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # Text stays text in the SVG, so the reader's fonts supply what matplotlib's lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        return [
            Drawing.of(f"{name}-{number}" if number > 1 else name, page)
            for name in names
            for number, page in enumerate(PAINTERS[name](analysis), 1)
        ]
