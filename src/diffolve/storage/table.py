"""Reads the cells and numbers of a CSV file or a DataFrame that a user gives, such as `known=`.

A spreadsheet may have saved the file with decimal commas or thousands separators. Most numbers can
still be read in only one way. An ambiguous one, such as 1.234, is read with the decimal mark of the
table's other numbers, and is refused if those do not settle it.
"""

import contextlib
import csv
import functools
import io
import re
import reprlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np

from diffolve.authoring import Floats
from diffolve.errors import ConfigError
from diffolve.storage import cells

_HEADER = r"""(?im)(?:^|([,;\t|]))[ "']*(?:{})[ "]*(?=([,;\t|])|\r?$)"""
_MISSING = {"", "na", "n/a", "#n/a", "null", "none"}
_AMBIGUOUS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_ANY_AMBIGUOUS = re.compile(rf"^[ ']*{_AMBIGUOUS} *$", re.M)
# For each decimal mark: the form of a number, and how to turn it into one that `float` reads.
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(?:\d*(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
        # A grouped number has one kind of separator, and no exponent.
        rf"|[1-9]\d{{0,2}}([{other}\s'’])\d{{3}}(?:\1\d{{3}})*(?:[{mark}]\d*)?)"
    )
    for mark, other in (".,", ",.")
}
_TO_PYTHON = {
    mark: str.maketrans(mark, ".", other + " '’\xa0\u202f\u2009") for mark, other in (".,", ",.")
}


@contextlib.contextmanager
def long_cells() -> Iterator[None]:
    """Lift the csv module's limit on a cell's length for a while, as an output can be long."""
    limit = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(limit)


@attrs.define(eq=False, slots=False)
class InputTable:
    """A user's table, column by column. Its errors name the cell and where it stands."""

    origin: str
    """What messages call the table."""
    titles: list[str]
    columns: list[Any]
    """Each column's cells: a list of text from a file, or an array from a DataFrame."""
    places: Sequence[Any]
    """Each row's line number in the file, or its label in the DataFrame."""
    separator: str = ""
    """The character between the cells of a file. It is empty for a DataFrame."""
    numeric: Sequence[int] = ()
    """The columns that are sure to hold numbers, and so show the table's decimal mark."""

    @classmethod
    def of_frame(cls, frame: Any) -> Self:
        frame = frame.dropna(how="all")
        columns = [
            column.to_numpy(na_value=np.nan, dtype=float)
            if column.dtype.kind == "f"
            else column.to_numpy(dtype=object, na_value=None)
            for _, column in frame.items()
        ]
        return cls("known", [cells.bare(str(each)) for each in frame], columns, frame.index)

    @classmethod
    def of_file(cls, path: Path, origin: str, keys: Sequence[str], expected: str) -> Self:
        """Read a CSV file, from the first line that has one of `keys` as a cell.

        That line is the header, and the character beside that cell is the separator. `expected`
        describes the header, for the refusal of a file that has none.
        """
        written = (key.removeprefix(cells.GUARD).replace('"', '""') for key in keys)
        header = _HEADER.format("|".join(map(re.escape, written)))
        try:
            text = path.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise ConfigError(f"cannot read {origin}: {error.strerror}") from None
        except UnicodeError:
            raise ConfigError(f"{origin} is not UTF-8 text; save it as CSV in UTF-8") from None
        if not (found := next((m for m in re.finditer(header, text) if m[1] or m[2]), None)):
            raise ConfigError(
                f"{origin} needs a header with {expected}, between commas, "
                f"semicolons or tabs; it begins {text[:80]!r}"
            )
        separator, start = found[1] or found[2], text.rfind("\n", 0, found.start()) + 1
        above = text.count("\n", 0, start)
        reader = csv.reader(
            io.StringIO(text[start:]), delimiter=separator, skipinitialspace=True, strict=True
        )
        rows, places, line = [], [], above + 1
        try:
            with long_cells():
                for row in reader:
                    if any(map(str.strip, row)):
                        rows.append(row)
                        places.append(line)
                    line = above + reader.line_num + 1
        except csv.Error as error:
            raise ConfigError(f"{origin}, line {line}: a quote is misplaced ({error})") from None
        titles = [*map(cells.bare, rows[0])]
        width = max(column for column, title in enumerate(titles) if title) + 1
        is_record = titles[-3:] == cells.LAST
        if is_record and len(rows[-1]) < width - 1 and not text.endswith("\n"):
            del rows[-1], places[-1]  # the last line was cut off by a kill, or is being written
        # Records that were joined repeat their header.
        kept = [(line, row) for line, row in zip(places, rows, strict=True) if row != rows[0]]
        for line, row in kept:
            # Some programs leave out the empty cells at the end of a line.
            if len(row) < width - 2 * is_record or any(map(str.strip, row[len(titles) :])):
                raise ConfigError(
                    f"{origin}, line {line}: there are {len(row)} cells, but the header has "
                    f"{width}. A cell with {separator!r} in it needs quotes."
                )
            row += [""] * (width - len(row))
        columns = [[row[column] for _, row in kept] for column in range(width)]
        return cls(origin, titles[:width], columns, [line for line, _ in kept], separator)

    def find(self, title: str) -> int | None:
        """The index of the column with this title. Capitals matter only to tell two apart."""
        title = cells.bare(title)
        alike = self._by_title.get(title.lower(), [])
        found = [column for column in alike if self.titles[column] == title] or alike
        if len(found) > 1:
            raise ConfigError(f"{self.origin} has {len(found)} columns called {title!r}")
        return found[0] if found else None

    def numbers(self, column: int) -> Floats:
        """The numbers in a column, with NaN for an empty cell. Any other text is refused."""
        if _is_floats(self.columns[column]):
            return np.asarray(self.columns[column])
        texts = self._texts(column)
        whole = "\n".join(texts)
        with contextlib.suppress(ValueError):  # a quick way for columns of plain numbers
            if "," in whole and "." not in whole and self._marks == {","}:
                plain = [text.replace(",", ".") or "nan" for text in texts]
                return np.fromiter(map(float, plain), float, len(texts))
            if not _ANY_AMBIGUOUS.search(whole) or self._marks == {"."}:
                return np.fromiter(map(float, texts), float, len(texts))
        found = np.empty(len(texts))
        among_points = "," in whole and any(_possible_marks(text) == ["."] for text in texts)
        for row, text in enumerate(texts):
            try:
                found[row] = self.number(text, among_points)
            except ValueError as error:
                raise self.refusal(row, column, str(error)) from None
        return found

    def number(self, cell: str, among_points: bool = False) -> float:
        """The number in a cell, or a `ValueError` whose message can follow the cell's text.

        `among_points` says that other cells of its column have a decimal point.
        """
        text = cells.bare(cell).replace("−", "-")
        if text.lower() in _MISSING:
            return np.nan
        marks = _possible_marks(text)
        if len(marks) == 2 and re.fullmatch(_AMBIGUOUS, text):
            if len(self._marks) != 1:
                raise ValueError(
                    "may have a decimal mark or a thousands separator; save the table with more "
                    "digits and no thousands separators"
                )
            marks = [*self._marks]
        elif marks == [","] and among_points:
            raise ValueError(
                "has a decimal comma, but other numbers have a point. A spreadsheet has probably "
                "misread them; open the file with the language set to English"
            )
        try:
            return float(text.translate(_TO_PYTHON[marks[0]]) if marks else text)
        except ValueError:
            raise ValueError("is not a number") from None

    def refusal(self, row: int, column: int, fault: str) -> ConfigError:
        place = f"{'line' if self.separator else 'row'} {self.places[row]}"
        cell = self.columns[column][row]
        shown = reprlib.repr(cell.item() if isinstance(cell, np.generic) else cell)
        return ConfigError(f"{self.origin}, {place}: {self.titles[column]} = {shown} {fault}")

    def _texts(self, column: int) -> Sequence[str]:
        given = self.columns[column]
        if isinstance(given, list):
            return given
        # With an exponent, a float among text cannot be taken for a grouped number.
        return [
            "" if each is None else f"{each:.17e}" if isinstance(each, float) else str(each)
            for each in given
        ]

    @functools.cached_property
    def _by_title(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for column, title in enumerate(self.titles):
            found.setdefault(title.lower(), []).append(column)
        return found

    @functools.cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the table's unambiguous numbers use."""
        found, commas = set(), False
        for column in self.numeric:
            if _is_floats(self.columns[column]):
                continue
            texts = self._texts(column)
            whole = "".join(texts)
            commas |= "," in whole
            # If a column has only one kind of mark, its first unambiguous number is enough.
            mixed = "," in whole and "." in whole
            for text in map(cells.bare, texts):
                if ("." in text or "," in text) and not re.fullmatch(_AMBIGUOUS, text):
                    found.update(_possible_marks(text))
                    if not mixed:
                        break
        if not (found or commas) and self.separator in ("", ","):
            return {"."}
        return found


def _is_floats(column: Any) -> bool:
    return isinstance(column, np.ndarray) and column.dtype == float


def _possible_marks(text: str) -> list[str]:
    """The decimal marks with which this text is a number."""
    return [mark for mark, form in _NUMBERS.items() if form.fullmatch(text)]
