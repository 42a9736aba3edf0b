"""`minimize` and `maximize`."""

import contextlib
import os
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, cast

from numpy.typing import ArrayLike

from diffolve.config.config import ConfigLike
from diffolve.config.values import convert
from diffolve.errors import ConfigError
from diffolve.results.result import Result
from diffolve.run.driver import Driver, checked_width
from diffolve.run.evaluator import Evaluator
from diffolve.run.goals import with_preset_for
from diffolve.run.known import read_known
from diffolve.run.solve import solve
from diffolve.space.constraints import read_constraints
from diffolve.space.goal import Goal
from diffolve.space.space import BoundsLike, Space, StartLike
from diffolve.space.task import Task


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
    workers: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    on_error: Literal["raise", "skip"] = "raise",
    timeout: float | None = None,
    cache: bool = False,
    noisy: bool = False,
    asynchronous: bool | int = False,
    known: Any = None,
    record: str | os.PathLike[str] | None = None,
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
            `Real`, `Integer`, `Choice`, `Simplex`, `Permutation` and constants.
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
        workers: A number of processes (-1 for one on each core), a `concurrent.futures` executor
            or a Dask client. The result is the same as without. By default there are none, and
            the objective runs in the calling process.
        checkpoint: A file that is kept up to date. The same call again resumes from it.
        on_error: With `"skip"`, a point counts as failed if its evaluation raises, kills its
            worker or times out. Surviving a crash takes `workers`, of which 1 is enough.
        timeout: Seconds after which an evaluation is killed, and raises `TimeoutError`.
        cache: Remember values, so that a repeated point costs no call. It still counts in `nfev`.
        noisy: One point may give different values. The answer is then chosen by a race, and
            `fun` and `fun_error` come from further evaluations of it, all within the budget.
        asynchronous: Keep a point under way on each worker, or this many, and never wait for a
            whole generation. The result then depends on the order in which values arrive.
        known: Points whose values are known: the path of a record, a DataFrame, or
            `(points, values)`. They start the search, and only the best is evaluated again.
        record: A CSV file that gets a row for each evaluation, as it arrives.
        callback: Gets the `Result` so far after each generation, and after each proposal of a
            part such as a local search. Returning True stops the run.
        progress: Show a progress bar on standard error.
    """
    return cast(Result, optimize(locals(), Goal.read(noisy=noisy)))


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
    workers: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    on_error: Literal["raise", "skip"] = "raise",
    timeout: float | None = None,
    cache: bool = False,
    noisy: bool = False,
    asynchronous: bool | int = False,
    known: Any = None,
    record: str | os.PathLike[str] | None = None,
    callback: Callable[[Result], object] | None = None,
    progress: bool = False,
) -> Result:
    """Like `minimize`, for the greatest value. Results and `target` have the user's sign."""
    return cast(Result, optimize(locals(), Goal.read(maximize=True, noisy=noisy)))


def optimize(arguments: Mapping[str, Any], goal: Goal) -> Any:
    """`arguments` has all those of `minimize`, but the goal alone tells of noise."""
    take = arguments.__getitem__
    objective, args = take("objective"), take("args")
    if not callable(objective):
        raise ConfigError(f"the objective must be a function, got {reprlib.repr(objective)}")
    if not isinstance(args, tuple | list):
        raise ConfigError(f"args must be a tuple, such as (data,), got {reprlib.repr(args)}")
    space = Space(take("bounds"), take("integrality"), take("x0"))
    config = with_preset_for(take("config"), goal, budget=take("budget"), seed=take("seed"))
    constraints = read_constraints(take("constraints"), space.dim)
    vectorized = convert(take("vectorized"), bool, "vectorized")
    task = Task(
        objective, tuple(args), constraints, vectorized, space, goal, take("record") is not None
    )
    known, asynchronous = take("known"), take("asynchronous")
    if known is not None:
        known = read_known(known, space, goal)
        known.add_constraints(task.constraints_at)
    if goal.noisy and take("cache"):
        raise ConfigError("noisy=True evaluates points again, which cache=True would prevent")
    evaluator = Evaluator(task, take("workers"), take("on_error"), take("timeout"), take("cache"))
    with contextlib.closing(evaluator):
        width = checked_width(asynchronous, evaluator.width)
        names = ("equality_tolerance", "record", "checkpoint", "callback", "progress")
        settings = {name: take(name) for name in names}
        driver = Driver(space, config, goal, width=width, known=known, **settings)
        return solve(driver, evaluator, follow=asynchronous is True)
