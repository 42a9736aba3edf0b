"""`method`: `diffolve.minimize` as a custom method of `scipy.optimize.minimize`."""

import functools
import inspect
import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, OptimizeResult

from diffolve.authoring import Floats
from diffolve.compat.objective import WithArgs
from diffolve.config.config import Config, ConfigLike
from diffolve.config.names import match
from diffolve.errors import ConfigError, errors_about
from diffolve.results.result import Result
from diffolve.run.minimize import minimize

# lmfit aborts a fit after 2,000 (d + 1) calls, and then returns the last point and not the best.
_BUDGET_PER_VARIABLE = 2000
_OWN_OPTIONS = ("budget", "maxfev", "maxiter", "tol", "seed", "config", "disp")
_PASSED_ON = ("workers", "integrality", "equality_tolerance")
_ENDINGS = {
    "confirmed": (0, "Several independent searches ended at the best point."),
    "spread": (0, "The population has converged."),
    "target": (0, "The target value was reached."),
    "budget": (1, "The budget was spent before the search converged. x is the best point found."),
    "generations": (2, "maxiter was reached before the search converged."),
    "callback": (99, "The callback stopped the search."),
}


def method(
    fun: Callable[..., Any],
    x0: ArrayLike,
    args: tuple[Any, ...] = (),
    *,
    bounds: Any = None,
    constraints: Any = (),
    callback: Callable[..., Any] | None = None,
    jac: object = None,
    hess: object = None,
    hessp: object = None,
    budget: float | None = None,
    maxfev: float | None = None,
    maxiter: int | None = None,
    tol: float | None = None,
    seed: int | None = None,
    config: ConfigLike = None,
    disp: bool = False,
    **options: Any,
) -> OptimizeResult:
    """A global search within finite bounds, for `scipy.optimize.minimize(..., method=method)`.

    SciPy passes the arguments up to `hessp`, and derivatives are not used. The others are its
    `options`, which may also hold `workers`, `integrality` and `equality_tolerance`, as for
    `diffolve.minimize`.

    Args:
        budget: The most points to try. The default is 2,000 for each variable.
        maxfev: SciPy's name for `budget`.
        maxiter: The most generations.
        tol: How near the searches must end to each other, as a share of each variable's width.
            With 0, the whole budget is spent.
        seed: Makes the run repeatable.
        config: The algorithm, as for `diffolve.minimize`. The default is `auto`.
        disp: Print how the run ended.
    """
    # A later SciPy may pass further arguments of its own, which are None unless the user sets them.
    options = {name: value for name, value in options.items() if value is not None}
    for name in options.keys() - _PASSED_ON:
        meant = match(name, (*_OWN_OPTIONS, *_PASSED_ON), "option")
        raise ConfigError(f"the option {name!r} is spelt {meant!r}")
    if budget is not None and maxfev is not None:
        raise ConfigError("budget and maxfev are the same option: give only one")
    start = np.atleast_1d(np.asarray(x0, float))
    pairs = _finite_bounds(bounds, len(start))
    chosen = Config(
        "auto" if config is None else config, budget=maxfev if budget is None else budget, seed=seed
    )
    run = minimize(
        _without_gradient(fun),
        pairs,
        args=args,
        x0=start.clip(*pairs.T),
        constraints=[*map(_constraint, _listed(constraints))],
        config=_with_stopping(chosen, tol, maxiter),
        budget=chosen.budget or _BUDGET_PER_VARIABLE * len(start),
        callback=None if callback is None else _listener(callback),
        **options,
    )
    result = _final_result(run)
    if disp:
        print(f"{result.message}\n    fun: {run.fun}\n    nit: {run.nit}\n    nfev: {run.nfev}")
    return result


def _without_gradient(fun: Any) -> Any:
    """Undo SciPy's wrapper for `jac=True`, whose memory would give one thread another's value."""
    is_wrapped = type(fun).__name__ == "MemoizeJac"  # the class is private to SciPy
    return functools.partial(_first_returned, fun.fun) if is_wrapped else fun


def _first_returned(fun: Callable[..., Any], *arguments: Any) -> Any:
    return fun(*arguments)[0]


def _finite_bounds(bounds: Any, dim: int) -> Floats:
    """A (low, high) pair for each variable. As in SciPy, a single pair serves for all."""
    if isinstance(bounds, Bounds):
        bounds = np.column_stack([bounds.lb, bounds.ub])
    listed = [(None, None)] if bounds is None else [*bounds]
    pairs = np.array(listed, float)  # None becomes NaN
    if pairs.shape not in ((1, 2), (dim, 2)):
        raise ConfigError(
            f"bounds needs a (min, max) pair for each of the {dim} variables in x0, "
            f"got {reprlib.repr(listed)}"
        )
    for variable in np.flatnonzero(~np.isfinite(pairs).all(axis=1)):
        raise ConfigError(
            f"diffolve searches a box, so it needs finite bounds, but variable {variable} has "
            f"{listed[variable]}. Pass bounds=[(min, max), ...]. Through lmfit, give each "
            "parameter a min and a max, and pass bounds=[(-np.pi / 2, np.pi / 2)]."
        )
    return np.broadcast_to(pairs, (dim, 2))


def _listed(constraints: Any) -> list[Any]:
    if isinstance(constraints, Iterable) and not isinstance(constraints, Mapping):
        return [*constraints]
    return [constraints] if constraints else []


def _constraint(given: Any) -> Any:
    """One of SciPy's constraints, as an object. A bare function is refused: its sign is unclear."""
    if isinstance(given, LinearConstraint | NonlinearConstraint | Bounds):
        return given
    if isinstance(given, Mapping) and callable(given.get("fun")):
        upper = {"eq": 0.0, "ineq": np.inf}.get(str(given.get("type")).lower())
        if upper is not None:
            return NonlinearConstraint(WithArgs(given["fun"], (*given.get("args", ()),)), 0, upper)
    raise ConfigError(
        "a constraint must be a LinearConstraint, a NonlinearConstraint, or a dict with a "
        f"function as 'fun' and 'eq' or 'ineq' as 'type', got {reprlib.repr(given)}"
    )


def _with_stopping(config: Config, tol: float | None, maxiter: int | None) -> Config:
    """The config with a test of convergence and a limit of generations, beside its own rules."""
    rules: list[Any] = [part.build() for part in config.parts if part.slot == "stopping"]
    if tol != 0:
        # A single population is one search, which nothing could confirm.
        several = any(part.name == "multistart" for part in config.parts)
        tolerance = {} if tol is None else {"tolerance": tol}
        rules.append({"name": "confirmed" if several else "spread", **tolerance})
    if maxiter is not None:
        rules.append({"name": "generations", "limit": maxiter})
    with errors_about("tol or maxiter"):
        return config.replace({"stopping": rules})


def _listener(callback: Callable[..., Any]) -> Callable[[Result], object]:
    """Either of SciPy's forms of callback, as one of diffolve's."""
    takes_result = list(inspect.signature(callback).parameters) == ["intermediate_result"]

    def listen(run: Result) -> bool:
        # As in SciPy, what the callback returns is ignored: a progress bar's update returns True.
        try:
            if takes_result:
                callback(intermediate_result=_so_far(run))
            else:
                callback(run.x)
        except StopIteration:
            return True
        return False

    return listen


def _so_far(run: Result) -> OptimizeResult:
    result = OptimizeResult()
    result.update(x=run.x, fun=run.fun, nfev=run.nfev, nit=run.nit, seed=run.seed)
    if run.constraints:
        excess = [abs(v) if name.startswith("h") else v for name, v in run.constraints.items()]
        result["maxcv"] = np.max(excess, initial=0.0)
    return result


def _final_result(run: Result) -> OptimizeResult:
    reason, result = str(run.stop_reason), _so_far(run)
    status, message = _ENDINGS.get(reason, (3, f"The rule {reason!r} stopped the search."))
    if not run.feasible:
        lacking = "meets the constraints and has a value" if run.constraints else "has a value"
        status, message = 4, f"No point was found that {lacking}."
    result.update(success=status == 0, status=status, message=message)
    return result
