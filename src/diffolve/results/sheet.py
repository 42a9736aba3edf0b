"""A summary and tables, for a terminal or a notebook. The user's text stays text in both."""

import html
import itertools
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

CELL_WIDTH, _VALUE_WIDTH = 24, 80

TextRows = list[Sequence[str]]
"""A table of text, whose first row is the header."""


class Sheet:
    """A summary of named lines, with tables under it."""

    widest: float = CELL_WIDTH
    """The longest cell of the second column that still leaves room for the cells after it."""

    def __init__(self, summary: Mapping[str, str], tables: Sequence[TextRows]) -> None:
        self._summary, self._tables = summary, tables

    def text(self, encoding: str = "utf-8") -> str:
        """The sheet as plain text. A character that `encoding` lacks is escaped."""

        def safe(cell: str) -> str:
            shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in cell)
            return shown.encode(encoding, "backslashreplace").decode(encoding)

        blocks = [[f"{name:>11}: {safe(text)}" for name, text in self._summary.items()]]
        blocks += [[*self._aligned([[*map(safe, row)] for row in table])] for table in self._tables]
        return "\n\n".join(map("\n".join, blocks))

    def html(self) -> str:
        tables = ["".join(_html_row(pair, headings=1) for pair in self._summary.items())]
        for header, *rows in self._tables:
            body = "".join(_html_row(row, headings=0) for row in rows)
            tables.append(f"<thead>{_html_row(header, len(header))}</thead><tbody>{body}</tbody>")
        inner = "".join(f"<table>{table}</table>" for table in tables)
        # The classes keep a notebook from reading the user's dollar signs as formulas.
        return f'<div class="tex2jax_ignore mathjax_ignore">{inner}</div>'

    def _aligned(self, table: list[list[str]]) -> Iterator[str]:
        """A table's lines. A long value, such as an order, takes the rest of its row and wraps."""
        short = [row if len(row[1]) <= self.widest else row[:1] for row in table]
        widths = [max(map(len, column)) for column in itertools.zip_longest(*short, fillvalue="")]
        for row, cells in zip(table, short, strict=True):
            line = "  ".join(map(str.ljust, cells, widths))
            if cells is row:
                yield line.rstrip()
            else:
                first, *rest = textwrap.wrap(row[1], _VALUE_WIDTH, break_on_hyphens=False)
                yield f"{line}  {first}"
                yield from (" " * (len(line) + 2) + each for each in rest)


class Shown:
    """A base class for results, which print as their `Sheet` in a terminal and in a notebook."""

    __slots__ = ()

    def __repr__(self) -> str:
        """The whole sheet, so that it also shows at a prompt and inside a list or a dict."""
        return self._display().text(getattr(sys.stdout, "encoding", None) or "utf-8")

    def _repr_html_(self) -> str:
        return self._display().html()

    def _display(self) -> Sheet:
        raise NotImplementedError


def effort(result: Any) -> dict[str, str]:
    """The last lines of the summary of a `Result` or a `Shortlist`."""
    return {
        "stop_reason": result.stop_reason or "none yet",
        "nfev": f"{result.nfev}" + (f" ({result.nfailed} failed)" if result.nfailed else ""),
        **({"restored": f"{result.restored} from the checkpoint"} if result.restored else {}),
        "nit": str(result.nit),
        "seed": str(result.seed),
    }


def _html_row(cells: Sequence[str], headings: int) -> str:
    tags = ["th"] * headings + ["td"] * (len(cells) - headings)
    inner = (
        f'<{tag} style="text-align: left">{html.escape(cell)}</{tag}>'
        for tag, cell in zip(tags, cells, strict=True)
    )
    return f"<tr>{''.join(inner)}</tr>"
