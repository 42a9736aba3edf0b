"""Calls `func` in SciPy's three ways, and counts the calls as SciPy's `nfev` does."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.space.returns import as_floats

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
            returned = self.call(points.T) if self.vectorized else list(self.map(self.call, points))
        except (TypeError, ValueError) as error:
            raise RuntimeError(
                f"{type(error).__name__}: {error} (func must be of the form func(x, *args), and "
                "a map-like callable must be of the form f(func, iterable))"
            ) from error
        if self.vectorized:
            values = real_values(returned, "func").reshape(-1)
        else:
            values = np.array([v if isinstance(v, float) else _number(v) for v in returned])
        if len(values) != len(points):
            who = "The vectorized function" if self.vectorized else "The map-like callable"
            raise RuntimeError(
                f"{who} must return {len(points)} values for {len(points)} points, "
                f"but it returned {len(values)}"
            )
        self.nfev += 1 if self.vectorized else len(points)
        return values


def _number(returned: Any) -> float:
    got = "None"
    if returned is not None:
        array = real_values(returned, "func")
        if array.size == 1:
            return array.item()
        got = f"shape {array.shape}"
    raise RuntimeError(f"func(x, *args) must return a scalar value, but it returned {got}")


def has_mask(returned: Any) -> bool:
    """Whether it is a masked array, or a list with one, whose mask `np.asarray` would drop."""
    items = returned if isinstance(returned, list | tuple) else [returned]
    return any(isinstance(item, np.ma.MaskedArray) for item in items)


def real_values(returned: Any, source: str) -> Floats:
    """What a user's function returned, with NaN where it is masked. Truth values are 0 and 1."""
    if isinstance(returned, list | tuple) and has_mask(returned):
        returned = np.ma.stack(returned)
    try:
        return as_floats(returned, f"{source} returned", "real numbers")
    except TypeError:
        with contextlib.suppress(ValueError):  # ragged
            if np.asarray(returned).dtype.kind in "bif":
                return np.ma.filled(np.ma.asarray(returned, float), np.nan)
        raise
