"""`optima`: every good minimum of one objective."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, cast

from numpy.typing import ArrayLike

from diffolve.config.config import ConfigLike
from diffolve.results.optima import Optima
from diffolve.run.call import Call
from diffolve.space.goal import Goal
from diffolve.space.space import BoundsLike, StartLike


def optima(
    objective: Callable[..., Any],
    bounds: BoundsLike,
    *,
    within: float | None = None,
    size: int = 100,
    maximize: bool = False,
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
    callback: Callable[[Optima], object] | None = None,
    progress: bool = False,
) -> Optima:
    """Search the box for its distinct minima, and return one point for each, best first.

    Args:
        within: Report only the minima whose value is at most this far above the best one.
        size: The most minima to report.
        maximize: Seek maxima, at most `within` below the best one.
        config: As for `minimize`, but the preset is `optima` unless it names another.

    The other arguments are those of `minimize`.
    """
    call = Call(
        objective=objective,
        bounds=bounds,
        goal=Goal.read(size=size, within=within, optima=True, maximize=maximize),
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
    return cast(Optima, call.run())
