"""Telling whether a checkpoint is from the same objective, while letting a crash in it be fixed.

Other `args` or constraint limits are refused outright. Changed code proves nothing, so it is
called at two points whose values are known, and refused only if it answers otherwise.
"""

import uuid
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.checkpoint.describe import describe
from diffolve.checkpoint.file import Stored
from diffolve.checkpoint.session import Session
from diffolve.engine.batch import Batch
from diffolve.evaluation.fingerprint import fingerprint
from diffolve.space.space import Space
from diffolve.space.task import Task

Probe: TypeAlias = Callable[[Floats], Floats | BaseException]
"""Gives a point's value and constraint values, or what it raised."""

_TOLERANCE = 1e-9


def record(task: Task) -> dict[str, Any]:
    """What a checkpoint keeps of the task. `args` and `code` list the forms that it accepts."""
    try:
        code = fingerprint((task.objective, task.args, task.constraints, task.space.variables))
    except Exception:  # some object resists being read, so only its values can tell
        code = uuid.uuid4().hex
    limits = [(each.lower.tolist(), each.upper.tolist()) for each in task.constraints]
    args = describe(task.args)
    return {"limits": describe(limits), "args": [args], "code": [code], "witness": None}


def note_drift(kept: dict[str, Any], task: Task) -> bool:
    """Accept also what the run has made of the objective, such as a list that logs its calls."""
    now = record(task)
    drifted = [key for key in ("args", "code") if now[key][0] not in kept[key]]
    for key in drifted:
        kept[key] = [kept[key][0], *now[key]]
    return bool(drifted)


def witness(space: Space, batch: Batch) -> dict[str, Any] | None:
    """A point of the batch with its value to minimize and constraint values, if all are finite."""
    assert batch.values is not None
    parts = [batch.values] if batch.constraints is None else [batch.values, batch.constraints]
    table = np.column_stack(parts)
    for row in np.isfinite(table).all(axis=1).nonzero()[0][:1]:
        return {"x": space.decode(batch.x[row, None])[0].tolist(), "values": table[row].tolist()}
    return None


def check(
    stored: Stored, session: Session, now: dict[str, Any], probe: Probe
) -> BaseException | None:
    """Refuse another objective. If changed code raises at every known point, return its error."""
    then, run = session.objective, session.search.run
    if then is None:  # saved from ask and tell
        return None
    if then["limits"] != now["limits"]:
        raise stored.refusal("it is from a problem with other constraints")
    if now["args"][0] not in then["args"]:
        raise stored.refusal("it is from a problem with other args")
    now["witness"] = seen = then["witness"]
    if now["code"][0] in then["code"]:
        return None
    known = [(np.array(seen["x"]), np.array(seen["values"]))] if seen else []
    if np.isfinite(run.best.f):
        known.append((session.space.decode(run.best.x[None])[0], np.array([run.best.f])))
    # Near a minimum of 0, rounding is large beside the value itself.
    noise = 1e-14 * max((abs(values[0]) for _, values in known), default=0.0)
    errors = []
    for index, (x, expected) in enumerate(known):
        expected[0] *= -1 if run.maximize else 1
        found = probe(x)
        if isinstance(found, BaseException):
            errors.append(found)
            continue
        compared = found if seen and not index else found[:1]
        if compared.shape == expected.shape and np.allclose(compared, expected, _TOLERANCE, noise):
            continue
        again = probe(x)
        if isinstance(again, BaseException) or not np.array_equal(found, again, equal_nan=True):
            return None  # a noisy objective cannot be told from another
        if np.isclose(found[0], expected[0], _TOLERANCE, noise):
            raise stored.refusal("it is from a problem with other constraints")
        raise stored.refusal(
            f"it is from another objective, which gave {expected[0]:.10g} at a point where "
            f"this one gives {found[0]:.10g}"
        )
    return errors[0] if errors and len(errors) == len(known) else None
