"""The summary for a terminal, in characters that standard output can print."""

import io
import shutil
import sys
import textwrap

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable

from diffolve.study.report.findings import cautions, description, findings
from diffolve.study.report.tables import ReportTable, main_table, variant_table
from diffolve.study.statistics.analysis import Analysis

_WIDEST_TEXT = 100
_NARROWEST_NAMES = 12
_RULE_UNDER_HEAD = box.Box("    \n    \n -- \n" + "    \n" * 5, ascii=True)


def summary_text(analysis: Analysis) -> str:
    tables = [main_table(analysis), variant_table(analysis)]
    return laid_out(description(analysis), cautions(analysis) + findings(analysis), tables)


def laid_out(heading: str, sentences: list[str], tables: list[ReportTable]) -> str:
    width = shutil.get_terminal_size((120, 0)).columns
    wrapper = textwrap.TextWrapper(
        min(width, _WIDEST_TEXT),
        initial_indent="- ",
        subsequent_indent="  ",
        break_on_hyphens=False,
    )
    parts = [
        textwrap.fill(_printable(heading), wrapper.width),
        "\n".join(wrapper.fill(_printable(each)) for each in sentences),
        *(_drawn(table, width) for table in tables),
    ]
    return "\n\n".join(filter(None, parts))


def _printable(text: str) -> str:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.replace("×", "x").encode(encoding, "backslashreplace").decode(encoding)


def _drawn(table: ReportTable, width: int) -> str:
    if not table.rows:
        return ""
    columns = [
        Column(title, overflow="fold")
        if i < table.names
        else Column(title, justify="right", no_wrap=True)
        for i, title in enumerate(table.header)
    ]
    drawn = RichTable(*columns, box=_RULE_UNDER_HEAD, show_edge=False, collapse_padding=True)
    for row in table.rows:
        drawn.add_row(*map(_printable, row))
    # Better too wide for the terminal than with numbers cut short.
    widths = [max(map(len, cells)) for cells in zip(table.header, *table.rows, strict=True)]
    least = [min(w, _NARROWEST_NAMES) if i < table.names else w for i, w in enumerate(widths)]
    width = max(width, sum(least) + 2 * len(least) + 1)
    text = io.StringIO()
    console = Console(
        file=text, width=width, markup=False, emoji=False, color_system=None, force_jupyter=False
    )
    console.print(drawn)
    note = textwrap.wrap(_printable(table.note), min(width, _WIDEST_TEXT), break_on_hyphens=False)
    lines = [*text.getvalue().splitlines(), *note]
    return "\n".join(line.rstrip() for line in lines).rstrip()
