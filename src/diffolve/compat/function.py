"""`differential_evolution`: SciPy's arguments in, an `OptimizeResult` out."""

import contextlib
import math
import operator
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, OptimizeResult

from diffolve import limits
from diffolve.compat import algorithm, arguments, loop
from diffolve.compat.constraints import Constraints
from diffolve.compat.objective import MapLike, Objective, WithArgs
from diffolve.compat.polish import polish_result
from diffolve.compat.report import Reporter, taking_a_result
from diffolve.compat.strategy import slots_for, users_exceptions
from diffolve.config.config import Config, ConfigLike
from diffolve.errors import ConfigError, attach_result
from diffolve.run.driver import Driver
from diffolve.space.goal import Goal

_MAXITER, _STRATEGY, _MUTATION, _RECOMBINATION = 1000, "best1bin", (0.5, 1), 0.7
_INIT = "latinhypercube"


def differential_evolution(
    func: Callable[..., Any],
    bounds: ArrayLike | Bounds,
    args: Iterable[Any] | None = (),
    strategy: str | Callable[..., ArrayLike] = _STRATEGY,
    maxiter: int | None = _MAXITER,
    popsize: int = 15,
    tol: float = 0.01,
    mutation: float | tuple[float, float] = _MUTATION,
    recombination: float = _RECOMBINATION,
    rng: Any = None,
    callback: Callable[..., Any] | None = None,
    disp: bool = False,
    polish: bool | Callable[..., OptimizeResult] = True,
    init: str | ArrayLike = _INIT,
    atol: float = 0,
    updating: str = "immediate",
    workers: int | MapLike = 1,
    constraints: Any = (),
    x0: ArrayLike | None = None,
    *,
    integrality: ArrayLike | None = None,
    vectorized: bool = False,
    seed: Any = None,
    config: ConfigLike = None,
    verify: bool = True,
) -> OptimizeResult:
    """Find the global minimum of `func`, as `scipy.optimize.differential_evolution` does.

    Every argument but the last two means what it does in SciPy. Unlike there, NaN never wins,
    integers and the polish stay in bounds, and `success` needs the members to have gathered.

    Args:
        config: A mapping of `[algorithm]` keys changes those parts of SciPy's algorithm. A preset,
            DE/x/y/z notation, a `Path` or a `Config` replaces it; `maxiter` and `popsize` then
            only set the budget, unless the config has its own.
        verify: With a number of `workers`, evaluate two of their points in the calling process too,
            outside `nfev`, and raise `WorkerError` if the values differ.
    """
    whole = algorithm.is_whole(config)
    immediate, vectorized = _update_order(updating, workers, vectorized, whole)
    random = arguments.random_state(rng, seed)
    # SciPy's search takes a (max, min) pair; only its polish refuses one.
    space = arguments.read_space(bounds, integrality, either_order=not polish)
    space = arguments.with_start(space, init, x0)
    size = arguments.population_size(space, popsize, init)
    generations = _MAXITER if maxiter is None else max(0, operator.index(maxiter))
    conditions = Constraints(constraints, vectorized)

    slots: dict[str, Any] = {"initializer": algorithm.initializer(init)}
    if whole:
        _refuse_variation(strategy, mutation, recombination)
        if not isinstance(init, str) or init == _INIT:
            slots.clear()
    else:
        slots.update(population=size, update="immediate" if immediate else "deferred")
        if callable(strategy):
            slots.update(slots_for(strategy, random, immediate))
        else:
            slots.update(algorithm.variation(strategy, mutation, recombination))
            if immediate and config is None:
                # A donor has been replaced after about √size trials, as birthdays coincide.
                slots["update"] = {"name": "immediate", "ahead": 3 * math.isqrt(size)}
    chosen = algorithm.assemble(slots, config, bool(conditions.items), tol, atol)
    own_seed = chosen.seed is not None and rng is None and seed is None

    call = WithArgs(func, () if args is None else tuple(args))
    with contextlib.closing(Objective.on(workers, call, vectorized, space, verify)) as objective:
        listener = None if callback is None else taking_a_result(callback)
        reporter = Reporter(objective, conditions, tol, disp, listener)
        driver = Driver(
            space,
            Config(
                chosen,
                budget=chosen.budget or min((generations + 1) * size, limits.MAX_BUDGET),
                seed=chosen.seed if own_seed else int.from_bytes(random.bytes(7)),
            ),
            Goal(),
            callback=reporter.report if listener or disp else None,
        )
        try:
            with users_exceptions():
                loop.run(driver, objective, conditions, config is None and not callable(strategy))
            result = reporter.describe(driver.result())
            if polish:
                polish_result(result, polish, space, objective, conditions, disp)
            objective.confirm_answer(result.x, result.fun)
        except BaseException as error:
            so_far = reporter.describe(driver.result())
            so_far.update(success=False, message=f"Stopped by {type(error).__name__}.")
            attach_result(error, so_far)
            raise
    result["nfev"] = objective.nfev
    reporter.conclude(result)
    return result


def _update_order(
    updating: str, workers: object, vectorized: bool, whole: bool
) -> tuple[bool, bool]:
    """Whether updating is still immediate, and `func` still vectorized."""
    if updating not in ("immediate", "deferred"):
        raise ConfigError(f"updating must be 'immediate' or 'deferred', got {updating!r}")
    parallel = workers != 1
    keyword = "workers" if parallel else "vectorized" if vectorized else None
    if keyword and updating == "immediate" and not whole:  # a whole algorithm has its own order
        warnings.warn(
            f"differential_evolution: the '{keyword}' keyword has overridden "
            "updating='immediate' to updating='deferred'",
            stacklevel=3,
        )
    if parallel and vectorized:
        warnings.warn(
            "differential_evolution: the 'workers' keyword overrides the 'vectorized' keyword",
            stacklevel=3,
        )
    return updating == "immediate" and not keyword, bool(vectorized) and not parallel


def _refuse_variation(strategy: object, mutation: Any, recombination: float) -> None:
    given = {
        "strategy": strategy != _STRATEGY,
        "mutation": not np.array_equal(mutation, _MUTATION),
        "recombination": recombination != _RECOMBINATION,
    }
    for name, changed in given.items():
        if changed:
            raise ConfigError(
                f"config replaces SciPy's algorithm, so {name} would have no effect. "
                "Leave it out, or give config as a mapping of only the parts to change."
            )
