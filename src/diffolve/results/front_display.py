"""A front as people read it: a summary, and a row for each point."""

import itertools
import math
import reprlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from diffolve.config.values import plain
from diffolve.results.sheet import Sheet, effort

if TYPE_CHECKING:
    from diffolve.results.front import Front

_MOST_ROWS, _WIDTH = 20, 100


class FrontDisplay(Sheet):
    """The summary and table of a `Front`.

    Unless `whole` is set, the table has evenly spaced points, and only the columns that fit a
    terminal.
    """

    widest = math.inf

    def __init__(self, front: "Front", whole: bool) -> None:
        self._front, self._whole = front, whole
        count = len(front) if whole else min(len(front), _MOST_ROWS)
        self._rows = np.linspace(0, len(front) - 1, count).round().astype(int).tolist()
        columns = [["", *map(str, self._rows)]]
        for name, values in zip(labels(front), front.fun.T, strict=True):
            columns.append([name, *self._numbers(values)])
        cut = False
        for column in itertools.chain(self._variables(), self._outputs()) if count else ():
            width = sum(max(map(len, each)) + 2 for each in (*columns, column))
            if cut := not whole and width > _WIDTH:
                columns.append(["...", *[""] * count])
                break
            columns.append(column)
        summary = {"front": verdict(front), **effort(front)}
        if cut or count < len(front):
            summary["shown"] = f"{count} points{', in part' * cut}; to_csv writes everything"
        super().__init__(summary, [[*zip(*columns, strict=True)]] if count else [])

    def _variables(self) -> Iterator[list[str]]:
        front, outline = self._front, self._front.outline
        for entry in outline.entries:
            if front.params and not entry.numeric:
                yield self._objects(entry.name, front.params)
                continue
            for column in range(entry.start, entry.start + math.prod(entry.shape)):
                numbers = self._numbers(front.x[:, column], outline.whole.item(column))
                yield [outline.label(column), *numbers]

    def _outputs(self) -> Iterator[list[str]]:
        outputs = self._front.outputs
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


def labels(front: "Front") -> list[str]:
    return [f"{name} ({way})" for name, way in front.objectives.items()]


def verdict(front: "Front") -> str:
    if front.feasible:
        return f"{len(front):,} point{'s' * (len(front) > 1)}"
    if math.isinf(front.violation):
        return "nothing was feasible: no point had finite values"
    return f"nothing was feasible: the least violation was {front.violation:.4g}"
