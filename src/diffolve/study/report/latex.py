"""Tables that pdflatex compiles with booktabs alone, laid out for the page of an `article`.

A tabular cannot break, so a table with more than a fixed number of rows or variants is written as
several, between which a page may end. Names wrap in columns of a fixed width. Widths are in ems.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from diffolve.study.report.latex_text import escaped
from diffolve.study.report.paper import MARKS, Cell, Matrix
from diffolve.study.report.tables import ReportTable, pages

_LINE = 43.0
"""The text width of `article` in ems of these tables' fonts, at any of its sizes."""
_GAP, _MARK, _WIDEST_NAME = 0.5, 1.1, 12.0
_MOST_PROBLEMS, _MOST_LEVELS = 30, 20
_LONGEST_WORD_OF_A_NOTE = 30


class _VariantColumns(NamedTuple):
    most: int
    """The most variants in one tabular."""
    width: float
    stacked: bool
    """Whether a cell takes two lines."""


_ON_ONE_LINE = _VariantColumns(3, 9.8, stacked=False)
_STACKED = _VariantColumns(6, 4.8, stacked=True)
_FOR_LONG_FIGURES = _VariantColumns(4, 7.8, stacked=True)


def typeset(table: ReportTable, *comments: str) -> str:
    """The LaTeX source of a table with a row for each level or variant."""
    name_column, gap = ("p{5em}", 0.7) if table.names > 1 else ("p{9em}", 1.1)
    kinds = name_column * table.names + "r" * (len(table.header) - table.names)

    def line(cells: list[str]) -> str:
        return _line([*map(_name, cells[: table.names]), *map(_figure, cells[table.names :])])

    lines = [*(f"% {comment}" for comment in comments), r"\scriptsize"]
    for rows in pages(table.rows, _MOST_LEVELS) or [[]]:
        lines += _tabular(kinds, line(table.header), [*map(line, rows)], gap)
    return _group(lines, table.note)


def typeset_matrix(matrix: Matrix) -> str:
    """The LaTeX source of a table of problems by variants."""
    if any(len(cell.main) > len("1.00e+00") for _, row in matrix.rows for cell in row):
        columns = _FOR_LONG_FIGURES
    else:
        columns = _ON_ONE_LINE if len(matrix.variants) <= _ON_ONE_LINE.most else _STACKED
    lines = [r"\fontsize{7}{7}\selectfont" if columns.stacked else r"\scriptsize"]
    for variants in pages(range(len(matrix.variants)), columns.most):
        lines += _block(matrix, variants, columns.width, columns.stacked)
    return _group(lines, matrix.note)


def _block(matrix: Matrix, variants: Sequence[int], width: float, stacked: bool) -> list[str]:
    """The tabulars that show these variants, which are given by their numbers."""
    names = min(_LINE - len(variants) * (width + _MARK + _GAP), _WIDEST_NAME)

    def marked(text: str, mark: str = "") -> str:
        return rf"{text}\makebox[{_MARK}em][r]{{{_figure(mark)}}}"

    def figures(cell: Cell) -> str:
        main = rf"\textbf{{{_figure(cell.main)}}}" if cell.best else _figure(cell.main)
        if stacked:
            both = rf"{main}\\{_figure(cell.detail)}"
            main = r"\begin{tabular}[t]{@{}r@{}}" + both + r"\end{tabular}"
        elif cell.detail:
            main = rf"{main}\,{_figure(cell.detail)}"
        return marked(main, cell.mark)

    def row(name: str, cells: list[Cell]) -> str:
        space = r"\addlinespace[0.2em]" if stacked else ""
        return _line([_name(name), *(figures(cells[v]) for v in variants)]) + space

    titles = [
        rf"\parbox[b]{{{width}em}}{{\raggedleft {escaped(matrix.variants[v])}}}" for v in variants
    ]
    header = _line(["Problem", *map(marked, titles)])
    pieces = [[*itertools.starmap(row, rows)] for rows in pages(matrix.rows, _MOST_PROBLEMS)]
    if any(tallies := matrix.tallies):
        counts = [_figure("/".join(MARKS.values())), *(marked(tallies[v]) for v in variants)]
        pieces[-1] += [r"\midrule", _line(counts)]
    kinds = f"p{{{names:.1f}em}}" + "r" * len(variants)
    return [text for rows in pieces for text in _tabular(kinds, header, rows)]


def _figure(text: str) -> str:
    return escaped(f"−{text[1:]}" if text.startswith("-") else text, math.inf)


def _name(text: str) -> str:
    return rf"\raggedright {escaped(text)}"


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _tabular(kinds: str, header: str, rows: list[str], gap: float = _GAP) -> list[str]:
    return [
        rf"\setlength{{\tabcolsep}}{{{gap / 2}em}}",
        rf"\noindent\begin{{tabular}}{{@{{}}{kinds}@{{}}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}\par\smallskip",
    ]


def _group(lines: list[str], note: str) -> str:
    """A whole file, whose font and spacing do not leak into the paper that inputs it."""
    under = [rf"\noindent\raggedright {escaped(note, _LONGEST_WORD_OF_A_NOTE)}\par"] if note else []
    head = ["% Needs the package booktabs.", r"\begingroup"]
    return "\n".join([*head, *lines, *under, r"\endgroup", ""])
