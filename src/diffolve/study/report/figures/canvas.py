"""What all figures share: size, colours, and the way to SVG and PDF."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import attrs
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from diffolve.study.labels import shortened

WIDTH = 9.0
"""A figure's width in inches. Scaled to a journal's page, its text is about 7 points."""

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, VERMILION, GREY = "#0072b2", "#d55e00", "#767676"
COLOURS = ("#000000", BLUE, VERMILION, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", GREY)
MARKERS = "os^DvPX*"
VERDICTS: dict[str, dict[str, Any]] = {
    "better": {"color": BLUE, "marker": "^"},
    "inconclusive": {"color": GREY, "marker": "o", "markerfacecolor": "white"},
    "worse": {"color": VERMILION, "marker": "v"},
}
STYLE: dict[str, Any] = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # spares the search for a free place
    "figure.dpi": 72,  # that of SVG, so that text is measured once
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "text.parse_math": False,  # a dollar sign in a name is a dollar sign
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "diffolve",  # the same runs give the same file
}


@attrs.frozen(eq=False)
class Page:
    figure: Figure
    title: str
    caption: str


@attrs.frozen
class Drawing:
    """A finished page of a figure, as SVG and as PDF."""

    name: str
    title: str
    caption: str
    svg: str
    pdf: bytes

    @classmethod
    def of(cls, name: str, page: Page) -> "Drawing":
        figure, text, data = page.figure, io.StringIO(), io.BytesIO()
        if engine := figure.get_layout_engine():  # or `savefig` draws once more, for each format
            FigureCanvasSVG(figure)
            engine.execute(figure)
            figure.set_layout_engine(None)
        metadata = {"Date": None, "Creator": None, "Identifier": signature(name)}
        figure.savefig(text, format="svg", metadata=metadata)
        metadata = {"CreationDate": None, "Subject": signature(name)}
        figure.savefig(data, format="pdf", metadata=metadata)
        return cls(name, page.title, page.caption, text.getvalue(), data.getvalue())


def signature(name: str) -> str:
    """The text in a figure's metadata that tells it from a user's file, or a renamed copy."""
    return f"diffolve figure ({name})"


def new_figure(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


def wrapped(text: str, width: int, lines: int = 2) -> str:
    room = width * lines
    while len(rows := textwrap.wrap(shortened(text, room), width, break_on_hyphens=False)) > lines:
        room -= 2
    return "\n".join(rows)


def row_height(labels: Sequence[str]) -> float:
    """The height in inches of a row that holds any of these labels."""
    return 0.1 + 0.14 * max(label.count("\n") + 1 for label in labels)


def left_out(shown: int, total: int, what: str) -> str:
    return f" Shown are {shown} of {total:,} {what}; the tables have all." if shown < total else ""
