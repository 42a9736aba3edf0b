"""How names, text and choices stand in the cells of a record, for its writer and its reader."""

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
"""Put before text that a spreadsheet or pandas would take for something else."""

_TRUTHS = dict.fromkeys(("true", "wahr", "vrai", "verdadero", "vero", "waar"), "True")
_TRUTHS |= dict.fromkeys(("false", "falsch", "faux", "falso", "onwaar"), "False")
_WORDS = {*_TRUTHS, "nan", "inf", "infinity", "none", "null", "na", "n/a"}
_DATE = re.compile(
    r"(jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])[a-z]*\W*\d[\W\d]*", re.I
)
# Digits with one word may be a date, a time or an amount in some language. These, as 14s2p, cannot.
_CODE = re.compile(r"(?!0x)[0-9]+[a-z]+[0-9]+[a-z][a-z0-9]*", re.I | re.ASCII)
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def guarded(text: str) -> str:
    safe = text[:1].isalpha() and text.rstrip().lower() not in _WORDS and not _DATE.fullmatch(text)
    return text if safe or _CODE.fullmatch(text) else GUARD + text


def bare(cell: str) -> str:
    """What is left of a cell whether or not a spreadsheet has kept its guard and its padding."""
    text = cell.lstrip(GUARD + " \t\r\n").rstrip()
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def title(name: str, kind: str, taken: Container[str]) -> str:
    """A column's header: its name, followed by its kind if that name means another column.

    `taken` are the other headers, bare.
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
    """That of the first of several objectives, which is the first column after the variables."""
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
    """The same in every process, so without a memory address."""
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) in (bool, int, float):
        return repr(value)
    text = value if type(value) is str else getattr(value, "__name__", None)
    return guarded(re.sub(r" at 0x[0-9a-fA-F]+", "", str(value)) if text is None else str(text))


def choice_cells(values: Sequence[Any]) -> list[str]:
    """Choices that a spreadsheet could mix up are followed by their type, or else their place."""
    plain = [*map(choice_cell, values)]
    # Where the decimal mark is a comma, 0.001 is read as 1, but 0.0010 is not.
    alike, cells = {*map(likeness, plain)}, plain
    for i, cell in enumerate(plain):
        if re.fullmatch(r"-?\d+\.\d{3}", cell) and float(cell.replace(".", "")) in alike:
            plain[i] += "0"
    for notes in ([type(value).__name__ for value in values], range(len(values))):
        counts = Counter(map(likeness, cells))
        cells = [
            guarded(f"{own.removeprefix(GUARD)} ({note})") if counts[likeness(cell)] > 1 else cell
            for own, cell, note in zip(plain, cells, notes, strict=True)
        ]
    return cells


def likeness(cell: str) -> str | float:
    """Equal for cells that a spreadsheet may turn into one another."""
    text = re.sub(r"\r\n?", "\n", bare(cell))
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return _TRUTHS.get(text.lower(), text)
    return float(f"{number:.14g}") if number == number else "nan"
