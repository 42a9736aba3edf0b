"""`minimize` and `maximize`: shells that evaluate what an `Optimizer` asks for."""

import contextlib
import reprlib
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import ArrayLike

from diffolve.config.config import ConfigLike
from diffolve.config.values import convert
from diffolve.errors import ConfigError
from diffolve.evaluation import serial
from diffolve.evaluation.constraints import read_constraints
from diffolve.evaluation.task import Task
from diffolve.optimizer import Optimizer
from diffolve.result import Result
from diffolve.space import BoundsLike, StartLike


def minimize(
    objective: Callable[..., Any],
    bounds: BoundsLike,
    *,
    config: ConfigLike = None,
    budget: float | None = None,
    seed: int | None = None,
    vectorized: bool = False,
    args: Sequence[Any] = (),
    x0: StartLike | None = None,
    constraints: Any = (),
    equality_tolerance: float = 1e-6,
    integrality: ArrayLike | None = None,
    callback: Callable[[Result], object] | None = None,
    progress: bool = False,
) -> Result:
    """Search the box for the least value of `objective`.

    An exception from the objective, or `KeyboardInterrupt`, propagates as it is, with the result
    so far as its attribute `diffolve_result`.

    Args:
        objective: Gets a (d,) array, or a dict for named variables, and returns a number.
            NaN marks a failed point.
        bounds: A (low, high) pair for each variable, SciPy's `Bounds`, or a mapping of names to
            `Real`, `Integer` and `Choice`.
        config: A preset name, DE/x/y/z notation, a mapping of `[algorithm]` keys, a `Path` to a
            TOML file, or a `Config`.
        budget: The most points to evaluate. The default is 10,000 for each variable.
        seed: Makes the run repeatable. Without one, `result.seed` tells which was drawn.
        vectorized: The objective and constraints get (n, d), one point in each row, and return
            (n,); constraints may return (n, m). Named variables come as a dict of (n,) arrays.
        args: Further arguments for the objective, but not for the constraints.
        x0: One point or several to include in the first population, exactly as given.
        constraints: Functions g for g(x) <= 0, or SciPy's `NonlinearConstraint` and
            `LinearConstraint`.
        equality_tolerance: How far an equality may be from 0 and still be met.
        integrality: One flag for each variable; True allows only whole numbers.
        callback: Gets the `Result` so far after each generation. Returning True stops the run.
        progress: Show a progress bar on standard error.
    """
    return _solve(maximize=False, **locals())


def maximize(
    objective: Callable[..., Any],
    bounds: BoundsLike,
    *,
    config: ConfigLike = None,
    budget: float | None = None,
    seed: int | None = None,
    vectorized: bool = False,
    args: Sequence[Any] = (),
    x0: StartLike | None = None,
    constraints: Any = (),
    equality_tolerance: float = 1e-6,
    integrality: ArrayLike | None = None,
    callback: Callable[[Result], object] | None = None,
    progress: bool = False,
) -> Result:
    """Like `minimize`, for the greatest value. Results and `target` have the user's sign."""
    return _solve(maximize=True, **locals())


def _solve(
    *,
    objective: Callable[..., Any],
    vectorized: bool,
    args: Sequence[Any],
    constraints: Any,
    **settings: Any,
) -> Result:
    if not callable(objective):
        raise ConfigError(f"the objective must be a function, got {reprlib.repr(objective)}")
    if not isinstance(args, tuple | list):
        raise ConfigError(f"args must be a tuple, such as (data,), got {reprlib.repr(args)}")
    optimizer = Optimizer(**settings)
    space = optimizer.space
    vectorized = convert(vectorized, bool, "vectorized")
    task = Task(objective, tuple(args), read_constraints(constraints, space.dim), vectorized, space)
    try:
        if vectorized:
            serial.run_vectorized(optimizer, task)
        else:
            serial.run_pointwise(optimizer, task, watched=settings["progress"])
    except BaseException as error:
        with contextlib.suppress(AttributeError):  # a frozen exception takes no attribute
            error.diffolve_result = optimizer.result()  # type: ignore[attr-defined]
        raise
    finally:
        optimizer.close()
    return optimizer.result()
