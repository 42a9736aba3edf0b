"""What a run was started with: to compare with the next call, or to do without that call."""

import reprlib
from typing import Any

import attrs
import numpy as np

from diffolve.authoring.run import Run
from diffolve.checkpoint.classes import Classes
from diffolve.checkpoint.codec import Decoder, Encoder, Unstorable
from diffolve.checkpoint.describe import describe
from diffolve.checkpoint.file import Stored
from diffolve.config import registry
from diffolve.config.config import Config
from diffolve.config.parts import Part
from diffolve.config.references import is_reference
from diffolve.hookspecs import LIST_SLOTS, SLOTS
from diffolve.space.space import Space
from diffolve.space.variables import Choice, Integer, Real, Variable


def record(space: Space, config: Config, run: Run) -> dict[str, Any]:
    x0 = None if space.x0 is None else space.decode(space.x0).tolist()
    problem = {
        "bounds": np.column_stack([space.lower, space.upper]).tolist(),
        "integrality": space.box.integers.tolist(),
        "variables": [[name, _kind(each)] for name, each in space.variables.items()],
        "x0": x0,
        "maximize": run.maximize,
        "equality_tolerance": run.equality_tolerance,
    }
    choices = {n: each.values for n, each in space.variables.items() if isinstance(each, Choice)}
    return {
        "seed": config.seed,
        "budget": config.budget,
        "problem": problem,
        "algorithm": [_part(part) for part in config.parts],
        "choices": _literal(choices),
        "options": _literal([dict(part.options) for part in config.parts]),
    }


def _kind(variable: Variable) -> Any:
    if isinstance(variable, Choice):
        return describe(variable.values)
    return "integer" if isinstance(variable, Integer) else "log" if variable.log else "real"


def _part(part: Part) -> dict[str, Any]:
    # Without its module, which changes when the user's file is moved or run as a script.
    name = part.entry.name if part.entry else part.name.rpartition(":")[2]
    options = {option: describe(value) for option, value in part.options.items()}
    registered = part.name if part.entry else None
    return {"slot": part.slot, "name": name, "registered": registered, "options": options}


def _literal(value: object) -> dict[str, Any] | None:
    """The value itself, where the format can hold it."""
    encoder = Encoder(Classes([]), {})
    try:
        data = encoder.encode(value)
    except Unstorable:
        return None
    return {"value": data, "blocks": [block.tobytes().hex() for block in encoder.blocks]}


def _from_literal(literal: dict[str, Any], classes: Classes) -> Any:
    blocks = [bytes.fromhex(block) for block in literal["blocks"]]
    return Decoder(classes, {}, b"".join(blocks), map(len, blocks)).decode(literal["value"])


def compare(stored: Stored, now: dict[str, Any]) -> None:
    """Refuse a file from other settings. Only the budget may change, and only upwards."""
    then = stored.document["settings"]
    for key, value in then["problem"].items():
        if now["problem"][key] != value:
            raise _differs(stored, f"another problem, with {key}", value, now["problem"][key])
    for slot in SLOTS:
        old, new = ([p for p in each["algorithm"] if p["slot"] == slot] for each in (then, now))
        names = [", ".join(part["name"] for part in parts) for parts in (old, new)]
        if names[0] != names[1]:
            raise _differs(stored, f"another config, with {slot}", *names)
        for before, after in zip(old, new, strict=True):
            # An option that a later release adds is not in the file, and so not compared.
            for option, value in before["options"].items():
                if after["options"].get(option) != value:
                    what = f"another config, with {slot}.{option}"
                    raise _differs(stored, what, value, after["options"].get(option))
    if now["seed"] != then["seed"]:
        raise _differs(stored, "a run with seed", then["seed"], now["seed"])
    if now["budget"] < then["budget"]:
        raise stored.refusal(
            f"its budget is {then['budget']}, which may be raised but not cut to {now['budget']}"
        )


def _differs(stored: Stored, what: str, then: object, now: object) -> Exception:
    return stored.refusal(f"it is from {what} {reprlib.repr(then)}, not {reprlib.repr(now)}")


def stored_problem(stored: Stored) -> dict[str, Any]:
    """The arguments of `Optimizer` that describe the problem."""
    settings = stored.document["settings"]
    keys = ("bounds", "integrality", "x0", "maximize", "equality_tolerance")
    problem = {key: settings["problem"][key] for key in keys}
    if not settings["problem"]["variables"]:
        return problem
    if settings["choices"] is None:
        raise stored.refusal(
            "a Choice holds objects that a file cannot; use Optimizer(bounds, checkpoint=path)"
        )
    choices = _from_literal(settings["choices"], Classes([]))
    named: dict[str, Variable] = {}
    for (name, kind), (low, high) in zip(
        settings["problem"]["variables"], problem["bounds"], strict=True
    ):
        if name in choices:
            named[name] = Choice(choices[name])
        else:
            named[name] = (
                Integer(low, high) if kind == "integer" else Real(low, high, log=kind == "log")
            )
    return {**problem, "bounds": named, "integrality": None}


def stored_algorithm(stored: Stored) -> dict[str, Any]:
    """The stored config. The file is not trusted to name any code but registered components."""
    settings = stored.document["settings"]
    sources = []
    for part in settings["algorithm"]:
        slot, name = part["slot"], part["registered"]
        known = slot in SLOTS and name is not None
        if not known or (is_reference(name) and not registry.find_target(slot, name)):
            raise stored.refusal(
                f"its {slot} {part['name']!r} is not a registered component; pass config="
            )
        entry = registry.find_target(slot, name) or registry.find(slot, name)
        sources.append(entry.load())
    if settings["options"] is None:
        raise stored.refusal("its config has options that a file cannot hold; pass config=")
    all_options = _from_literal(settings["options"], Classes(filter(attrs.has, sources)))
    algorithm: dict[str, Any] = {slot: [] for slot in LIST_SLOTS}
    for part, options in zip(settings["algorithm"], all_options, strict=True):
        if any(str(option).strip().lower() == "name" for option in options):
            raise ValueError("an option called name")
        slot, table = part["slot"], {"name": part["registered"], **options}
        algorithm[slot] = [*algorithm[slot], table] if slot in LIST_SLOTS else table
    return algorithm
