"""The problem's side of a checkpoint's settings: the variables, `x0` and the sense."""

from typing import Any

import attrs
import numpy as np

from diffolve.engine.search import Search
from diffolve.space.goal import Goal
from diffolve.space.space import Space
from diffolve.space.variables import KINDS
from diffolve.storage.classes import Classes
from diffolve.storage.codec import Decoder, from_literal, literal
from diffolve.storage.describe import describe
from diffolve.storage.file import Stored


def declarations(space: Space) -> dict[str, Any] | None:
    """The variables as a literal, for a run that is loaded without its call."""
    return literal({key: kind.declaration() for key, kind in space.declared.items()})


def described(space: Space, search: Search) -> dict[str, Any]:
    """The problem as plain data, to compare with that of a later call."""
    x0 = None
    if space.x0 is not None:
        points = space.decode(space.x0)
        x0 = np.where(np.isnan(points), np.array(None), points).tolist()
    return {
        "variables": [[key, _described(v.declaration())] for key, v in space.declared.items()],
        "bounds": np.column_stack([space.lower, space.upper]).tolist(),
        "integrality": space.box.integers.tolist(),
        "x0": x0,
        **search.goal.arguments(),
        "sigma": describe(search.goal.sigma),
        "equality_tolerance": search.run.equality_tolerance,
    }


def _described(declaration: dict[str, Any]) -> dict[str, Any]:
    """A variable without its bounds. Those are compared entry by entry, however broadcast."""
    return {
        key: describe(value) for key, value in declaration.items() if key not in ("low", "high")
    }


def _with_whole_goal(stored: Stored) -> dict[str, Any]:
    """The stored problem. A field that `Goal` has gained since it was saved has its default."""
    problem = stored.document["settings"]["problem"]
    return problem | {key: value for key, value in Goal().arguments().items() if key not in problem}


def compare(stored: Stored, now: dict[str, Any]) -> None:
    """Refuse a stored run whose problem is not the one `described` as `now`."""
    then = _with_whole_goal(stored)
    for (name, old), (same, new) in zip(then["variables"], now["variables"], strict=False):
        for option in sorted(old.keys() | new.keys(), key="type".__ne__) if name == same else ():
            if old.get(option) != new.get(option):
                what = f"another problem, with other variables: {name!r} has {option}"
                raise stored.differs(what, old.get(option), new.get(option))
    for key, value in then.items():
        if now[key] != value:
            raise stored.differs(f"another problem, with {key}", value, now[key])


def stored_problem(stored: Stored) -> tuple[Space, dict[str, Any]]:
    """The variables, and the arguments of `Driver` that describe the problem."""
    with stored.refusing_surprises():
        settings = stored.document["settings"]
        problem = _with_whole_goal(stored)
        sought = {key: problem[key] for key in attrs.fields_dict(Goal)}
        decoder = Decoder(Classes([]), {}, stored.arrays, stored.document["blocks"][:1])
        sought["sigma"] = decoder.decode(stored.document["sigma"])
        goal = Goal.read(
            **sought | {"objectives": sought["objectives"] and dict(sought["objectives"])}
        )
        rest = {"goal": goal, "equality_tolerance": problem["equality_tolerance"]}
        x0 = None if problem["x0"] is None else np.array(problem["x0"], float)
        if not problem["variables"]:
            return Space(problem["bounds"], problem["integrality"], x0), rest
        if settings["declarations"] is None:
            raise stored.refusal(
                "a Permutation, a constant or a Choice holds objects that a file cannot; "
                "use Optimizer(bounds, checkpoint=path)"
            )
        tables = from_literal(settings["declarations"], Classes([]))
        kinds = {key: KINDS[table.pop("type")](**table) for key, table in tables.items()}
        return Space([*kinds.values()] if 0 in kinds else kinds, None, x0), rest
