"""`minimize` and `maximize`: shells that evaluate what an `Optimizer` asks for."""

import os
import reprlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from numpy.typing import ArrayLike

from diffolve.config.config import ConfigLike
from diffolve.config.values import convert
from diffolve.errors import ConfigError
from diffolve.evaluation.failures import add_note, attach_result
from diffolve.evaluation.manager import Manager
from diffolve.run.optimizer import Optimizer
from diffolve.run.result import Result
from diffolve.space.constraints import read_constraints
from diffolve.space.space import BoundsLike, StartLike
from diffolve.space.task import Task

if TYPE_CHECKING:
    from diffolve.checkpoint.keeper import Keeper

_UNCHANGED = "The checkpoint is left as it was."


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
        workers: A number of processes (-1 for one on each core), a `concurrent.futures` executor
            or a Dask client. The result is the same as without. By default there are none, and
            the objective runs in the calling process.
        checkpoint: A file that is kept up to date. The same call again resumes from it.
        on_error: With `"skip"`, a point counts as failed if its evaluation raises, kills its
            worker or times out. Surviving a crash takes `workers`, of which 1 is enough.
        timeout: Seconds after which an evaluation is killed, and raises `TimeoutError`.
        cache: Remember values, so that a repeated point costs no call. It still counts in `nfev`.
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
    workers: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    on_error: Literal["raise", "skip"] = "raise",
    timeout: float | None = None,
    cache: bool = False,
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
    workers: Any,
    checkpoint: str | os.PathLike[str] | None,
    on_error: str,
    timeout: float | None,
    cache: bool,
    **settings: Any,
) -> Result:
    if not callable(objective):
        raise ConfigError(f"the objective must be a function, got {reprlib.repr(objective)}")
    if not isinstance(args, tuple | list):
        raise ConfigError(f"args must be a tuple, such as (data,), got {reprlib.repr(args)}")
    keeper = None
    if checkpoint is not None:
        from diffolve.checkpoint.keeper import Keeper

        keeper = Keeper(checkpoint)
    optimizer = Optimizer(**settings, checkpoint=keeper)
    space = optimizer.space
    vectorized = convert(vectorized, bool, "vectorized")
    task = Task(objective, tuple(args), read_constraints(constraints, space.dim), vectorized, space)
    manager = Manager(task, workers, on_error, timeout, cache)
    try:
        manager.check_update_order(optimizer)
        if keeper:
            if (error := keeper.recognize(task, manager.probe)) is not None:
                _fail(error, optimizer, f"This point had a value before. {_UNCHANGED}")
            keeper.begin()
        values_before = _value_count(optimizer.result()) if keeper else 0
        _run(optimizer, manager, task, keeper, settings["progress"])
        if manager.skipped.first is not None:
            _refuse_to_skip_all(optimizer, manager, keeper, values_before)
        return optimizer.result()
    finally:
        manager.close()


def _run(
    optimizer: Optimizer, manager: Manager, task: Task, keeper: "Keeper | None", progress: bool
) -> None:
    try:
        if not optimizer.done:
            manager.run(optimizer, watched=progress or keeper is not None)
        if keeper:
            keeper.finish(task)
    except BaseException as error:
        attach_result(error, optimizer.result())
        try:
            optimizer.close()
            if keeper:
                keeper.finish(task)
        except Exception as failure:
            if str(failure) != str(error):
                add_note(error, f"The checkpoint could not be saved: {failure}")
        raise
    optimizer.close()


def _refuse_to_skip_all(
    optimizer: Optimizer, manager: Manager, keeper: "Keeper | None", values_before: int
) -> None:
    """A broken objective must not use up the budget, or once mended it would find none left."""
    result, first = optimizer.result(), manager.skipped.first
    assert first is not None
    if not _value_count(result):
        if keeper:
            keeper.discard()
        _fail(first, optimizer, f"All {result.nfev} evaluations failed; this was the first error.")
    # A run's last few points may well fail by themselves, but the best one did not before.
    nothing_new = _value_count(result) == values_before
    if keeper and nothing_new and isinstance(manager.probe(result.x), BaseException):
        keeper.roll_back()
        _fail(first, optimizer, f"Every evaluation since the checkpoint failed. {_UNCHANGED}")


def _value_count(result: Result) -> int:
    return result.nfev - result.nfailed


def _fail(error: BaseException, optimizer: Optimizer, note: str) -> NoReturn:
    attach_result(error, optimizer.result())
    add_note(error, note)
    raise error
