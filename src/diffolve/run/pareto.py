"""`pareto`: the best compromises between several objectives."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, cast

from numpy.typing import ArrayLike

from diffolve.config.config import ConfigLike
from diffolve.results.front import Front
from diffolve.run.call import Call
from diffolve.space.goal import Goal
from diffolve.space.space import BoundsLike, StartLike


def pareto(
    objective: Callable[..., Any],
    bounds: BoundsLike,
    *,
    objectives: int | Sequence[str] | Mapping[str, str],
    size: int = 100,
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
    callback: Callable[[Front], object] | None = None,
    progress: bool = False,
) -> Front:
    """Search the box for the points that no other beats in all objectives.

    Args:
        objective: Returns m numbers, a dict of them by name, or an `Evaluation` of either.
            Vectorized, it returns (n, m), or a tuple or dict of m arrays. NaN or an infinity in
            any objective, or NaN in place of all, marks a failed point.
        objectives: How many there are, all to be minimized; or `"min"` or `"max"` for each, in a
            list or by name.
        size: The most points of the front.
        config: As for `minimize`, but the preset is `pareto` unless it names another.

    The other arguments are those of `minimize`.
    """
    call = Call(
        objective=objective,
        bounds=bounds,
        goal=Goal.read(objectives, size),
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
    return cast(Front, call.run())
