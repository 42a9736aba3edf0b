"""Takes a driver from its first evaluation to its last."""

import math

from diffolve.authoring import Floats, Rows
from diffolve.errors import ConfigError, add_note, attach_result
from diffolve.run import evidence
from diffolve.run.driver import Driver
from diffolve.run.evaluator import REPORT_SECONDS, Evaluator
from diffolve.run.result import Result
from diffolve.run.scheduler import not_square
from diffolve.space.task import Task, Values, note_point


def solve(driver: Driver, evaluator: Evaluator) -> Result:
    """Any exception leaves with the result so far, and with the checkpoint up to date."""
    search, task = driver.search, evaluator.task
    if evaluator.parallel and search.lookahead() is not None:
        raise ConfigError(
            f"the update order {driver.config.algorithm['update']['name']!r} evaluates one "
            "point at a time, so it cannot use workers. Choose an order that evaluates whole "
            "generations, such as the default one, or leave out workers."
        )
    try:
        if driver.autosave:
            driver.task = evidence.declared(task)
            if driver.stored:
                evidence.check_resumed(
                    driver.stored, driver.task, driver.evidence(), evaluator.probe
                )
        driver.begin()
        evaluated = search.points is not None
        if evaluator.plain:
            _evaluate_here(driver, task)
        else:
            _evaluate_with(driver, evaluator)
        if evaluator.first_skipped is not None and search.run.best.f == math.inf:
            note = f"All {search.run.nfev} evaluations failed; this was the first error."
            add_note(evaluator.first_skipped, note)
            raise evaluator.first_skipped
        _close(driver, task)
        if evaluated and evaluator.scheduler.uses_files:
            evidence.check_alone(driver.evidence(), evaluator.probe)
    except BaseException as error:
        if not isinstance(error, ConfigError) or driver.begun:
            attach_result(error, driver.result())
        try:
            _close(driver, task)
        except Exception as failure:
            if str(failure) != str(error):
                add_note(error, f"The checkpoint could not be saved: {failure}")
        raise
    return driver.result()


def _evaluate_here(driver: Driver, task: Task) -> None:
    search, ask, tell, evaluate = driver.search, driver.ask, driver.tell, task.evaluate
    seconds = REPORT_SECONDS if driver.watched else 0.0
    first = task.vectorized and not driver.nfev
    while search.points is not None:
        points = ask()
        if first:
            points, first = points[: not_square(*points.shape)], False
        values, error = evaluate(points, seconds)
        if driver.direct and not search.run.maximize:  # the same without `tell` and `ask`
            in_engine, advance, decode = driver.in_engine, search.advance, driver.space.decode
            while error is None and values is not None:
                in_engine(advance, values[0])
                if search.points is None:
                    return
                values, error = evaluate(decode(search.points))
        if values is not None:
            tell(values)
        if error is not None:
            if not task.vectorized and search.points is not None:
                note_point(error, driver.space, ask()[0])
            raise error


def _evaluate_with(driver: Driver, evaluator: Evaluator) -> None:
    def deliver(values: Values, rows: Rows) -> None:
        driver.tell(values, rows if driver.asked_rows is None else driver.asked_rows[rows])

    def best() -> Floats | None:
        found = driver.tally().best
        return driver.space.decode(found.x[None])[0] if found.f < math.inf else None

    evaluator.best = best
    evaluator.patience = min(evaluator.patience, max(driver.search.run.budget // 8, 5))
    while driver.search.points is not None:
        evaluator.evaluate(driver.ask(), deliver)


def _close(driver: Driver, task: Task) -> None:
    if driver.autosave and driver.task and driver.begun:
        from diffolve.storage.describe import describe

        # Accept also what the run has made of `args`, such as a list that logs the calls.
        if (now := describe(task.args)) not in driver.task["args"]:
            driver.task["args"].append(now)
            driver.autosave.save(force=True)
    driver.close()
