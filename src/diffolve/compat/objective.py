"""Calls the user's `func`: point by point, vectorized, through a map, or on workers.

It counts as SciPy's `nfev` does, so a vectorized call counts once, and the calls that check the
workers do not count.
"""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeAlias

import attrs
import numpy as np

from diffolve.authoring import Floats, Rows
from diffolve.run.evaluator import Evaluator
from diffolve.run.scheduler import Deliver
from diffolve.run.worker_check import WorkerCheck
from diffolve.space.returns import as_floats
from diffolve.space.space import Space
from diffolve.space.task import Task
from diffolve.space.values import NO_NAMES, Values
from diffolve.verification.comparison import Witness
from diffolve.verification.witnesses import Witnesses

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
    """Calls `func` here, through a map-like callable or on workers. Close it to end the workers."""

    call: WithArgs
    vectorized: bool
    map: MapLike | None = None
    pool: Evaluator | None = None
    check: WorkerCheck | None = None
    nfev: int = 0
    _sizes: Floats | None = None
    """The typical size of a value, once the workers have had their early check."""

    @classmethod
    def on(
        cls, workers: int | MapLike, call: WithArgs, vectorized: bool, space: Space, verify: bool
    ) -> Self:
        """The objective for SciPy's `workers`, where a number means diffolve's own processes."""
        if callable(workers):
            return cls(call, vectorized, map=workers)
        if workers == 1:
            return cls(call, vectorized)
        if int(workers) < 1 and workers != -1:
            raise RuntimeError(
                f"workers must be -1, at least 1, or a map-like callable, got {workers}"
            )
        pool = Evaluator(Task(_value_of, (call,), (), False, space), int(workers))
        return cls(call, vectorized, pool=pool, check=WorkerCheck(pool) if verify else None)

    def confirm_early(self, witnesses: Witnesses) -> None:
        """Check the workers by their first value, once there is one. Later calls do nothing."""
        if self.check and self._sizes is None and witnesses.count:
            ((x, row, _),) = witnesses.first(1)
            self._sizes = witnesses.sizes(len(row))[:1]
            self.check.confirm_early(Witness(x, row[:1]), self._sizes, NO_NAMES)

    def confirm_answer(self, x: Floats, value: float) -> None:
        """Check the workers by the answer, if it has a value."""
        if self.check and self._sizes is not None and np.isfinite(value):
            self.check.confirm_answer(Witness(x, np.array([value])), self._sizes, NO_NAMES)

    def at_trial(self, x: Floats) -> float:
        """The value of one trial under immediate updating."""
        value = self.call.func(x, *self.call.args)
        self.nfev += 1
        return value if isinstance(value, float) else _number(value)

    def at_point(self, x: Floats) -> float:
        """The value of one point, evaluated as a batch of one, and so on any workers."""
        found: list[float] = []
        self.evaluate(x[None], lambda values, _: found.append(values.f[0]))
        return found[0]

    def evaluate(self, points: Floats, deliver: Deliver) -> None:
        """Evaluate a batch, and pass the values to `deliver` as they are found.

        As in SciPy, a TypeError or ValueError from `func` becomes a RuntimeError.
        """

        def counted(values: Values, rows: Rows) -> None:
            self.nfev += 1 if self.vectorized else len(rows)
            deliver(values, rows)

        if self.pool:
            self.pool.evaluate(points, counted)
        elif self.vectorized:
            f = real_values(_explained(self.call, points.T), "func").reshape(-1)
            _check_count("The vectorized function", len(f), len(points))
            counted(Values(f), np.arange(len(f)))
        elif map_like := self.map:
            returned = _explained(lambda batch: list(map_like(self.call, batch)), points)
            _check_count("The map-like callable", len(returned), len(points))
            counted(Values(np.array([*map(_number, returned)])), np.arange(len(points)))
        else:
            found: list[float] = []
            try:
                for x in points:
                    found.append(_value_of(x, self.call))
            finally:
                counted(Values(np.array(found)), np.arange(len(found)))

    def close(self) -> None:
        if self.pool:
            self.pool.close()


def _value_of(x: Floats, call: WithArgs) -> float:
    return _number(_explained(call, x))


def _explained(function: Callable[[Floats], Any], argument: Floats) -> Any:
    try:
        return function(argument)
    except (TypeError, ValueError) as error:
        raise RuntimeError(
            f"{type(error).__name__}: {error} (func must be of the form func(x, *args), and "
            "a map-like callable must be of the form f(func, iterable))"
        ) from error


def _check_count(who: str, returned: int, points: int) -> None:
    if returned != points:
        raise RuntimeError(
            f"{who} must return {points} values for {points} points, but it returned {returned}"
        )


def _number(returned: Any) -> float:
    if isinstance(returned, float):
        return returned
    got = "None"
    if returned is not None:
        array = real_values(returned, "func")
        if array.size == 1:
            return array.item()
        got = f"shape {array.shape}"
    raise RuntimeError(f"func(x, *args) must return a scalar value, but it returned {got}")


def has_mask(returned: Any) -> bool:
    """Whether a value is a masked array or a list with one, whose mask `np.asarray` would drop."""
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
