"""SciPy's constraint objects, measured as SciPy does: by how much each component is exceeded."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

from diffolve.authoring.arrays import Floats
from diffolve.compat.objective import real_values
from diffolve.errors import ConfigError


class Constraints:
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
        self._limits = [(np.asarray(c.lb, float), np.asarray(c.ub, float)) for c in self.items]
        self._vectorized = vectorized

    def at_point(self, x: Floats) -> list[Floats]:
        """An (M,) array for each constraint."""
        return [
            _excess(_values(item, x).reshape(1, -1), *limits)[0]
            for item, limits in zip(self.items, self._limits, strict=True)
        ]

    def worst(self, x: Floats) -> float:
        return max((float(each.max(initial=0)) for each in self.at_point(x)), default=0.0)

    def equalities(self, x: Floats) -> int:
        """How many components have equal limits."""
        return sum(
            int(np.broadcast_to((lower == upper).reshape(-1), excess.shape).sum())
            for excess, (lower, upper) in zip(self.at_point(x), self._limits, strict=True)
        )

    def at_batch(self, points: Floats) -> Floats:
        """(S, M) for all components of all constraints."""
        tables = [
            _excess(self._table(item, points), *limits)
            for item, limits in zip(self.items, self._limits, strict=True)
        ]
        return np.concatenate(tables, axis=1)

    def _table(self, item: Any, points: Floats) -> Floats:
        if not self._vectorized:
            return np.array([_values(item, x).reshape(-1) for x in points])
        values = _values(item, points.T)
        if values.ndim < 2:
            values = values.reshape((-1, 1) if len(points) == 1 else (1, -1))
        if values.shape[1:] != (len(points),):
            raise _wrong_shape(f"expected (M, {len(points)}), got {values.shape}")
        return values.T


def _values(item: Any, x: Floats) -> Floats:
    if isinstance(item, NonlinearConstraint):
        return real_values(item.fun(x.copy()), "a constraint")
    return np.asarray(item.A @ x if hasattr(item, "A") else x)


def _excess(values: Floats, lower: Floats, upper: Floats) -> Floats:
    """How far (S, M) values lie outside their limits. NaN is infinitely far."""
    if not {lower.size, upper.size} <= {1, values.shape[1]}:
        raise _wrong_shape(f"{values.shape[1]} values for {max(lower.size, upper.size)} limits")
    excess = np.where(np.isnan(values), np.inf, 0.0)
    np.subtract(lower, values, out=excess, where=values < lower)
    np.subtract(values, upper, out=excess, where=values > upper)
    return excess


def _wrong_shape(detail: str) -> RuntimeError:
    return RuntimeError(f"An array returned from a Constraint has the wrong shape: {detail}")
