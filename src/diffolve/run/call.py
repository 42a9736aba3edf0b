"""`Call`: the arguments of `minimize` and its kin as one object, and how they become a run."""

import contextlib
import os
import reprlib
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from diffolve import limits
from diffolve.config.config import ConfigLike
from diffolve.config.values import convert
from diffolve.errors import ConfigError
from diffolve.run.driver import Driver
from diffolve.run.evaluator import Evaluator
from diffolve.run.goals import with_preset_for
from diffolve.run.known import Known, read_known
from diffolve.run.solve import solve
from diffolve.space.constraints import read_constraints
from diffolve.space.goal import Goal
from diffolve.space.space import BoundsLike, Space, StartLike
from diffolve.space.task import Task


@attrs.frozen(eq=False, kw_only=True)
class Call:
    """A request for one run. `goal` says what is sought, and `minimize` explains the rest."""

    objective: Callable[..., Any]
    bounds: BoundsLike
    goal: Goal
    config: ConfigLike = None
    budget: float | None = None
    seed: int | None = None
    vectorized: bool = False
    args: Sequence[Any] = ()
    x0: StartLike | None = None
    constraints: Any = ()
    equality_tolerance: float = 1e-6
    integrality: ArrayLike | None = None
    workers: Any = None
    checkpoint: str | os.PathLike[str] | None = None
    on_error: str = "raise"
    timeout: float | None = None
    cache: bool = False
    asynchronous: bool | int = False
    known: Any = None
    record: str | os.PathLike[str] | None = None
    overwrite: bool = False
    verify: bool = True
    callback: Callable[[Any], object] | None = None
    progress: bool = False

    def run(self) -> Any:
        """Check the arguments, search to the end, and return the result."""
        task, verify = self._task(), convert(self.verify, bool, "verify")
        config = with_preset_for(self.config, self.goal, budget=self.budget, seed=self.seed)
        known = self._known(task)
        if self.goal.noisy and self.cache:
            raise ConfigError("noisy=True evaluates points again, which cache=True would prevent")
        evaluator = Evaluator(task, self.workers, self.on_error, self.timeout, self.cache)
        with contextlib.closing(evaluator):
            driver = Driver(
                task.space,
                config,
                self.goal,
                equality_tolerance=self.equality_tolerance,
                width=checked_width(self.asynchronous, evaluator.width),
                known=known,
                record=self.record,
                checkpoint=self.checkpoint,
                overwrite=self.overwrite,
                callback=self.callback,
                progress=self.progress,
            )
            if not (evaluator.uses_workers or driver.files.autosave):
                driver.witnesses.keep_none()
            result = solve(driver, evaluator, follow=self.asynchronous is True, verify=verify)
        if self.goal.fit:
            result.source.remember(self)
        return result

    def _task(self) -> Task:
        objective, args = self.objective, self.args
        if not callable(objective):
            raise ConfigError(f"the objective must be a function, got {reprlib.repr(objective)}")
        if not isinstance(args, tuple | list):
            raise ConfigError(f"args must be a tuple, such as (data,), got {reprlib.repr(args)}")
        space = Space(self.bounds, self.integrality, self.x0)
        constraints = read_constraints(self.constraints, space.dim)
        vectorized, timed = convert(self.vectorized, bool, "vectorized"), self.record is not None
        return Task(objective, tuple(args), constraints, vectorized, space, self.goal, timed)

    def _known(self, task: Task) -> Known | None:
        if self.known is None:
            return None
        known = read_known(self.known, task.space, self.goal)
        known.add_constraints(task.constraints_at)
        return known


def checked_width(asynchronous: object, workers: int) -> int:
    """`asynchronous=` as a number of points in flight, where True means one for each worker."""
    if isinstance(asynchronous, bool | np.bool_):
        return workers * bool(asynchronous)
    width: int = convert(asynchronous, int, "asynchronous")
    if not 1 <= width <= limits.MAX_IN_FLIGHT:
        raise ConfigError(
            f"asynchronous must be true, false or from 1 to {limits.MAX_IN_FLIGHT:,}, got {width}"
        )
    return width
