"""Calls `func` in SciPy's three ways, and counts the calls as SciPy's `nfev` does."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats

MapLike: TypeAlias = Callable[[Callable[[Floats], Any], Any], Iterable[Any]]


@attrs.frozen(eq=False)
class WithArgs:
    """`func` with its `args`, in a form that a pool can pickle."""

    func: Callable[..., Any]
    args: tuple[Any, ...]

    def __call__(self, x: Floats) -> Any:
        return self.func(x, *self.args)


@attrs.define(eq=False)
class Objective:
    call: WithArgs
    map: MapLike
    vectorized: bool
    nfev: int = 0

    def at_trial(self, x: Floats) -> float:
        """The value of one trial under immediate updating."""
        value = self.call.func(x, *self.call.args)
        self.nfev += 1
        return value if isinstance(value, float) else _number(value)

    def at_batch(self, points: Floats) -> Floats:
        """(S,) values. As in SciPy, a TypeError or ValueError here becomes a RuntimeError."""
        try:
            if self.vectorized:
                values = np.asarray(self.call(points.T), float).reshape(-1)
            else:
                returned = self.map(self.call, points)
                values = np.array([v if isinstance(v, float) else _number(v) for v in returned])
        except (TypeError, ValueError) as error:
            raise RuntimeError(
                f"{type(error).__name__}: {error} (func must be of the form func(x, *args), and "
                "a map-like callable must be of the form f(func, iterable))"
            ) from error
        if len(values) != len(points):
            who = "The vectorized function" if self.vectorized else "The map-like callable"
            raise RuntimeError(
                f"{who} must return {len(points)} values for {len(points)} points, "
                f"but it returned {len(values)}"
            )
        self.nfev += 1 if self.vectorized else len(points)
        return values


def _number(returned: Any) -> float:
    array = np.asanyarray(returned)
    if array.size != 1 or returned is None:
        got = "None" if returned is None else f"shape {array.shape}"
        raise RuntimeError(f"func(x, *args) must return a scalar value, but it returned {got}")
    return float(array.flat[0])
