"""SciPy's constraint objects, measured as SciPy does: by how much each component is exceeded."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

from diffolve.authoring.arrays import Floats
from diffolve.compat.objective import real_values
from diffolve.errors import ConfigError


class Constraints:
    """Evaluates SciPy's constraints, and joins their M components into one row.

    M and the limits `lower` and `upper` are known from the first evaluation on.
    """

    def __init__(self, given: Any, vectorized: bool) -> None:
        is_list = hasattr(given, "__len__") and not (isinstance(given, Mapping) and given)
        self.items = list(given) if is_list else [given]
        for item in self.items:
            if isinstance(item, Mapping):
                raise ConfigError(
                    "a constraint is a dict, which only `scipy.optimize.minimize` takes. For "
                    "type 'ineq' pass NonlinearConstraint(fun, 0, np.inf), and for type 'eq' "
                    "NonlinearConstraint(fun, 0, 0)"
                )
            if not isinstance(item, NonlinearConstraint | LinearConstraint | Bounds):
                raise ConfigError(
                    "`constraint` of an unknown type is passed: expected NonlinearConstraint, "
                    f"LinearConstraint or Bounds, got {type(item).__name__}"
                )
        self._vectorized = vectorized
        self._counts: list[int] = []
        self.lower: Floats = np.empty(0)
        self.upper: Floats = np.empty(0)

    def values(self, x: Floats) -> Floats:
        """The (M,) values of all components at one point."""
        return self._joined([_values(item, x).ravel() for item in self.items])

    def excess(self, x: Floats) -> list[float]:
        """How far each component is beyond its limits at one point. NaN is infinitely far."""
        # For the usual handful of components, NumPy would take five times as long.
        each = zip(self.values(x).tolist(), self.lower.tolist(), self.upper.tolist(), strict=True)
        return [
            0.0 if low <= v <= high else low - v if v < low else v - high if v > high else math.inf
            for v, low, high in each
        ]

    def slack(self, x: Floats) -> Floats:
        """How far the point is within each finite limit; negative beyond it."""
        values = self.values(x)
        low, high = self.lower > -np.inf, self.upper < np.inf
        return np.concatenate([values[low] - self.lower[low], self.upper[high] - values[high]])

    def excess_of_each(self, x: Floats) -> list[Floats]:
        """The `excess` at one point, split into an array for each constraint."""
        return np.split(np.array(self.excess(x)), np.cumsum(self._counts)[:-1])

    def worst(self, x: Floats) -> float:
        return max(self.excess(x), default=0.0) if self.items else 0.0

    def at_batch(self, points: Floats) -> Floats:
        """The `excess` at each of S points, as an (S, M) array."""
        if not self._vectorized:
            return np.array([*map(self.excess, points)])
        values = self._joined([_table(item, points) for item in self.items]).T
        excess = np.where(np.isnan(values), np.inf, 0.0)
        np.subtract(self.lower, values, out=excess, where=values < self.lower)
        np.subtract(values, self.upper, out=excess, where=values > self.upper)
        return excess

    def _joined(self, parts: list[Floats]) -> Floats:
        if (counts := [*map(len, parts)]) != self._counts:
            if self._counts:
                raise _wrong_shape(f"{counts} values, where earlier points had {self._counts}")
            limits = [_limits(item, count) for item, count in zip(self.items, counts, strict=True)]
            (self.lower, self.upper), self._counts = np.hstack(limits), counts
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _values(item: Any, x: Floats) -> Floats:
    if isinstance(item, NonlinearConstraint):
        return real_values(item.fun(x.copy()), "a constraint")
    return np.asarray(x if isinstance(item, Bounds) else item.A.dot(x))


def _table(item: Any, points: Floats) -> Floats:
    """The (M, S) values of one constraint at S points, from one vectorized call."""
    values = _values(item, points.T)
    if values.ndim < 2:
        values = values.reshape((-1, 1) if len(points) == 1 else (1, -1))
    if values.shape[1:] != (len(points),):
        raise _wrong_shape(f"expected (M, {len(points)}), got {values.shape}")
    return values


def _limits(item: Any, count: int) -> Floats:
    """The lower and upper limits of one constraint, as a (2, count) array."""
    lower, upper = (np.asarray(each, float).ravel() for each in (item.lb, item.ub))
    if not {lower.size, upper.size} <= {1, count}:
        raise _wrong_shape(f"{count} values for {max(lower.size, upper.size)} limits")
    return np.array([np.broadcast_to(lower, count), np.broadcast_to(upper, count)])


def _wrong_shape(detail: str) -> RuntimeError:
    return RuntimeError(f"An array returned from a Constraint has the wrong shape: {detail}")
