"""A front or a list of optima as people read it: a summary, and a row for each point."""

import itertools
import math
import reprlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from diffolve.authoring import Floats
from diffolve.config.values import plain
from diffolve.results.sheet import Sheet, effort
from diffolve.results.shortlist import Shortlist

MOST_ROWS, _WIDTH = 20, 100


class ShortlistDisplay(Sheet):
    """A summary, and a table of the given `rows`.

    The table has the `leading` columns, the variables and the `outputs`. Unless `whole` is set,
    it has only the columns that fit a terminal.
    """

    widest = math.inf

    def __init__(
        self,
        points: Shortlist,
        summary: dict[str, str],
        rows: list[int],
        leading: Mapping[str, Floats | list[str]],
        outputs: list[dict[str, Any]],
        whole: bool,
    ) -> None:
        self._points, self._rows, self._whole, count = points, rows, whole, len(rows)
        columns = [["", *map(str, rows)]]
        for name, values in leading.items():
            cells = (
                [values[row] for row in rows] if isinstance(values, list) else self._numbers(values)
            )
            columns.append([name, *cells])
        cut = False
        for column in itertools.chain(self._variables(), self._outputs(outputs)) if count else ():
            width = sum(max(map(len, each)) + 2 for each in (*columns, column))
            if cut := not whole and width > _WIDTH:
                columns.append(["...", *[""] * count])
                break
            columns.append(column)
        summary = summary | effort(points)
        if cut or count < len(points):
            shown = f"{count} point{'s' * (count > 1)}{', in part' * cut}"
            summary["shown"] = f"{shown}; to_csv writes everything"
        super().__init__(summary, [[*zip(*columns, strict=True)]] if count else [])

    def _variables(self) -> Iterator[list[str]]:
        points, outline = self._points, self._points.outline
        for entry in outline.entries:
            if points.params and not entry.numeric:
                yield self._objects(entry.name, points.params)
                continue
            for column in range(entry.start, entry.start + math.prod(entry.shape)):
                numbers = self._numbers(points.x[:, column], outline.whole.item(column))
                yield [outline.label(column), *numbers]

    def _outputs(self, outputs: list[dict[str, Any]]) -> Iterator[list[str]]:
        return (self._objects(name, outputs) for name in dict.fromkeys(itertools.chain(*outputs)))

    def _numbers(self, values: Any, integers: bool = False) -> list[str]:
        """The cells of a column of numbers. An absent variable's NaN gives an empty cell."""
        form = "z.0f" if integers else "z.10g" if self._whole else "z.6g"
        return ["" if math.isnan(each) else format(each, form) for each in values[self._rows]]

    def _objects(self, name: str, points: list[dict[str, Any]]) -> list[str]:
        show: Callable[[Any], str] = repr if self._whole else _short
        chosen = (points[row] for row in self._rows)
        return [name, *(show(plain(each[name])) if name in each else "" for each in chosen)]


def _short(value: Any) -> str:
    return f"{value:z.6g}" if isinstance(value, float) else reprlib.repr(value)
