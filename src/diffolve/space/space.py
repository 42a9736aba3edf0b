"""The user's variables: checks bounds and `x0`, and turns searched points into the user's."""

import itertools
import reprlib
from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from diffolve import limits
from diffolve.authoring.arrays import Array, Floats, Mask
from diffolve.authoring.box import Box
from diffolve.config.names import match
from diffolve.config.values import convert
from diffolve.errors import ConfigError
from diffolve.space.variables import Choice, Integer, Real, Variable


class _SciPyBounds(Protocol):
    @property
    def lb(self) -> Any: ...
    @property
    def ub(self) -> Any: ...


BoundsLike: TypeAlias = ArrayLike | _SciPyBounds | Mapping[str, Variable | Sequence[float]]
StartLike: TypeAlias = ArrayLike | Mapping[str, Any] | Sequence[Mapping[str, Any]]


class Space:
    """Checked bounds, integrality and starting points.

    Points have three forms: as components search them (see `Box`), as arrays in the user's
    units (`decode`) and, for named variables, as dicts (`params`).
    """

    def __init__(
        self, bounds: BoundsLike, integrality: ArrayLike | None = None, x0: StartLike | None = None
    ) -> None:
        self.variables: dict[str, Variable] = {}
        if isinstance(bounds, Mapping):
            if integrality is not None:
                raise ConfigError("with named variables, use Integer instead of integrality")
            self.variables = {name: _variable(name, kind) for name, kind in bounds.items()}
            bounds = [_limits(kind) for kind in self.variables.values()]
            integrality = [not isinstance(kind, Real) for kind in self.variables.values()]
        self.lower, self.upper = self._checked_limits(bounds)
        integers = self._checked_integers(integrality)
        self._has_integers = bool(integers.any())
        lower, upper = self.lower.copy(), self.upper.copy()
        lower[integers], upper[integers] = np.ceil(lower[integers]), np.floor(upper[integers])
        self._refuse(lower > upper, "holds no whole number")
        self._refuse(integers & (np.maximum(-lower, upper) >= 2**52), "is too large for integers")
        margin = 0.5 * (integers & (lower < upper))
        known = np.stack([lower - margin, upper + margin])
        if x0 is not None:
            known = np.concatenate([known, self._checked_start(x0, integers)])
        # exp(log(v)) is not always v, so the logs of bounds and x0 are looked up instead.
        self._exact_logs: list[tuple[int, Floats, Floats]] = []
        for column, kind in enumerate(self.variables.values()):
            if isinstance(kind, Real) and kind.log:
                values = np.sort(known[:, column])
                self._exact_logs.append((column, np.log(values), values))
                known[:, column] = np.log(known[:, column].copy())
        self._transformed = self._has_integers or bool(self._exact_logs)
        unordered = np.zeros(self.dim, bool)
        unordered[: len(self.variables)] = [isinstance(k, Choice) for k in self.variables.values()]
        self.box = Box(known[0].copy(), known[1].copy(), integers, unordered)
        self.x0 = None if x0 is None else known[2:]

    @property
    def dim(self) -> int:
        return len(self.lower)

    def decode(self, x: Floats) -> Floats:
        """A copy of (n, d) searched points, in the user's units."""
        if not self._transformed:
            return x.copy()
        points = self.box.snap(x) if self._has_integers else x.copy()
        for column, logs, values in self._exact_logs:
            searched = x[:, column]
            nearest = logs.searchsorted(searched).clip(max=len(logs) - 1)
            with np.errstate(under="ignore"):
                computed = np.exp(searched).clip(values[0], values[-1])
            points[:, column] = np.where(logs[nearest] == searched, values[nearest], computed)
        return points

    def params(self, point: Floats) -> dict[str, Any]:
        """One decoded point as a dict of the named variables."""
        named = zip(self.variables.items(), point.tolist(), strict=True)
        return {name: _value(kind, number) for (name, kind), number in named}

    def in_order(self, point: Any) -> Floats:
        """A row of numbers, which may be labelled with the variables' names."""
        row = _labelled(point, "the point")
        return np.asarray(
            [row[name] for name in self.variables] if isinstance(row, Mapping) else row
        )

    def columns(self, points: Floats) -> dict[str, Array]:
        """Decoded points as one array for each named variable."""
        named = zip(self.variables.items(), points.T, strict=True)
        return {name: _values(kind, numbers) for (name, kind), numbers in named}

    def _refuse(self, wrong: Mask | np.bool_, fault: str) -> None:
        if wrong.any():
            column = int(wrong.argmax())
            name = repr(list(self.variables)[column]) if self.variables else f"x[{column}]"
            limits = f"({self.lower[column]:g}, {self.upper[column]:g})"
            raise ConfigError(f"variable {column}, {name}, with bounds {limits}, {fault}")

    def _checked_limits(self, bounds: Any) -> tuple[Floats, Floats]:
        if hasattr(bounds, "lb") and hasattr(bounds, "ub"):
            bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
        if isinstance(bounds, Iterator):  # such as zip(lower, upper)
            bounds = list(itertools.islice(bounds, limits.MAX_VARIABLES + 1))
        if isinstance(bounds, Sized) and np.iterable(bounds) and len(bounds) > limits.MAX_VARIABLES:
            raise ConfigError(f"bounds may have at most {limits.MAX_VARIABLES:,} variables")
        pairs = _pairs(bounds)
        self.lower, self.upper = lower, upper = pairs[:, 0].copy(), pairs[:, 1].copy()
        self._refuse(~np.isfinite(pairs).all(axis=1), "needs finite bounds")
        self._refuse(lower > upper, "has its lower bound above its upper")
        huge = (abs(pairs) > limits.MAX_BOUND).any(axis=1)
        self._refuse(huge, f"must lie within ±{limits.MAX_BOUND:g}")
        return lower, upper

    def _checked_integers(self, integrality: ArrayLike | None) -> Mask:
        if integrality is None:
            return np.zeros(self.dim, bool)
        flags = _numbers(integrality, "biuf")
        if flags is None or flags.shape != (self.dim,) or not np.isin(flags, (0, 1)).all():
            raise ConfigError(
                f"integrality needs one True or False for each of the {self.dim} variables, "
                f"got {reprlib.repr(integrality)}"
            )
        return flags.astype(bool)

    def read_points(self, given: Any, what: str) -> Floats:
        """(n, d) numbers in the user's units, from arrays, or from dicts or labelled rows."""
        rows = _labelled(given, what) if self.variables else given
        rows = [rows] if isinstance(rows, Mapping) else rows
        if self.variables and isinstance(rows, list | tuple):
            rows = [_labelled(row, what) for row in rows]
            rows = [self._row(row, what) if isinstance(row, Mapping) else row for row in rows]
        points = _numbers(rows)
        if points is None or points.ndim > 2 or np.atleast_1d(points).shape[-1] != self.dim:
            raise ConfigError(
                f"{what} must be one or more points of {self.dim} numbers, "
                f"got {reprlib.repr(given)}"
            )
        return points.reshape(-1, self.dim)

    def encode(self, points: Floats) -> Floats:
        """A copy of points in the user's units, as they are searched."""
        x = points.copy()
        for column, _, _ in self._exact_logs:
            x[:, column] = np.log(x[:, column])
        return self.box.clip(x)

    def _checked_start(self, x0: Any, integers: Mask) -> Floats:
        points = self.read_points(x0, "x0")
        inside = (points >= self.lower) & (points <= self.upper)
        self._refuse(~inside.all(axis=0), "does not contain x0")
        self._refuse(integers & (points % 1 != 0).any(axis=0), "needs a whole number in x0")
        return points

    def _row(self, params: Mapping[str, Any], what: str) -> list[Any]:
        for name in params.keys() - self.variables.keys():
            meant = match(name, self.variables, f"variable in {what}")
            raise ConfigError(f"the variable {name!r} in {what} is spelt {meant!r}")
        row = []
        for name, kind in self.variables.items():
            if name not in params:
                raise ConfigError(f"{what} lacks the variable {name!r}")
            if isinstance(kind, Choice) and params[name] not in kind.values:
                raise ConfigError(f"{what}: {name!r} must be one of {kind.values}")
            row.append(_place(params[name], kind) if isinstance(kind, Choice) else params[name])
        return row


def _place(value: Any, choice: Choice) -> int:
    """Of equal values such as 1, 1.0 and True, the one of the same type."""
    same = (type(each) is type(value) and value in (each,) for each in choice.values)
    return next((place for place, found in enumerate(same) if found), choice.values.index(value))


def _labelled(data: Any, what: str) -> Any:
    """Data with names, from pandas, a named tuple or a structured array, as a dict or dicts."""
    if hasattr(data, "iloc") and any(isinstance(label, str) for label in data.axes[-1]):
        if not data.axes[-1].is_unique:
            raise ConfigError(f"{what} has a label twice: {reprlib.repr(list(data.axes[-1]))}")
        return data.to_dict("records") if data.ndim == 2 else data.to_dict()
    if isinstance(data, np.ndarray | np.void) and data.dtype.names:
        return [dict(zip(data.dtype.names, row, strict=True)) for row in data.reshape(-1).tolist()]
    return data._asdict() if isinstance(data, tuple) and hasattr(data, "_asdict") else data


def _numbers(data: Any, kinds: str = "iuf") -> Floats | None:
    """`data` as a float array, or None if it is ragged or holds anything but numbers."""
    try:
        array = np.asarray(data)
        if array.dtype == object and all(isinstance(item, int | float) for item in array.flat):
            array = array.astype(float)  # integers beyond 64 bits
    except (ValueError, OverflowError):
        return None
    return array.astype(float) if array.dtype.kind in kinds else None


def _pairs(bounds: Any) -> Floats:
    pairs = _numbers(bounds)
    if pairs is not None and pairs.ndim == 2 and pairs.shape[1] == 2 and len(pairs):
        return pairs
    wanted = "bounds needs one (low, high) pair of numbers for each variable"
    for column, pair in enumerate(bounds if isinstance(bounds, list | tuple) else ()):
        if getattr(_numbers(pair), "shape", None) != (2,):
            raise ConfigError(f"{wanted}; variable {column} has {reprlib.repr(pair)}")
    raise ConfigError(f"{wanted}, and at least one variable; got {reprlib.repr(bounds)}")


def _variable(name: object, kind: Any) -> Variable:
    where = f"variable {name!r}"
    if not isinstance(name, str):
        raise ConfigError(f"{where}: a name must be text")
    if not isinstance(kind, Variable):
        if getattr(_numbers(kind), "shape", None) != (2,):
            raise ConfigError(
                f"{where} needs (low, high) as two numbers, or a Real, Integer or Choice, got "
                f"{reprlib.repr(kind)}. For an array, name each of its entries."
            )
        kind = Real(*convert(kind, tuple[float, float], where))
    for end in () if isinstance(kind, Choice) else (kind.low, kind.high):
        if np.ndim(end):
            raise ConfigError(
                f"{where} needs one number for each bound, got {reprlib.repr(end)}. "
                "For an array, name each of its entries."
            )
    if isinstance(kind, Choice) and not kind.values:
        raise ConfigError(f"{where} has no values to choose from")
    log = isinstance(kind, Real) and convert(kind.log, bool, f"{where}: log")
    if log and convert(kind.low, float, f"{where}: low") <= 0:
        raise ConfigError(f"{where} is log-scaled, so low must be above 0, got {kind.low}")
    checked: Variable = kind
    return checked


def _limits(kind: Variable) -> tuple[float, float]:
    return (0, len(kind.values) - 1) if isinstance(kind, Choice) else (kind.low, kind.high)


def _value(kind: Variable, number: float) -> Any:
    if isinstance(kind, Choice):
        return kind.values[int(number)]
    return int(number) if isinstance(kind, Integer) else number


def _values(kind: Variable, numbers: Floats) -> Array:
    if isinstance(kind, Choice):
        values: Array = np.fromiter(kind.values, object)
        return values.take(numbers.astype(np.intp))
    return numbers.astype(int) if isinstance(kind, Integer) else numbers
