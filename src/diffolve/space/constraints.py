"""The user's constraints, brought to the forms g <= 0 and h = 0."""

import reprlib
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats, Mask
from diffolve.errors import ConfigError
from diffolve.space.returns import as_floats

_NO_LIMIT = np.array([-np.inf])


@attrs.frozen(eq=False)
class Constraint:
    """The constraint `lower` <= function(x) <= `upper`. Equal limits make it an equality."""

    label: str
    function: Callable[[Any], Any]
    lower: Floats
    upper: Floats
    takes_array: bool = False
    """Whether the function takes an array of coordinates even where the variables are named."""
    keep_feasible: Mask | None = None
    """The inequalities, if any, that a point must meet before the objective may be called."""

    def forbids(self, values: Floats) -> Mask:
        """For each row of (n, m) values, whether the objective must not be called there."""
        met = ((self.lower <= values) & (values <= self.upper)) | (self.lower == self.upper)
        return np.asarray((self.keep_feasible & ~met).any(axis=-1))

    def at_point(self, point: Any) -> Floats:
        """The function's (m,) values at one point."""
        return self._checked(self._call(point).reshape(-1))

    def at_batch(self, points: Any, n: int) -> Floats:
        """The function's (n, m) values at a batch of n points."""
        values = self._call(points)
        if values.ndim not in (1, 2) or len(values) != n:
            raise ValueError(
                f"{self.label} returned shape {values.shape}; expected ({n},) or ({n}, m), "
                "with one point in each row"
            )
        return self._checked(values[:, None] if values.ndim == 1 else values)

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """Turn the function's (n, m) values into inequalities g <= 0 and equalities h = 0."""
        if self.lower is _NO_LIMIT:
            return values, values[:, :0]
        lower, upper = np.broadcast_arrays(self.lower, self.upper, values[0])[:2]
        equal = lower == upper
        above, below = ~equal & (upper < np.inf), ~equal & (lower > -np.inf)
        with np.errstate(all="ignore"):  # the user's setting is for the user's code
            g = np.hstack([values[:, above] - upper[above], lower[below] - values[:, below]])
            return g, values[:, equal] - lower[equal]

    def _call(self, argument: Any) -> Floats:
        expected = "real numbers, such as g(x) for g(x) <= 0"
        return as_floats(self.function(argument), f"{self.label} returned", expected)

    def _checked(self, values: Floats) -> Floats:
        if self.lower.size not in (1, values.shape[-1]):
            raise ValueError(
                f"{self.label} returned {values.shape[-1]} values for a point, "
                f"but has {self.lower.size} limits"
            )
        return values


@attrs.frozen(eq=False)
class _Product:
    matrix: Floats

    def __call__(self, x: Floats) -> Floats:
        # Not BLAS, whose rounding depends on how many points come in one call.
        product: Floats = np.einsum("...j,ij->...i", x, self.matrix)
        return product


def read_constraints(given: Any, dim: int) -> tuple[Constraint, ...]:
    """Read functions, and SciPy's `NonlinearConstraint`, `LinearConstraint` and `Bounds`."""
    if given is None:
        return ()
    items = given if isinstance(given, list | tuple) else [given]
    return tuple(_read(item, f"constraint {i}", dim) for i, item in enumerate(items))


def _read(item: Any, label: str, dim: int) -> Constraint:
    if callable(item):
        return Constraint(label, item, _NO_LIMIT, np.zeros(1))
    if not (hasattr(item, "lb") and hasattr(item, "ub")):
        raise ConfigError(
            f"{label} must be a function g for g(x) <= 0, or SciPy's NonlinearConstraint or "
            f"LinearConstraint, got {reprlib.repr(item)}"
        )
    try:
        limits = np.broadcast_arrays(item.lb, item.ub, getattr(item, "keep_feasible", False))
        lower, upper, kept = np.array(limits, float).reshape(3, -1)
    except (TypeError, ValueError) as error:
        raise ConfigError(f"{label} has unusable limits: {error}") from None
    if not ((lower <= upper) & (lower < np.inf) & (upper > -np.inf)).all():
        raise ConfigError(f"{label} has limits that nothing can meet: {item.lb} to {item.ub}")
    keep = kept.astype(bool) if kept.any() else None
    if hasattr(item, "fun"):
        return Constraint(label, item.fun, lower, upper, False, keep)
    if not hasattr(item, "A"):
        return Constraint(label, np.asarray, lower, upper, True, keep)
    matrix = np.atleast_2d(item.A.toarray() if hasattr(item.A, "toarray") else np.asarray(item.A))
    if matrix.shape[1] != dim:
        raise ConfigError(f"{label} has {matrix.shape[1]} columns, for {dim} variables")
    return Constraint(label, _Product(matrix.astype(float)), lower, upper, True, keep)
