"""Checks that the workers compute the caller's function: the caller evaluates a point of theirs."""

import contextlib
import functools
import logging
import reprlib
from collections.abc import Callable, Iterator

import numpy as np

from diffolve.authoring import Floats
from diffolve.errors import WorkerError
from diffolve.run.evaluator import Evaluator, rows_to_compare
from diffolve.space.task import Task
from diffolve.space.values import Names
from diffolve.verification.comparison import Mismatch, Probe, Witness, mismatch_with_worker
from diffolve.workers.fork import CAN_FORK, ForkOfCaller

# Without a timeout, a fork gets this long: ten times the slowest evaluation, and some seconds.
_SLOWER, _SPARE_SECONDS = 10, 5.0
SHARED_STATE = (
    "evaluations that run at the same time share a scratch file or other state; give each its own"
)
_CAUSES_IN_THE_CALLER = (
    "the function depends on something that does not reach a worker, such as a library's setting "
    "that the script has changed, a cache that was filled earlier, or the order of a set; set that "
    "up inside the function"
)


class NoValueError(Exception):
    """A point that had a value on a worker gives none where it is checked."""


class WorkerCheck:
    """Confirms points that the workers of one evaluator have evaluated."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._obstacle: str | None = None
        """Why the calling process cannot evaluate the function, once that has shown."""

    def confirm_early(self, witness: Witness, sizes: Floats, names: Names) -> None:
        """Raise `WorkerError` if the caller gets another value. One worker must be idle."""
        if self._obstacle is None:
            try:
                with self._in_caller(names) as evaluate:
                    mismatch = self._compare(witness, sizes, evaluate)
            except NoValueError as error:
                self._obstacle = str(error)
            else:
                self._refuse(mismatch, witness, in_caller=True)

    def confirm_answer(self, witness: Witness, sizes: Floats, names: Names) -> None:
        """As `confirm_early`, but on a worker if the caller cannot. All workers must be idle."""
        self.confirm_early(witness, sizes, names)
        if self._obstacle is None:
            return
        logging.getLogger("diffolve").warning(
            "The calling process could not check the workers' values: %s. The answer is evaluated "
            "again on one worker, which finds only evaluations that disturb each other.",
            self._obstacle,
        )
        with contextlib.suppress(NoValueError):
            mismatch = self._compare(witness, sizes, functools.partial(self._on_worker, names))
            self._refuse(mismatch, witness, in_caller=False)

    def _compare(
        self, witness: Witness, sizes: Floats, evaluate: Callable[[Floats], Floats | str]
    ) -> Mismatch | None:
        def row_at(x: Floats) -> Floats:
            if isinstance(row := evaluate(x), str):
                raise NoValueError(row)
            if np.isnan(row[0]):
                raise NoValueError("the function returned NaN")
            return row

        probe: Probe = lambda points: [*map(row_at, points)]  # noqa: E731
        task = self._evaluator.task
        return mismatch_with_worker(
            witness, probe, sizes, len(task.goal.objectives), task.vectorized
        )

    @contextlib.contextmanager
    def _in_caller(self, names: Names) -> Iterator[Callable[[Floats], Floats | str]]:
        """A way to evaluate here. A user who has asked for isolation gets it from a fork."""
        evaluator = self._evaluator
        evaluate = functools.partial(row_or_failure, evaluator.task, lambda _: names)
        if not (evaluator.skips or evaluator.timeout):
            yield evaluate
            return
        if not CAN_FORK:
            raise NoValueError("processes cannot fork on this system")
        timeout = evaluator.timeout or _SLOWER * evaluator.scheduler.slowest + _SPARE_SECONDS
        try:
            with contextlib.closing(ForkOfCaller(evaluate, timeout)) as fork:
                yield fork
        except (WorkerError, OSError) as error:  # a timeout is an OSError
            raise NoValueError(str(error)) from None

    def _on_worker(self, names: Names, x: Floats) -> Floats | str:
        (row,) = self._evaluator.probe(x[None], names)
        return repr(row) if isinstance(row, BaseException) else row

    def _refuse(self, mismatch: Mismatch | None, witness: Witness, *, in_caller: bool) -> None:
        if mismatch is None:
            return
        space = self._evaluator.task.space
        point = reprlib.repr(space.params(witness.x) if space.variables else witness.x.tolist())
        raise WorkerError(
            f"the workers' values cannot be trusted: at {point}, {explained(mismatch, in_caller)}. "
            "Without workers or a timeout, neither can happen. If the function is only noisy, and "
            "rarely so, pass noisy=True or verify=False."
        )


def explained(mismatch: Mismatch, in_caller: bool) -> str:
    """Both values and the likely causes, for a check in the caller or else on one worker."""
    who = "the calling process" if in_caller else "one worker, alone,"
    gap = f"{mismatch.what} gave {mismatch.then:.10g} on a worker, but {who} gets "
    gap += f"{mismatch.now:.10g}"
    if np.isnan(mismatch.then):
        gap = f"{who} gets other constraints than a worker did"
    causes = f"{_CAUSES_IN_THE_CALLER}. Or {SHARED_STATE}" if in_caller else SHARED_STATE
    return f"{gap}. Most likely, {causes}"


def row_or_failure(task: Task, ordered: Callable[[Names], Names], x: Floats) -> Floats | str:
    """A point's row, or why it has none. `ordered` gives the order of its constraints."""
    values, error = task.evaluate(x[None].copy())
    if isinstance(error, KeyboardInterrupt):
        raise error
    if values is None:
        return f"the function raised {error!r}"
    row: Floats = rows_to_compare(values, ordered(values.names))[0]
    return row
