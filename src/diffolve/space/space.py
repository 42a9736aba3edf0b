"""The user's variables, side by side in one box.

A point has three forms. Components search coordinates in `box`. `decode` turns those into as many
numbers in the user's units, which are valid and canonical: equal models have equal bytes, and a
variable whose condition fails is NaN. For named variables, `params` and `columns` turn such
numbers into the dict that a function gets.

A `Space` does not change once it is made, except that `pin` makes further points decode exactly.
"""

import functools
import itertools
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from diffolve import limits
from diffolve.authoring.arrays import Floats, Mask, Rows
from diffolve.authoring.box import Box
from diffolve.authoring.units import Units
from diffolve.errors import ConfigError
from diffolve.space.bounds import BoundsLike, blaming, read_bounds, read_integrality, row_labels
from diffolve.space.conditions import read_conditions
from diffolve.space.given import StartLike, in_label_order, read_points
from diffolve.space.kind import Variable
from diffolve.space.labelled import labelled
from diffolve.space.outline import Outline, ShownVariable
from diffolve.space.scales import MAX_WHOLE, ROUNDING, Scale, Whole

__all__ = ["Batch", "BoundsLike", "Space", "StartLike"]

_ScaledColumns = tuple[slice | Rows, Scale]


class Batch(dict[str, Any]):
    """What a vectorized function gets for named variables."""

    size: int
    """The number of points, which a constant among the values does not tell."""


class Space:
    """A problem's checked variables and starting points, and the maps to and from its box."""

    def __init__(
        self, bounds: BoundsLike, integrality: ArrayLike | None = None, x0: StartLike | None = None
    ) -> None:
        found = read_bounds(bounds)
        self._row_labels = row_labels(bounds)
        if self._row_labels:
            integrality = in_label_order(integrality, self._row_labels, "integrality")
        self.declared: dict[Any, Variable] = found if isinstance(found, dict) else {}
        """The variables by name, or by their number in a list. Empty if `bounds` has only pairs."""
        self.variables: dict[str, Variable] = self.declared if isinstance(bounds, Mapping) else {}
        """The named variables. Empty if `bounds` gives no names."""
        stops = itertools.accumulate((kind.size for kind in self.declared.values()), initial=0)
        spans = itertools.starmap(slice, itertools.pairwise(stops))
        self.blocks: dict[Any, slice] = dict(zip(self.declared, spans, strict=True))
        self.lower: Floats
        self.upper: Floats
        self.whole: Mask
        """Which decoded numbers are whole."""
        if isinstance(found, dict):
            scales = self._lay_out_kinds(integrality)
            self._conditions = read_conditions(self.declared, self.blocks, scales)
            parts = _fused([(self.blocks[key], scale) for key, scale in scales.items()], self.dim)
        else:
            self._conditions, parts = [], self._lay_out_pairs(found, integrality)
        self.box = _joined_box(parts, self.dim)
        self._parts = [part for part in parts if type(part[1]) is not Scale]
        self.x0 = None if x0 is None else self.pin(self._checked_start(x0))

    @property
    def dim(self) -> int:
        return len(self.lower)

    @functools.cached_property
    def labels(self) -> list[str]:
        """A name for each coordinate."""
        named = [label for name, kind in self.variables.items() for label in kind.labels(name)]
        return named or [f"x[{column}]" for column in range(self.dim)]

    @functools.cached_property
    def outline(self) -> Outline:
        least, greatest = self.lower.copy(), self.upper.copy()
        for columns, scale in self._parts:
            least[columns], greatest[columns] = scale.low, scale.high
        entries = tuple(
            ShownVariable(
                name, self.blocks[name].start, kind.shape, not kind.needs_name, kind.detail()
            )
            for name, kind in self.variables.items()
        )
        columnwise = least, greatest, self.whole, self.box.periodic
        if entries:
            return Outline(entries, *columnwise)
        details = [each for kind in self.declared.values() for each in [kind.detail()] * kind.size]
        return Outline((ShownVariable("x", 0, (self.dim,)),), *columnwise, tuple(details))

    @property
    def units(self) -> Units:
        outline = self.outline
        return Units(outline.least, outline.greatest, self.whole, self.decode, outline.periodic)

    def decode(self, x: Floats) -> Floats:
        """A copy of (n, d) searched points, in the user's units."""
        points = x.copy()
        if self._parts:
            for columns, scale in self._parts:
                points[:, columns] = scale.decode(x[:, columns])
            self._blank_absent(points)
        return points

    def encode(self, points: Floats) -> Floats:
        """A copy of valid points in the user's units, as they are searched."""
        absent = np.isnan(points)
        x = np.where(absent, self.upper, points)
        for columns, scale in self._parts:
            x[:, columns] = scale.encode(x[:, columns])
        if absent.any():  # any value serves, but not one for all points
            x[absent] = self.box.from_unit(np.random.default_rng(0).random(x.shape))[absent]
        return self.box.clip(x)

    def pin(self, points: Floats) -> Floats:
        """Encode points, and change the scales so that `decode` gives them back bit for bit."""
        self._parts = [(at, scale.keeping(points[:, at])) for at, scale in self._parts]
        return self.encode(points)

    def settled(self, points: Floats, rounding: float = ROUNDING) -> tuple[Floats, Mask, Mask]:
        """Return points in canonical form, and masks of the numbers out of bounds and else invalid.

        A number that misses a step or a total by no more than `rounding` is mended.
        """
        points, wrong = points.copy(), np.isnan(points)
        for columns, scale in self._parts:
            numbers = points[:, columns]
            tame = np.nan_to_num(numbers).clip(-2 * limits.MAX_BOUND, 2 * limits.MAX_BOUND)
            nearest, far = scale.settled(tame, rounding)
            wrong[:, columns] |= far
            points[:, columns] = np.where(wrong[:, columns], numbers, nearest)
        self._blank_absent(points)
        for condition in self._conditions:
            wrong[condition.fails(points), condition.block] = False
        outside = (points < self.lower) | (points > self.upper)
        return points, outside, wrong & ~outside

    def read_points(self, points: Any, what: str) -> Floats:
        """Read arrays, dicts or labelled rows as (n, d) numbers, which are not yet `settled`."""
        if self._row_labels:
            points = in_label_order(points, self._row_labels, what)
        return read_points(points, self.variables, self.dim, what)

    def params(self, point: Floats) -> dict[str, Any]:
        """One decoded point as a dict of the named variables that are present."""
        starts, arrays, optional, readers = self._reading
        given = (point.take(starts, mode="clip") if arrays else point).tolist()
        absent = optional and {place for place in optional if given[place] != given[place]}
        for place, block in arrays:
            given[place] = point[block]
        if not absent:
            return dict(zip(self.variables, map(operator.call, readers, given), strict=True))
        each = enumerate(zip(self.variables, readers, given, strict=True))
        return {name: read(numbers) for place, (name, read, numbers) in each if place not in absent}

    def columns(self, points: Floats) -> Batch:
        """Decoded points as an array for each named variable, whose first axis counts them."""
        named = self.variables.items()
        batch = Batch((name, kind.batch(points[:, self.blocks[name]])) for name, kind in named)
        batch.size = len(points)
        return batch

    def in_order(self, point: Any) -> Floats:
        """One point as (d,) numbers. A labelled row is read by the coordinates' labels."""
        row = labelled(point, "the point")
        row = [row[label] for label in self.labels] if isinstance(row, Mapping) else row
        numbers = np.asarray(row, float)
        if numbers.shape != (self.dim,):
            raise ValueError(f"the point must have {self.dim} numbers, got shape {numbers.shape}")
        return numbers

    def rule(self, column: int) -> str:
        """Words for an error message: what this column must hold, besides being within bounds."""
        for key, block in self.blocks.items():
            if column < block.stop:
                return self.declared[key].rule()
        return "a whole number" if self.whole[column] else "a number"

    @functools.cached_property
    def _reading(self) -> tuple[Rows, list[tuple[int, slice]], list[int], list[Any]]:
        """For `params`: the first columns, the arrays, those with `when`, and the readers."""
        kinds, blocks = [*self.variables.values()], [*self.blocks.values()]
        return (
            np.array([block.start for block in blocks]),
            [(place, blocks[place]) for place, kind in enumerate(kinds) if kind.shape],
            [place for place, kind in enumerate(kinds) if kind.when],
            [kind.reader() for kind in kinds],
        )

    def _blank_absent(self, points: Floats) -> None:
        for condition in self._conditions:
            points[condition.fails(points), condition.block] = np.nan

    def _lay_out_pairs(self, pairs: Floats, integrality: ArrayLike | None) -> list[_ScaledColumns]:
        self.lower, self.upper = pairs[:, 0].copy(), pairs[:, 1].copy()
        self.whole = read_integrality(integrality, self.dim)
        low, high = self._checked_ends()
        groups = (np.flatnonzero(~self.whole), Scale), (np.flatnonzero(self.whole), Whole)
        return [(_compact(at), scale(low[at], high[at])) for at, scale in groups if len(at)]

    def _lay_out_kinds(self, integrality: ArrayLike | None) -> dict[Any, Scale]:
        if integrality is not None:
            given_as = "named variables" if self.variables else "Real or Integer in bounds"
            raise ConfigError(f"with {given_as}, use Integer instead of integrality")
        dim = sum(kind.size for kind in self.declared.values())
        self.lower, self.upper, self.whole = np.empty(dim), np.empty(dim), np.empty(dim, bool)
        for key, kind in self.declared.items():
            block = self.blocks[key]
            for ends, end in zip((self.lower, self.upper), kind.ends(), strict=True):
                ends[block].reshape(kind.shape)[...] = end
            self.whole[block] = kind.whole
        (low, high), scales = self._checked_ends(), {}
        for key, kind in self.declared.items():
            with blaming(key):
                scales[key] = kind.scale(low[self.blocks[key]], high[self.blocks[key]])
        return scales

    def _checked_ends(self) -> tuple[Floats, Floats]:
        """The least and greatest value of each coordinate, steps apart."""
        lower, upper, whole = self.lower, self.upper, self.whole
        self._refuse(~(np.isfinite(lower) & np.isfinite(upper)), "needs finite bounds")
        self._refuse(lower > upper, "has its lower bound above its upper")
        huge = np.maximum(-lower, upper) > limits.MAX_BOUND
        self._refuse(huge, f"must lie within ±{limits.MAX_BOUND:g}")
        low, high = np.where(whole, np.ceil(lower), lower), np.where(whole, np.floor(upper), upper)
        self._refuse(low > high, "holds no whole number")
        self._refuse(whole & (np.maximum(-low, high) >= MAX_WHOLE), "is too large for integers")
        return low, high

    def _checked_start(self, x0: Any) -> Floats:
        points, outside, wrong = self.settled(self.read_points(x0, "x0"))
        self._refuse(outside.any(axis=0), "does not contain x0")
        if (columns := wrong.any(axis=0)).any():
            self._refuse(columns, f"must be {self.rule(int(columns.argmax()))} in x0")
        return points

    def _refuse(self, wrong: Any, fault: str) -> None:
        if wrong.any():
            column = int(wrong.argmax())
            name = repr(self.labels[column]) if self.variables else f"x[{column}]"
            ends = f"({self.lower[column]:g}, {self.upper[column]:g})"
            raise ConfigError(f"variable {column}, {name}, with bounds {ends}, {fault}")


def _fused(parts: list[tuple[slice, Scale]], dim: int) -> list[_ScaledColumns]:
    """Join the entrywise scales of each class into one, which decodes faster."""
    groups: dict[type[Scale], list[tuple[slice, Scale]]] = {}
    for block, scale in parts:
        if scale.entrywise and block.stop > block.start:
            groups.setdefault(type(scale), []).append((block, scale))
    fused: list[_ScaledColumns] = [part for part in parts if not part[1].entrywise]
    numbers = np.arange(dim)
    for cls, group in groups.items():
        columns = np.concatenate([numbers[block] for block, _ in group])
        fused.append((_compact(columns), cls.joined([scale for _, scale in group])))
    return fused


def _compact(columns: Rows) -> slice | Rows:
    """Rising numbers as a slice if they have no gap, which NumPy takes much faster."""
    first, last = columns.item(0), columns.item(-1)
    return slice(first, last + 1) if last - first < len(columns) else columns


def _joined_box(parts: list[_ScaledColumns], dim: int) -> Box:
    boxes = [(columns, scale.box()) for columns, scale in parts]
    if len(boxes) == 1:
        return boxes[0][1]
    fields: dict[str, Any] = {}
    for name in ("lower", "upper", "integers", "unordered", "log_integers", "periodic"):
        fields[name] = np.empty(dim, getattr(boxes[0][1], name).dtype)
        for columns, box in boxes:
            fields[name][columns] = getattr(box, name)
    fields["permutations"] = tuple(at for at, box in boxes if box.permutations)
    fields["simplexes"] = tuple((at, most) for at, box in boxes for _, most in box.simplexes)
    return Box(**fields)
