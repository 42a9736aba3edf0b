"""Reads `bounds` in any of its forms, and `integrality`."""

import contextlib
import itertools
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from diffolve import limits
from diffolve.authoring.arrays import Floats, Mask
from diffolve.config.values import convert
from diffolve.errors import ConfigError
from diffolve.space.arrays import numbers_in
from diffolve.space.kind import Variable
from diffolve.space.labelled import labelled
from diffolve.space.variables import Constant, Real


class _SciPyBounds(Protocol):
    @property
    def lb(self) -> Any: ...
    @property
    def ub(self) -> Any: ...


BoundsLike: TypeAlias = (
    ArrayLike | _SciPyBounds | Variable | Sequence[Variable | Sequence[float]] | Mapping[str, Any]
)
_SCALARS = (int, float, str, np.number, np.bool_, type(None))


@contextlib.contextmanager
def blaming(key: str | int) -> Iterator[None]:
    """Put a variable's name or number before what is wrong with it."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"variable {key!r}: {error}") from None


def read_bounds(bounds: Any) -> dict[Any, Variable] | Floats:
    """Read `bounds` as checked variables by name or number, or as (d, 2) if it has only pairs."""
    if hasattr(bounds, "lb") and hasattr(bounds, "ub"):
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
    if isinstance(bounds, Iterator):  # such as zip(lower, upper)
        bounds = list(itertools.islice(bounds, limits.MAX_VARIABLES + 1))
    if isinstance(bounds, Sized) and np.iterable(bounds):
        _check_count(len(bounds))
    if isinstance(bounds, Mapping):
        for name in bounds:
            if not isinstance(name, str):
                raise ConfigError(f"variable {name!r}: a name must be text")
        return _variables(bounds.items())
    bounds = [bounds] if isinstance(bounds, Variable) else bounds
    kinds = set(map(type, bounds)) if isinstance(bounds, list | tuple) else ()
    if any(issubclass(kind, Variable) for kind in kinds):
        return _variables(enumerate(bounds))
    return _pairs(bounds)


def row_labels(bounds: Any) -> list[str]:
    """The labels of bounds that come as a DataFrame's rows or as a named tuple, if any.

    They do not make the variables named, but labelled starting points and flags are read by them.
    """
    first_column = bounds.iloc[:, 0] if hasattr(bounds, "iloc") else bounds
    found = labelled(first_column, "bounds")
    return [] if found is first_column else [*found]


def read_integrality(integrality: ArrayLike | None, dim: int) -> Mask:
    if integrality is None:
        return np.zeros(dim, bool)
    flags = numbers_in(integrality, "biuf")
    if flags is None or flags.shape != (dim,) or not np.isin(flags, (0, 1)).all():
        raise ConfigError(
            f"integrality needs one True or False for each of the {dim} variables, "
            f"got {reprlib.repr(integrality)}"
        )
    return flags.astype(bool)


def _check_count(count: int) -> None:
    if count > limits.MAX_VARIABLES:
        raise ConfigError(f"bounds may have at most {limits.MAX_VARIABLES:,} variables")


def _variables(given: Iterable[tuple[Any, Any]]) -> dict[Any, Variable]:
    variables, count = {}, 0
    for key, declared in given:
        with blaming(key):
            variables[key] = kind = _variable(declared).checked()
            if not isinstance(key, str) and (kind.needs_name or kind.when is not None):
                what = f"a {type(kind).__name__}" if kind.needs_name else "when"
                raise ConfigError(f'{what} needs named variables: give bounds as {{"name": ...}}')
        _check_count(count := count + kind.size)
    if not count:
        raise ConfigError("bounds needs at least one variable that is not a constant")
    return variables


def _variable(declared: Any) -> Variable:
    if isinstance(declared, Variable):
        return declared
    if isinstance(declared, _SCALARS):
        return Constant(declared)
    if isinstance(declared, range) or getattr(numbers_in(declared), "shape", None) != (2,):
        raise ConfigError(
            f"it needs (low, high) as two numbers, got {reprlib.repr(declared)}. For an array, "
            "write Real(low, high, shape=...); for one of several values, Choice([...]); and to "
            "pass an object on, Constant(...)."
        )
    return Real(*convert(declared, tuple[float, float], "(low, high)"))


def _pairs(bounds: Any) -> Floats:
    pairs = numbers_in(bounds)
    if pairs is not None and pairs.ndim == 2 and pairs.shape[1] == 2 and len(pairs):
        return pairs
    wanted = "bounds needs one (low, high) pair of numbers for each variable"
    for column, pair in enumerate(bounds if isinstance(bounds, list | tuple) else ()):
        if getattr(numbers_in(pair), "shape", None) != (2,):
            raise ConfigError(f"{wanted}; variable {column} has {reprlib.repr(pair)}")
    raise ConfigError(f"{wanted}, and at least one variable; got {reprlib.repr(bounds)}")
