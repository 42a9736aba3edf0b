"""`fit` and `fit_curve`: least squares, with standard errors."""

import os
import reprlib
from collections.abc import Callable, Sequence
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from diffolve.authoring.fit import LossName
from diffolve.config.config import ConfigLike
from diffolve.errors import ConfigError
from diffolve.results.curve import Curve, CurveModel, check_same_order
from diffolve.results.fit_result import FitResult
from diffolve.run.call import Call
from diffolve.space.goal import Goal
from diffolve.space.space import BoundsLike, StartLike


def fit(
    residuals: Callable[..., Any],
    bounds: BoundsLike,
    *,
    sigma: ArrayLike | None = None,
    absolute_sigma: bool = False,
    loss: LossName = "linear",
    f_scale: float = 1.0,
    likelihood: bool = False,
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
    asynchronous: bool | int = False,
    known: Any = None,
    record: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    verify: bool = True,
    callback: Callable[[FitResult], object] | None = None,
    progress: bool = False,
) -> FitResult:
    """Search the box for the least sum of squared residuals, and give the standard errors.

    Args:
        residuals: Gets a point as an objective does, and returns an array of m residuals, or an
            `Evaluation` of them. Vectorized, it returns a row for each point. A complex residual
            counts as two. NaN in any, or in place of all, marks a failed point. A masked residual
            is a datum that is left out, and must be masked at every point.
        sigma: The standard deviation of all residuals or of each, or their (m, m) covariance
            matrix. An infinite one leaves its datum out.
        absolute_sigma: Take `sigma` as it is. By default only its proportions count, and the errors
            are scaled by the scatter of the residuals.
        loss: A loss that gives outliers less weight than the square does, as in SciPy's
            `least_squares`.
        f_scale: The weighted residual from which on such a loss treats a datum as an outlier.
        likelihood: The function returns one number, minus the log-likelihood. The errors then come
            from its curvature.
        config: As for `minimize`, but the preset is `auto` unless it names another. The extras
            `levenberg-marquardt` and `error-bars` are added to it, or for a likelihood
            `likelihood-errors`.
        budget: The points to evaluate. Without it or a stopping rule, the fit ends when its
            descents agree (`consensus`), and after 10,000 for each variable at the latest.

    The other arguments are those of `minimize`.
    """
    goal = Goal.read(
        residuals=not likelihood,
        likelihood=likelihood,
        sigma=sigma,
        absolute_sigma=absolute_sigma,
        loss=loss,
        f_scale=f_scale,
    )
    call = Call(
        objective=residuals,
        bounds=bounds,
        goal=goal,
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
    return cast(FitResult, call.run())


def fit_curve(
    model: Callable[..., Any],
    x: ArrayLike,
    y: ArrayLike,
    bounds: BoundsLike,
    *,
    sigma: ArrayLike | None = None,
    **settings: Any,
) -> FitResult:
    """Fit a model to measurements of `y` at `x`. The residuals are the model minus the data.

    Args:
        model: Is called as `model(x, *values)`, or as `model(x, **params)` with named variables.
        x: A number, a row or a column for each entry of `y`. The model gets it as an array, or as
            a data frame if it is one.
        y: The measurements, real or complex. A datum whose x or y is NaN or masked is left out.
        sigma: As for `fit`. It may be missing for a datum that is left out.
        **settings: The other arguments of `fit`, except `args`, `vectorized` and `likelihood`.
    """
    if not callable(model):
        raise ConfigError(f"the model must be a function, got {reprlib.repr(model)}")
    for name in ("args", "vectorized", "likelihood"):
        if settings.pop(name, None):
            raise ConfigError(f"fit_curve cannot serve {name}; write the function for fit instead")
    for theirs, ours in (("p0", "x0"), ("weights", "sigma, which is 1 / weights")):
        if theirs in settings:
            raise ConfigError(f"fit_curve has no argument {theirs}; give {ours}")
    if isinstance(bounds, tuple) and [*map(type, bounds)] in ([list] * 2, [np.ndarray] * 2):
        raise ConfigError(
            "these bounds look like curve_fit's (lows, highs). Give a list with a (low, high) pair "
            "for each variable, or scipy.optimize.Bounds(lows, highs)"
        )
    check_same_order(x=x, y=y, sigma=sigma)
    curve = Curve.read(x, y)
    # As args, the data are compared when a checkpoint is resumed.
    return fit(CurveModel(model), bounds, sigma=curve.without_gaps(sigma), args=[curve], **settings)
