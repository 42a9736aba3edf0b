"""The loop of a run: it moves points from the driver to the evaluator, and values back."""

import contextlib
import math
from typing import TYPE_CHECKING, Any

from diffolve.engine.overlap import Overlap
from diffolve.errors import ConfigError, PluginError, add_note, attach_result
from diffolve.run.driver import Driver
from diffolve.run.evaluator import REPORT_SECONDS, Evaluator
from diffolve.run.scheduler import not_square
from diffolve.space.task import Task, note_point
from diffolve.space.values import Values

if TYPE_CHECKING:
    from diffolve.run.worker_check import WorkerCheck


def solve(driver: Driver, evaluator: Evaluator, follow: bool = False, verify: bool = True) -> Any:
    """Run to the end, and return the result.

    Any exception leaves with the result so far, and with the checkpoint up to date. With `follow`,
    an asynchronous run keeps as many points in flight as there are workers by then. Without
    `verify`, no point is evaluated again to check the workers, a checkpoint or a streak of NaN.
    """
    search, run, task = driver.search, driver.search.run, evaluator.task
    if evaluator.parallel and not driver.width and search.lookahead() is not None:
        raise ConfigError(
            f"the update order {driver.config.algorithm['update']['name']!r} evaluates few "
            "points at a time, so it cannot use workers. Choose an order that evaluates whole "
            "generations, such as the default one, pass asynchronous=True, or leave out workers."
        )
    evaluator.guard.watch(run, driver.best_witness, doubts_nan=verify)
    check = None
    if verify and evaluator.uses_workers and not run.noisy:  # noise would explain any mismatch
        from diffolve.run.worker_check import WorkerCheck

        check = WorkerCheck(evaluator)
    try:
        if driver.files.autosave:
            _check_checkpoint(driver, evaluator, verify)
        driver.begin()
        search.joins_trials = True  # only now, since an `Optimizer`'s journal has single trials
        if evaluator.uses_workers and search.phase != "done":
            driver.awaits_worker_check = True
        if evaluator.only_calls and not driver.width:
            _evaluate_here(driver, evaluator)
        else:
            _evaluate_with(driver, evaluator, follow, check)
        if evaluator.first_skipped is not None and search.tally.best.f == math.inf:
            note = f"All {run.nfev} evaluations failed; this was the first error."
            add_note(evaluator.first_skipped, note)
            raise evaluator.first_skipped
        if check and driver.awaits_worker_check:
            _confirm_answer(driver, check)
        _close(driver, task)
    except BaseException as error:
        try:
            if isinstance(error, ConfigError) and driver.begun and not driver.best_witness():
                driver.files.discard()  # refused at its first evaluations, as for a wrong sigma
            _close(driver, task)
        except Exception as failure:
            if str(failure) != str(error):
                add_note(error, f"The checkpoint could not be saved: {failure}")
        if not isinstance(error, ConfigError) or driver.begun:
            with contextlib.suppress(PluginError):  # from `conclude`, which must not hide `error`
                attach_result(error, driver.result())
        raise
    return driver.result()


def _check_checkpoint(driver: Driver, evaluator: Evaluator, verify: bool) -> None:
    from diffolve.run import resume_check

    driver.declared_task = resume_check.declared(evaluator.task)
    if driver.stored:
        resume_check.check_resumed(driver, evaluator, driver.declared_task, verify)


def _evaluate_here(driver: Driver, evaluator: Evaluator) -> None:
    """The loop of a synchronous run that has nothing to do but call the task."""
    search, task, guard = driver.search, evaluator.task, evaluator.guard
    seconds = REPORT_SECONDS if driver.watched else 0.0
    first = task.vectorized and not driver.flow.nfev
    while search.points is not None:
        points = driver.ask()
        if first:
            points, first = points[: not_square(*points.shape)], False
        values, error = task.evaluate(points, seconds)
        if not guard.streak:
            values, error = driver.tell_bare_batches(values, error, task.evaluate)
        if values and error is None and (guard.streak or not math.isfinite(values.f.item(-1))):
            _tell_through_guard(driver, evaluator, values)
        elif values:
            driver.tell(values)
        if error is not None:
            if not task.vectorized and search.points is not None:
                note_point(error, driver.space, driver.ask()[0])
            raise error


def _tell_through_guard(driver: Driver, evaluator: Evaluator, values: Values) -> None:
    """Finish a batch whose first `values` may belong to an outage."""
    ids, count = driver.flow.waiting(), len(values.f)
    rest = driver.ask()[count:]
    evaluator.guard.take(values, ids[:count], driver.tell)
    evaluator.submit(ids[count:], rest, driver.tell)
    evaluator.finish(driver.tell)


def _evaluate_with(
    driver: Driver, evaluator: Evaluator, follow: bool, check: "WorkerCheck | None"
) -> None:
    """The loop of a run with workers, skipped errors, a cache or overlapping evaluations."""
    search, flow, scheduler, tell = driver.search, driver.flow, evaluator.scheduler, driver.tell
    unchecked = check if search.phase != "done" else None
    with evaluator.salvaging(tell):
        while search.phase != "done":
            search.facts["workers"] = evaluator.width
            room = 0 if scheduler.load else search.run.budget
            if isinstance(flow, Overlap):
                flow.width = evaluator.width if follow else flow.width
                room = flow.width - scheduler.load
            if unchecked and search.members.size and driver.witnesses.count:
                if scheduler.load < (evaluator.width if driver.width else 1):
                    _confirm_early(driver, unchecked)  # in the turn of an idle worker
                    unchecked = None
                else:
                    room = 0
            more = False
            if room > 0 and not evaluator.guard.is_suspicious:
                ids, points = driver.suggest(room)
                evaluator.submit(ids, points, tell, apart=driver.width > 0)
                more = len(ids) > 0 and scheduler.load < max(driver.width, 1)
            evaluator.step(tell, wait=not more)
    if unchecked and driver.witnesses.count:
        _confirm_early(driver, unchecked)


def _confirm_early(driver: Driver, check: "WorkerCheck") -> None:
    if driver.files.autosave:  # in case the function crashes the calling process
        driver.files.autosave.try_to_save()
    (witness,) = driver.witnesses.first(1)
    check.confirm_early(witness, driver.witnesses.sizes(len(witness.row)), driver.ledger.names)


def _confirm_answer(driver: Driver, check: "WorkerCheck") -> None:
    if best := driver.best_witness():
        check.confirm_answer(best, driver.witnesses.sizes(len(best.row)), driver.ledger.names)
    driver.awaits_worker_check = False
    if driver.files.autosave:
        driver.files.autosave.changed()


def _close(driver: Driver, task: Task) -> None:
    if driver.files.autosave and driver.begun:
        from diffolve.run.resume_check import accept_changed_args

        accept_changed_args(driver, task)
    driver.close()
