"""The summary for a terminal."""

import io
import shutil
import textwrap

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable

from diffolve.study.report.findings import cautions, description, findings
from diffolve.study.report.tables import Table, main_table, variant_table
from diffolve.study.statistics.analysis import Analysis

_WIDEST_TEXT = 100


def summary_text(analysis: Analysis) -> str:
    width = shutil.get_terminal_size((120, 0)).columns
    wrapper = textwrap.TextWrapper(
        min(width, _WIDEST_TEXT),
        initial_indent="- ",
        subsequent_indent="  ",
        break_on_hyphens=False,
    )
    sentences = "\n".join(map(wrapper.fill, cautions(analysis) + findings(analysis)))
    tables = [_drawn(table, width) for table in (main_table(analysis), variant_table(analysis))]
    return "\n\n".join(
        [textwrap.fill(description(analysis), wrapper.width), sentences, *filter(None, tables)]
    )


def _drawn(table: Table, width: int) -> str:
    if not table.rows:
        return ""
    columns = [
        Column(title, overflow="fold")
        if i < table.names
        else Column(title, justify="right", no_wrap=True)
        for i, title in enumerate(table.header)
    ]
    drawn = RichTable(*columns, box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for row in table.rows:
        drawn.add_row(*row)
    text = io.StringIO()
    console = Console(
        file=text, width=width, markup=False, emoji=False, color_system=None, force_jupyter=False
    )
    console.print(drawn)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
