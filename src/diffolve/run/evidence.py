"""What a run keeps to recognize its problem later, and the two occasions on which it is asked."""

from typing import Any

import attrs
import numpy as np

from diffolve.authoring import Floats
from diffolve.engine.tally import Tally
from diffolve.errors import WorkerError, add_note
from diffolve.space.space import Space
from diffolve.space.task import Task

_FIRST_POINTS = 2
_RENEWAL = 1.1


@attrs.define(eq=False)
class Witnesses:
    """Evaluated points that were not picked for their value, as `storage.witnesses` takes them."""

    first: list[tuple[Floats, Floats]] = attrs.field(factory=list)
    violating: tuple[Floats, Floats] | None = None
    """A recent point that breaks a constraint. It shows a constraint that was loosened since."""
    renew_at: float = 0.0

    def note(self, space: Space, nfev: int, x: Floats, f: Floats, table: Floats | None) -> None:
        """Offer searched points with their values to minimize."""
        rows = f[:, None] if table is None else np.column_stack([f, table])
        for row in np.flatnonzero(np.isfinite(rows).all(axis=1))[: _FIRST_POINTS - len(self.first)]:
            self.first.append((space.decode(x[row, None])[0], rows[row].copy()))
        for row in np.flatnonzero((rows[:, 1:] > 0).any(axis=1))[:1]:
            self.violating = space.decode(x[row, None])[0], rows[row].copy()
            self.renew_at = _RENEWAL * nfev
        if table is None:
            self.renew_at = np.inf
        if len(self.first) < _FIRST_POINTS:
            self.renew_at = 0.0

    def with_best(self, space: Space, tally: Tally, sign: float) -> tuple[list[Any], list[Any]]:
        """The best point if it has a value, and the others, with the user's sign."""
        constraints = tally.best_constraints
        if constraints is None:
            constraints = np.full(sum(tally.constraint_counts), np.nan)
        best = space.decode(tally.best.x[None])[0], np.append(tally.best.f, constraints)
        others = [*self.first, *([self.violating] if self.violating else [])]
        groups = [best] if tally.best.f < np.inf else [], others
        picked, unpicked = (
            [(x, np.append(sign * row[0], row[1:])) for x, row in g] for g in groups
        )
        return picked, unpicked


def declared(task: Task) -> dict[str, Any]:
    """What a checkpoint keeps of the task. `args` lists the forms that it accepts."""
    from diffolve.storage.describe import describe
    from diffolve.storage.sources import source_digest

    limits = [(each.lower.tolist(), each.upper.tolist()) for each in task.constraints]
    sources = source_digest([task.objective, *(each.function for each in task.constraints)])
    return {"limits": describe(limits), "args": [describe(task.args)], "sources": sources}


def check_resumed(stored: Any, now: dict[str, Any], witnesses: Any, probe: Any) -> None:
    """Refuse a checkpoint from another problem, or raise the error of an objective that broke."""
    from diffolve.storage.witnesses import disagreement

    then = stored.document["task"]  # None if it was saved from ask and tell
    if then and then["limits"] != now["limits"]:
        raise stored.refusal("it is from a problem with other constraints")
    if then and now["args"][0] not in then["args"]:
        raise stored.refusal("it is from a problem with other args")
    found = disagreement(witnesses[0], witnesses[1], probe)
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


def check_alone(witnesses: Any, probe: Any) -> None:
    """Refuse an answer whose value depended on the evaluations that ran beside it."""
    from diffolve.storage.witnesses import disagreement

    best, others = witnesses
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
