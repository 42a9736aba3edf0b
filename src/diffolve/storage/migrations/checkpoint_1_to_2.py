"""The migration from checkpoint format 1, whose state mirrors the classes of diffolve 0.1.0."""

from typing import Any

import attrs
import numpy as np

from diffolve.engine.search import Search
from diffolve.storage.codec import Decoder

_MOVED = {
    "diffolve.engine.points:Points": "diffolve:Points",
    "diffolve.engine.outcome:Outcome": "diffolve:Outcome",
    "diffolve.engine.run:Best": "diffolve:Best",
    "diffolve_auto.strategy:Strategy": "diffolve_auto.cma_es:Strategy",
    "diffolve_auto.strategy:Rates": "diffolve_auto.cma_es:Rates",
}
_GONE = (
    "diffolve.engine.batch:Batch",
    "diffolve.engine.generation:Generation",
    "diffolve.draws:Buffer",
)
_SAMPLERS = {
    "diffolve.draws:_donors_of_all_rows": "donors",
    "diffolve.draws:_distinct_offsets": "offsets",
    "diffolve.operators:_draw_mask": "masks",
    "diffolve.operators:_draws_with_forced": "mask draws",
}
# The format does not name the preset. These are the slots in which `auto` has changed since.
_AUTO = {
    "population": ["staged"],
    "constraint_handling": ["epsilon"],
    "extras": ["polish", "multistart", "cma", "restart"],
}


def document(old: dict[str, Any]) -> dict[str, Any]:
    """The keys of format 2, but for `state`, which needs a decoder."""
    new = _renamed(old)
    parts = new["settings"]["algorithm"]
    slots = [s for s in _AUTO if [p["name"] for p in parts if p["slot"] == s] == _AUTO[s]]
    new["settings"]["preset"] = {"name": "auto", "slots": slots}
    new["settings"]["width"] = 0
    _declare_variables(new["settings"])
    known = new["objective"]
    task = known and {"limits": known["limits"], "args": known["args"], "sources": None}
    return {**new, "task": task, "components": new["state"]["components"]}


def _declare_variables(settings: dict[str, Any]) -> None:
    """A variable was a word, or a choice's described values, beside a literal of all choices."""
    problem, choices = settings["problem"], settings.pop("choices")
    values, tables = dict(choices["value"]["dict"]) if choices else {}, []
    for variable, (low, high) in zip(problem["variables"], problem["bounds"], strict=False):
        name, kind = variable
        if kind in ("real", "log", "integer"):
            variable[1] = {"type": "real", "log": True} if kind == "log" else {"type": kind}
            table = {**variable[1], "low": low, "high": high}
        else:
            variable[1] = {"type": "choice", "values": kind}
            table = {"type": "choice", "values": values.get(name)}
        tables.append([name, {"id": f"variable {name}", "dict": [*map(list, table.items())]}])
    settings["declarations"] = choices and {**choices, "value": {"id": "all", "dict": tables}}


def _renamed(data: Any) -> Any:
    """Classes that moved get their new names, and instances of those that went become dicts."""
    if isinstance(data, list):
        return [*map(_renamed, data)]
    if not isinstance(data, dict):
        return data
    data = {key: _renamed(item) for key, item in data.items()}
    if data.keys() != {"id", "class", "fields"}:
        return data
    if data["class"] in _GONE:
        return {"id": data["id"], "dict": [*map(list, data["fields"].items())]}
    return data | {"class": _MOVED.get(data["class"], data["class"])}


def state(document: dict[str, Any], decoder: Decoder, search: Search) -> dict[str, Any]:
    """The engine's state and the driver's, as format 2 has them."""
    old = document["state"]
    search.hooks.wire(old["run"]["constrained"])  # which gives the random streams their names
    streams = search.hooks.streams
    run, gate, members = (
        {name: decoder.decode(item) for name, item in old[key].items() if name != "run"}
        for key in ("run", "gate", "members")
    )
    generation, _ = decoder.decode(old["generation"]), decoder.decode(old["asked_rows"])
    batch, best, members = gate["batch"], run["best"], members["store"]
    phase, sweep = "done" if run["stop_reason"] else "paused", None
    if batch:
        phase = "trials" if generation else "members" if old["proposer"] is None else "proposal"
    if generation:
        generation["parents"] = _fields(generation["parents"])
        generation["verdicts"] = [(_fields(a), _fields(b), c) for a, b, c in generation["verdicts"]]
        if generation["lookahead"]:
            sweep = {key: generation[key] for key in generation.keys() - {"targets", "params"}}
    constraints = np.hstack([members.inequalities, members.equalities])
    at_best = constraints[(members.x == best.x).all(axis=1)]
    engine = {
        "phase": phase,
        "run": run | {"given": members.x[:0], "reserved": 0, "closing": False},
        "elapsed": old["elapsed"],
        "constraint_counts": (gate["inequality_count"], gate["equality_count"]),
        "history": gate["history"],
        "traces": {"rows": {}, "due": 0},
        "best": _fields(best),
        "best_constraints": at_best[0] if at_best.size else None,
        "best_id": -1,
        "known": None,
        "members": _fields(members),
        "points": batch and batch["x"],
        "beyond": batch and batch["beyond"],
        "proposer": old["proposer"],
        "generation": generation,
        "sweep": sweep,
        "streams": {},
    }
    for hook, data in old["streams"].items():
        bits, buffers = decoder.decode(data)
        if donors := buffers.get("diffolve.draws:_donors_of_all_rows"):
            donors["rows"] = donors["rows"].copy()  # now handed out writable
        # A hook had one stream for all components. The first that draws from it goes on with it.
        heirs = [name for name in streams if name.partition(" ")[0] == hook]
        engine["streams"][hook if hook in heirs or not heirs else heirs[0]] = {
            "bits": bits,
            "spawned": 0,
            "buffers": {_SAMPLERS.get(n, n): [*each.values()] for n, each in buffers.items()},
        }
    seen = (document["objective"] or {}).get("witness")
    witnesses = [(np.array(seen["x"]), np.array(seen["values"]))] if seen else []
    told = _told(batch, run["nfev"]) if batch and batch["values"] is not None else None
    handed = run["nfev"] + (len(batch["x"]) if batch and batch["asked"] else 0)
    names = (None,) * gate["inequality_count"], (None,) * gate["equality_count"]
    driver = {
        "asked": handed > run["nfev"],
        "flow": {"told": told, "handed": handed, "suggested": 0, "again": []},
        "ledger": {"names": names, "first": witnesses, "violating": None},
        "archive": None,
        "start": {"known": None, "digest": None, "leader": None},
        "record": None,
    }
    return {"engine": engine, "driver": driver}


def _told(batch: dict[str, Any], first: int) -> dict[str, Any]:
    waiting = [] if batch["waiting"] is None else batch["waiting"]
    rows = np.delete(np.arange(len(batch["x"])), waiting)
    table = None if batch["constraints"] is None else batch["constraints"][rows]
    return {
        "ids": first + rows,
        "f": batch["values"][rows],
        "constraints": table,
        "residuals": None,
    }


def _fields(instance: Any) -> dict[str, Any]:
    return attrs.asdict(instance, recurse=False)
