"""A result as people read it: a summary, and tables of the variables and the constraints."""

import itertools
import math
import reprlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from diffolve.authoring import Array, Floats, Rows
from diffolve.results.sheet import CELL_WIDTH, Sheet, TextRows, effort
from diffolve.space.outline import ShownVariable

if TYPE_CHECKING:
    from diffolve.results.result import Result

_MOST_ENTRIES, _HEAD, _TAIL = 30, 10, 5
_FOLD_FROM = 8
_MOST_ROWS = 100
_MOST_CHARACTERS = 1000

_SHORT = reprlib.Repr()
_SHORT.maxdict, _SHORT.maxother, _SHORT.maxstring = 20, 60, 60


class _VariableRow(NamedTuple):
    variable: str
    value: str = ""
    error: str = ""
    bounds: str = ""
    note: str = ""


_HEADER = _VariableRow("variable", "value", "std. error", "bounds")


class Display(Sheet):
    """The summary and tables of one `Result`.

    `errors` and `remarks` have an entry for each number of `result.x`. Remarks replace notes such
    as "at lower bound". `more` holds further lines of the summary, and `more_tables` come last.
    """

    def __init__(
        self,
        result: "Result",
        errors: Floats | None = None,
        remarks: Sequence[str] = (),
        more: Mapping[str, str] | None = None,
        more_tables: Sequence[TextRows] = (),
    ) -> None:
        self._result, self._errors, self._outline = result, errors, result.outline
        self.abridged: set[str] = set()
        """The fields of the result that are not shown in full."""
        self._notes = self._marks()
        for column, remark in enumerate(remarks):
            self._notes[column] = remark
        summary = self._summary_lines(more or {})
        tables = (self._variables(), self._constraints(), *more_tables) if result.nfev else ()
        super().__init__(summary, [_without_empty_columns(t) for t in tables if len(t) > 1])

    def _summary_lines(self, further: Mapping[str, str]) -> dict[str, str]:
        result = self._result
        no_value = math.isinf(result.fun) and not result.feasible
        broken = [f"{name} = {result.constraints[name]:z.4g}" for name in result.violated[:_HEAD]]
        more = len(result.violated) - _HEAD
        outputs = _SHORT.repr(result.outputs) if result.outputs else ""
        if "..." in outputs:
            self.abridged.add("outputs")
        lines = {
            "fun": f"{result.fun:z.10g}"
            + (" (no finite value was seen)" if no_value else _noise(result)),
            **further,
            "feasible": str(result.feasible)
            + (f" (violation {result.violation:.4g})" if result.violation else ""),
            "violated": ", ".join(broken) + f" and {more} more" * (more > 0),
            "outputs": outputs,
            **effort(result),
        }
        return {name: text for name, text in lines.items() if text}

    def _constraints(self) -> TextRows:
        values, violated = self._result.constraints, set(self._result.violated)
        kept = set(sorted(values, key=lambda name: name not in violated)[:_MOST_ENTRIES])
        table: TextRows = [("constraint", "value", "")]
        for name in filter(kept.__contains__, values):
            state = "violated" if name in violated else "met"
            table.append((name, f"{values[name]:z.6g}", state))
        if len(kept) < len(values):
            self.abridged.add("constraints")
            table.append(("...", f"{len(values) - len(kept)} more", ""))
        return table

    def _variables(self) -> TextRows:
        table: TextRows = [_HEADER]
        params = self._result.params
        for number, entry in enumerate(entries := self._outline.entries):
            if len(table) > _MOST_ROWS:
                self.abridged.add("x")
                return [*table, _VariableRow("...", f"{len(entries) - number} more")]
            if params and entry.name not in params:
                table.append(_VariableRow(entry.name, note="absent"))
            elif params and not entry.numeric:
                table.append(
                    _VariableRow(entry.name, self._object(params[entry.name]), "", entry.detail)
                )
            else:
                table += self._numbers(entry)
        return table

    def _object(self, value: Any) -> str:
        text = repr(value.tolist() if isinstance(value, np.ndarray) else value)
        if len(text) <= _MOST_CHARACTERS:
            return text
        self.abridged.add("x")
        return f"{text[: _MOST_CHARACTERS // 2]} ... {text[-CELL_WIDTH:]}"

    def _numbers(self, entry: ShownVariable) -> list[_VariableRow]:
        columns, folded = entry.start + np.arange(math.prod(entry.shape)), []
        zero = (self._result.x[columns] == 0) & (self._outline.least[columns] == 0)
        if (count := np.count_nonzero(zero)) >= _FOLD_FROM:  # as in a sparse simplex
            name = f"{entry.name}: {count} {'entries' if zero.all() else 'others'}"
            columns, folded = (
                columns[~zero],
                [_VariableRow(name, "0", note=self._tally(columns[zero]))],
            )
        if len(columns) <= _MOST_ENTRIES:
            return [self._row(column) for column in columns.tolist()] + folded
        self.abridged.add("x")
        head, hidden, tail = np.split(columns, [_HEAD, -_TAIL])
        rows = [self._row(column) for column in (*head, *tail)]
        rows.insert(_HEAD, _VariableRow("...", f"{len(hidden)} more", note=self._tally(hidden)))
        return rows + folded

    def _row(self, column: int) -> _VariableRow:
        outline, value = self._outline, self._result.x[column]
        error = math.nan if self._errors is None else self._errors[column]
        bounds = f"{outline.least[column]:z.10g} to {outline.greatest[column]:z.10g}"
        detail = outline.detail(column)
        return _VariableRow(
            outline.label(column),
            f"{value:z.0f}" if outline.whole[column] else f"{value:z.10g}",
            "" if math.isnan(error) else f"{error:.4g}",
            bounds + f", {detail}" * bool(detail),
            self._notes[column],
        )

    def _tally(self, columns: Rows) -> str:
        notes, counts = np.unique(self._notes[columns], return_counts=True)
        return ", ".join(f"{n} {note}" for note, n in zip(notes, counts, strict=True) if note)

    def _marks(self) -> Array:
        outline = self._outline
        low, high = outline.sides(self._result.x)
        width = outline.greatest - outline.least
        # A switch is always on a bound.
        cases = [width == 0, outline.whole & (width == 1), low, high]
        marks: Array = np.array(["", "fixed", "", "at lower bound", "at upper bound"], object)
        return marks.take(np.select(cases, [1, 2, 3, 4]))


def _noise(result: "Result") -> str:
    if result.fun_error is None:
        return ""
    if math.isnan(result.fun_error):
        return " (not measured again, so noise flatters it)"
    return f" +/- {result.fun_error:.3g} (standard error)"


def _without_empty_columns(table: TextRows) -> TextRows:
    used = [any(column[1:]) for column in zip(*table, strict=True)]
    return [[*itertools.compress(row, used)] for row in table]
