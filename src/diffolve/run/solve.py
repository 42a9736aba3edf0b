"""Takes a driver from its first evaluation to its last."""

import math
from typing import Any

from diffolve.authoring import Floats
from diffolve.engine.overlap import Overlap
from diffolve.errors import ConfigError, add_note, attach_result
from diffolve.run import recheck
from diffolve.run.driver import Driver
from diffolve.run.evaluator import REPORT_SECONDS, Evaluator
from diffolve.run.scheduler import not_square
from diffolve.space.task import Task, note_point


def solve(driver: Driver, evaluator: Evaluator, follow: bool = False) -> Any:
    """Any exception leaves with the result so far, and with the checkpoint up to date.

    With `follow`, an asynchronous run keeps as many points in flight as there are workers by then.
    """
    search, task = driver.search, evaluator.task
    if evaluator.parallel and not driver.width and search.lookahead() is not None:
        raise ConfigError(
            f"the update order {driver.config.algorithm['update']['name']!r} evaluates one "
            "point at a time, so it cannot use workers. Choose an order that evaluates whole "
            "generations, such as the default one, pass asynchronous=True, or leave out workers."
        )

    def probe(points: Floats) -> list[Floats | BaseException]:
        return evaluator.probe(points, driver.ledger.names)

    try:
        if driver.autosave:
            driver.task = recheck.declared(task)
            if driver.stored:
                recheck.check_resumed(driver.stored, driver.task, *driver.witnesses(), probe)
        driver.begin()
        evaluated = search.phase != "done"
        if evaluator.plain and not driver.width:
            _evaluate_here(driver, task)
        else:
            _evaluate_with(driver, evaluator, follow)
        if evaluator.first_skipped is not None and search.tally.best.f == math.inf:
            note = f"All {search.run.nfev} evaluations failed; this was the first error."
            add_note(evaluator.first_skipped, note)
            raise evaluator.first_skipped
        _close(driver, task)
        if evaluated and evaluator.scheduler.uses_files:
            recheck.check_alone(*driver.witnesses(), probe)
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
    first = task.vectorized and not driver.flow.nfev
    while search.points is not None:
        points = ask()
        if first:
            points, first = points[: not_square(*points.shape)], False
        values, error = evaluate(points, seconds)
        if driver.direct and not (driver.watched or search.run.maximize):  # spare `tell` and `ask`
            in_engine, advance, decode = driver.in_engine, search.advance, driver.space.decode
            while error is None and values is not None and values[1] is None:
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


def _evaluate_with(driver: Driver, evaluator: Evaluator, follow: bool) -> None:
    def best() -> Floats | None:
        found = driver.flow.tally().best
        return driver.space.decode(found.x[None])[0] if found.f < math.inf else None

    search, flow, tell = driver.search, driver.flow, driver.tell
    evaluator.best = best
    evaluator.patience = min(evaluator.patience, max(search.run.budget // 8, 5))
    with evaluator.salvaging(tell):
        while search.phase != "done":
            room = 0 if evaluator.scheduler.load else search.run.budget
            if isinstance(flow, Overlap):
                flow.width = evaluator.width if follow else flow.width
                room = flow.width - evaluator.scheduler.load
            more = False
            if room > 0 and evaluator.wants_points:
                ids, points = driver.suggest(room)
                evaluator.submit(ids, points, tell, apart=driver.width > 0)
                more = len(ids) > 0 and evaluator.scheduler.load < max(driver.width, 1)
            evaluator.step(tell, wait=not more)


def _close(driver: Driver, task: Task) -> None:
    if driver.autosave and driver.task and driver.begun:
        from diffolve.storage.describe import describe

        # Accept also what the run has made of `args`, such as a list that logs the calls.
        if (now := describe(task.args)) not in driver.task["args"]:
            driver.task["args"].append(now)
            driver.autosave.save(force=True)
    driver.close()
