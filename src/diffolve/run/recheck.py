"""When values are evaluated again: on resuming, and at the end of a parallel run."""

from typing import TYPE_CHECKING, Any

import numpy as np

from diffolve.errors import WorkerError, add_note
from diffolve.space.task import Task
from diffolve.storage.witnesses import Probe, Witness, disagreement

if TYPE_CHECKING:
    from diffolve.storage.file import Stored


def declared(task: Task) -> dict[str, Any]:
    """What a checkpoint keeps of the task. `args` lists the forms that it accepts."""
    from diffolve.storage.describe import describe
    from diffolve.storage.sources import source_digest

    limits = [(each.lower.tolist(), each.upper.tolist()) for each in task.constraints]
    sources = source_digest([task.objective, *(each.function for each in task.constraints)])
    return {"limits": describe(limits), "args": [describe(task.args)], "sources": sources}


def check_resumed(
    stored: "Stored", now: dict[str, Any], best: list[Witness], others: list[Witness], probe: Probe
) -> None:
    """Refuse a checkpoint from another problem, or raise the error of an objective that broke."""
    then = stored.document["task"]  # None if it was saved from ask and tell
    if then and then["limits"] != now["limits"]:
        raise stored.refusal("it is from a problem with other constraints")
    if then and now["args"][0] not in then["args"]:
        raise stored.refusal("it is from a problem with other args")
    found = disagreement(best, others, probe)
    if isinstance(found, BaseException):
        add_note(found, "This point had a value before. The checkpoint is left as it was.")
        raise found
    if found:
        raise stored.refusal(f"it is from {found}")
    if then and then["sources"] not in (None, now["sources"]):
        import logging

        logging.getLogger("diffolve").warning(
            "The source code has changed since %s was saved. The points that were evaluated again "
            "have the same values, so the run resumes. Remove that file to start anew.",
            stored.path,
        )


def check_alone(best: list[Witness], others: list[Witness], probe: Probe) -> None:
    """Refuse an answer whose value depended on the evaluations that ran beside it."""
    for x, row in best:
        (again,) = probe(x[None])
        if isinstance(again, BaseException) or np.allclose(again, row, 1e-9, 0, equal_nan=True):
            return
        found = disagreement([*best, *others], [], lambda xs: [probe(x[None])[0] for x in xs])
        if isinstance(found, str):
            raise WorkerError(
                f"the answer cannot be trusted: evaluated alone, this looks like {found}. "
                "Most likely, evaluations that run at the same time share a scratch file or other "
                "state. Give each its own, such as a temporary folder, or leave out workers."
            )
