"""The data of `fit_curve`: checks them, and turns a model into residuals.

A datum whose x or y is missing is a gap. Its residual is masked, so the residuals keep the shape of
y. The model never gets a missing x, but does get the x of a missing y, in case it needs them all.
"""

import itertools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from diffolve.authoring import Array, Floats, Mask
from diffolve.errors import ConfigError


@attrs.frozen(eq=False)
class Curve:
    """Measurements of y at x."""

    x: Any
    """What the model gets: an array or a data frame, without the data whose x is missing."""
    y: Array
    """The measurements, with NaN in each gap."""
    placed: Mask
    """Which entries of `y` have an x."""
    labels: tuple[str, str]
    """The names of x and y, for a plot."""

    @classmethod
    def read(cls, x: Any, y: Any) -> "Curve":
        at, measured = _numbers(x, "x"), _numbers(y, "y")
        is_frame = hasattr(x, "columns")
        placed: Any
        if at.shape == measured.shape:
            placed = ~np.isnan(at)
            kept = at[placed]
        elif at.shape[1:] == measured.shape and not is_frame:
            placed = ~np.isnan(at).any(axis=0)
            kept = at[:, placed]
        elif at.shape[:-1] == measured.shape:
            placed = ~np.isnan(at).any(axis=-1)
            kept = at[placed]
        else:
            raise ConfigError(
                f"x has shape {at.shape}, but y has {measured.shape}. x needs a number, a row or "
                "a column for each entry of y"
            )
        if len(infinite := np.flatnonzero(np.isinf(measured))):
            raise ConfigError(f"y is infinite for datum {infinite[0]}. NaN leaves a datum out")
        measured[~placed] = np.nan
        if np.isnan(measured).all():
            raise ConfigError("there is no datum that has both an x and a y")
        if is_frame:
            kept = x[placed.all(axis=1) if placed.ndim > 1 else placed].copy()
        elif placed.all():
            kept = at
        return cls(kept, measured, placed, (_name(x, "x"), _name(y, "y")))

    def without_gaps(self, sigma: Any) -> Floats | None:
        """`sigma` made infinite in the gaps, where a table often has none."""
        if sigma is None:
            return None
        gaps, sigma = np.isnan(self.y).ravel(), _numbers(sigma, "sigma", masked=np.inf)
        if sigma.shape == (len(gaps), len(gaps)):
            sigma[gaps, gaps] = np.inf
        elif sigma.size == len(gaps):
            sigma.flat[gaps] = np.inf
        return np.asarray(sigma)


@attrs.frozen
class CurveModel:
    """The user's model of a `Curve`. Calling it gives the residuals, model minus data."""

    model: Callable[..., Any]

    def at(self, x: Any, point: Any) -> Array:
        """The model's values at `x`, for a point that is a dict or an array."""
        values, params = ((), point) if isinstance(point, dict) else (point, {})
        if (returned := self.model(x.copy(), *values, **params)) is None:
            raise TypeError("the model returned None; does it lack a return statement?")
        array: Array = np.asanyarray(returned)
        return array

    def __call__(self, point: Any, curve: Curve) -> Array:
        values, y, whole = self.at(curve.x, point), curve.y, curve.placed.all()
        shape = y.shape if whole else (np.count_nonzero(curve.placed),)
        if values.shape not in (shape, ()):
            raise ConfigError(
                f"the model returned shape {values.shape}, but y has {shape}. It must return one "
                "value for each entry of y"
            )
        if whole:
            residuals = values - y
        else:
            residuals = np.ma.zeros(y.shape, np.result_type(values, y))
            residuals[curve.placed] = values - y[curve.placed]
        gaps = np.isnan(y)
        return np.ma.array(residuals, mask=gaps) if gaps.any() else residuals


def check_same_order(**columns: Any) -> None:
    """Refuse pandas columns that have the same rows in another order. Data are paired by place."""
    indexes = [(name, each.index) for name, each in columns.items() if hasattr(each, "iloc")]
    for (name, index), (other, theirs) in itertools.combinations(indexes, 2):
        if not index.equals(theirs) and set(index) == set(theirs):
            raise ConfigError(
                f"{name} and {other} have the same index in another order. Sort them alike, or "
                "pass arrays to pair them by position"
            )


def _numbers(given: Any, name: str, masked: float = np.nan) -> Array:
    """A copy of `given` as floats or complex numbers."""
    try:
        kind = np.asarray(given).dtype.kind
        if kind in "mM":  # times, which NumPy would turn into counts of some hidden unit
            raise TypeError("it holds dates or times")
        numbers: Any = np.ma.array(given, complex if kind == "c" else float, copy=True)
    except (TypeError, ValueError) as error:
        raise ConfigError(f"{name} must be numbers, in rows of equal length: {error}") from None
    return np.asarray(numbers.filled(masked))


def _name(column: Any, default: str) -> str:
    name = getattr(column, "name", None)
    return name if isinstance(name, str) else default
