"""Checks that a checkpoint is from the problem of the call that resumes it."""

import functools
import logging

from diffolve.errors import add_note
from diffolve.run.driver import Driver
from diffolve.run.evaluator import Evaluator
from diffolve.space.task import Task
from diffolve.storage.describe import describe
from diffolve.storage.file import Stored
from diffolve.storage.schema import StoredTask
from diffolve.storage.sources import source_digest
from diffolve.verification.comparison import (
    NOISE_TEST_EVALUATIONS,
    mismatch_with_stored,
    sample_size,
)


def declared(task: Task) -> StoredTask:
    """What a checkpoint keeps of the user's functions."""
    limits = [(each.lower.tolist(), each.upper.tolist()) for each in task.constraints]
    sources = source_digest([task.objective, *(each.function for each in task.constraints)])
    return StoredTask(limits=describe(limits), args=[describe(task.args)], sources=sources)


def check_resumed(driver: Driver, evaluator: Evaluator, now: StoredTask, verify: bool) -> None:
    """Refuse a checkpoint from another problem, or raise the error of an objective that broke."""
    assert driver.stored is not None
    stored, then = driver.stored, driver.stored.document["task"]
    if then and then["limits"] != now["limits"]:
        raise stored.refusal("it is from a problem with other constraints")
    if then and now["args"][0] not in then["args"]:
        raise stored.refusal("it is from a problem with other args or data")
    if verify:
        _repeat_stored_points(driver, evaluator, stored)
    if then and then["sources"] not in (None, now["sources"]):
        logging.getLogger("diffolve").warning(
            "The source code has changed since %s was saved. %s, so the run resumes. Remove that "
            "file to start anew.",
            stored.path,
            "The points that were evaluated again have the same values"
            if verify
            else "No point is evaluated again with verify=False",
        )


def accept_changed_args(driver: Driver, task: Task) -> None:
    """Let a resume accept what the run has made of `args`, such as a list that logs the calls."""
    autosave, now = driver.files.autosave, describe(task.args)
    if autosave and driver.declared_task and now not in driver.declared_task["args"]:
        driver.declared_task["args"].append(now)
        autosave.save(force=True)


def _repeat_stored_points(driver: Driver, evaluator: Evaluator, stored: Stored) -> None:
    if (best := driver.best_witness()) is None:
        return
    count = sample_size(driver.flow.nfev)
    witnesses = [best, *driver.witnesses.spread(driver.space, count + NOISE_TEST_EVALUATIONS // 2)]
    probe = functools.partial(evaluator.probe, names=driver.ledger.names)
    sizes = driver.witnesses.sizes(len(best.row))
    mismatch = mismatch_with_stored(
        witnesses, count, probe, sizes, len(driver.goal.objectives), driver.goal.noisy
    )
    if mismatch and mismatch.error is not None:
        add_note(mismatch.error, "This point had a value before. The checkpoint is left as it was.")
        raise mismatch.error
    if mismatch:
        raise stored.refusal(f"it is from {mismatch}")
