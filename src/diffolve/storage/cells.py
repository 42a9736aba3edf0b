"""How names, text and choices are written in the cells of a record, and recognized when read.

A record is often opened in a spreadsheet, which takes some text for a formula, a number or a date.
Such text is written with a guard, an apostrophe. Since saving may drop the guard or reformat a
number, cells are compared by what survives that: titles by `bare`, and choices by `likeness`.
"""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from diffolve.space.space import Space

FIRST, MIDDLE, LAST = ["evaluation"], ["value", "violation"], ["source", "seconds", "failure"]
"""The columns that every record has: before the variables, after them, and at the end."""
GUARD = "'"
"""The mark before text that a spreadsheet or pandas would otherwise not read as text."""

_SPECIAL_WORDS = {"true", "false", "nan", "inf", "infinity", "none", "null", "na", "n/a"}
_DATE = re.compile(
    r"(jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])[a-z]*\W*\d[\W\d]*", re.I
)
# Digits with one word, such as 3p, may be a date, a time or an amount in some language. A code in
# which digits and letters alternate twice, such as 14s2p, cannot, and so it needs no guard.
_CODE = re.compile(r"(?!0x)[0-9]+[a-z]+[0-9]+[a-z][a-z0-9]*", re.I | re.ASCII)
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def guarded(text: str) -> str:
    """The text, with `GUARD` before it unless a spreadsheet is sure to leave it as text."""
    special = text.rstrip().lower() in _SPECIAL_WORDS or _DATE.fullmatch(text)
    safe = text[:1].isalpha() and not special
    return text if safe or _CODE.fullmatch(text) else GUARD + text


def bare(cell: str) -> str:
    """A cell's text without its guard and padding, and in one Unicode form."""
    text = cell.lstrip(GUARD + " \t\r\n").rstrip()
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def quoted(cell: str) -> str:
    """A cell in CSV quotes, if it holds anything that a spreadsheet may take for a separator."""
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def title(name: str, kind: str, taken: Container[str]) -> str:
    """A column's title: its name, followed by its kind if that name means another column.

    `kind` is "variable", "constraint" or "output". `taken` are the `bare` titles already in use.
    """
    name = re.sub(r"[\r\n]", " ", name)
    reserved = {"output": r"[xgh]\d+", "constraint": r"x\d+"}.get(kind)
    while (
        bare(name) in taken
        or bare(name) in FIRST + MIDDLE + LAST
        or (reserved and re.fullmatch(reserved, bare(name)))
    ):
        name += f" ({kind})"
    return guarded(name)


def variable_titles(space: Space) -> list[str]:
    if not space.variables:
        return [f"x{column}" for column in range(space.dim)]
    titles: dict[str, str] = {}
    for label in space.labels:
        found = title(label, "variable", titles)
        titles[bare(found)] = found
    return [*titles.values()]


def objective_title(space: Space, name: str) -> str:
    """The title of the column for the first of several objectives, which is called `name`."""
    return title(name, "constraint", {*map(bare, variable_titles(space))})


def output_cell(value: Any) -> str:
    if isinstance(value, str):
        return guarded(value)
    if isinstance(value, list | dict | np.ndarray):
        return json.dumps(value, ensure_ascii=False, default=_listed)
    return "" if value is None else repr(value)


def _listed(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else str(value)


def choice_cell(value: Any) -> str:
    """The cell for one value of a `Choice`. It has no memory address, so every run agrees on it."""
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) in (bool, int, float):
        return repr(value)
    text = value if type(value) is str else getattr(value, "__name__", None)
    return guarded(re.sub(r" at 0x[0-9a-fA-F]+", "", str(value)) if text is None else str(text))


def choice_cells(values: Sequence[Any]) -> list[str]:
    """A different cell for each value of a `Choice`.

    Values that a spreadsheet could mix up are followed by their type, or else by their position.
    """
    plain = [*map(choice_cell, values)]
    # A spreadsheet with decimal commas reads 0.001 as 1, which may be another of the choices.
    # It leaves 0.0010 alone.
    alike = {*map(likeness, plain)}
    for i, cell in enumerate(plain):
        if re.fullmatch(r"-?\d+\.\d{3}", cell) and float(cell.replace(".", "")) in alike:
            plain[i] += "0"
    cells = plain
    for notes in ([type(value).__name__ for value in values], range(len(values))):
        counts = Counter(map(likeness, cells))
        cells = [
            guarded(f"{own.removeprefix(GUARD)} ({note})") if counts[likeness(cell)] > 1 else cell
            for own, cell, note in zip(plain, cells, notes, strict=True)
        ]
    return cells


def likeness(cell: str) -> str | float:
    """A key that is equal for cells which a spreadsheet may turn into one another."""
    text = re.sub(r"\r\n?", "\n", bare(cell))
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return text.capitalize() if text.lower() in ("true", "false") else text
    return float(f"{number:.14g}") if number == number else "nan"
