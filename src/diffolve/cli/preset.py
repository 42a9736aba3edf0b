"""Writes a preset out as a TOML file to edit."""

import textwrap
from collections.abc import Iterator

from diffolve.cli.describe import inline, options, summary
from diffolve.config.config import Config
from diffolve.config.parts import Part
from diffolve.hookspecs import LIST_SLOTS

_HEAD = """\
# Run this file with `diffolve run FILE.toml`.
# budget = 100_000
# seed = 1

[problem]
objective = "rastrigin"  # or your own, such as "model.py:loss"
dim = 10  # or its variables, such as bounds = [[-5, 5], [0, 1]]

[algorithm]"""


def preset_toml(name: str) -> str:
    parts = Config({"preset": name}).parts
    empty = [slot for slot in sorted(LIST_SLOTS) if all(part.slot != slot for part in parts)]
    lines = [_HEAD, *(f"{slot} = []" for slot in empty)]
    for part in parts:
        lines.extend(_table(part))
    return "\n".join(lines)


def _table(part: Part) -> Iterator[str]:
    header = f"[algorithm.{part.slot}]"
    yield ""
    yield f"[{header}]" if part.slot in LIST_SLOTS else header
    yield from textwrap.wrap(summary(part.cls), 100, initial_indent="# ", subsequent_indent="# ")
    yield f"name = {inline(part.name)}"
    for name, value, meaning in options(part):
        setting = f"# {name} = ..." if value is None else f"{name} = {inline(value)}"
        yield f"{setting}  # {meaning}" if meaning else setting
