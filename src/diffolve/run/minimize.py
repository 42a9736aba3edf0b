"""`minimize` and `maximize`."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, cast

from numpy.typing import ArrayLike

from diffolve.config.config import ConfigLike
from diffolve.results.result import Result
from diffolve.run.call import Call
from diffolve.space.goal import Goal
from diffolve.space.space import BoundsLike, StartLike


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
    overwrite: bool = False,
    verify: bool = True,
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
        overwrite: Start the `record` and the `checkpoint` anew, whatever they hold.
        verify: Evaluate a few points again, outside `nfev`, to check that workers compute this
            very function, and that a checkpoint is from this problem. False skips both checks.
        callback: Gets the `Result` so far after each generation, and after each proposal of a
            part such as a local search. Returning True stops the run.
        progress: Show a progress bar on standard error.
    """
    call = Call(
        objective=objective,
        bounds=bounds,
        goal=Goal.read(noisy=noisy),
        config=config,
        budget=budget,
        seed=seed,
        vectorized=vectorized,
        args=args,
        x0=x0,
        constraints=constraints,
        equality_tolerance=equality_tolerance,
        integrality=integrality,
        workers=workers,
        checkpoint=checkpoint,
        on_error=on_error,
        timeout=timeout,
        cache=cache,
        asynchronous=asynchronous,
        known=known,
        record=record,
        overwrite=overwrite,
        verify=verify,
        callback=callback,
        progress=progress,
    )
    return cast(Result, call.run())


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
    overwrite: bool = False,
    verify: bool = True,
    callback: Callable[[Result], object] | None = None,
    progress: bool = False,
) -> Result:
    """Like `minimize`, for the greatest value. Results and `target` have the user's sign."""
    call = Call(
        objective=objective,
        bounds=bounds,
        goal=Goal.read(maximize=True, noisy=noisy),
        config=config,
        budget=budget,
        seed=seed,
        vectorized=vectorized,
        args=args,
        x0=x0,
        constraints=constraints,
        equality_tolerance=equality_tolerance,
        integrality=integrality,
        workers=workers,
        checkpoint=checkpoint,
        on_error=on_error,
        timeout=timeout,
        cache=cache,
        asynchronous=asynchronous,
        known=known,
        record=record,
        overwrite=overwrite,
        verify=verify,
        callback=callback,
        progress=progress,
    )
    return cast(Result, call.run())
