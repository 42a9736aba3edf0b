"""The engine's state as plain data: dicts, lists, arrays, numbers and text.

The keys are those of the checkpoint's format, so renaming or removing one needs a migration. Arrays
are shared with the search, not copied. The components' own state is not included.
"""

import time
from typing import Any

import numpy as np

from diffolve.authoring import Best, Points
from diffolve.authoring.draws import Stream
from diffolve.authoring.points import table_of
from diffolve.engine.members import Members
from diffolve.engine.search import Search
from diffolve.engine.sweep import Sweep
from diffolve.engine.tally import Tally
from diffolve.engine.traces import Traces

_FACTS = (
    "budget",
    "given",
    "constrained",
    "nfev",
    "nfailed",
    "generation",
    "restarts",
    "restarted_at",
    "bred_at",
    "reserved",
    "closing",
    "stop_reason",
)


def capture(search: Search) -> dict[str, Any]:
    run, tally, best = search.run, search.tally, search.tally.best
    generation, sweep = search.generation, search.sweep
    return {
        "phase": search.phase,
        "run": {name: getattr(run, name) for name in _FACTS},
        "elapsed": run.elapsed,
        "constraint_counts": tally.constraint_counts,
        "history": tally.history,
        "traces": {"rows": search.traces.tables(), "due": search.traces.due},
        "best": {
            "x": best.x,
            "f": best.f,
            "violation": best.violation,
            "generation": best.generation,
        },
        "best_objectives": tally.best_objectives,
        "best_constraints": tally.best_constraints,
        "best_id": tally.best_id,
        "known": search.known and table_of(search.known),
        "members": table_of(search.members.store),
        "points": search.points,
        "beyond": None if search.points is None else search.beyond,
        "proposer": search.proposer,
        "generation": generation
        and {"targets": generation[0], "parents": table_of(generation[1]), "params": generation[2]},
        "sweep": sweep
        and {
            "lookahead": sweep.lookahead,
            "judged": sweep.judged,
            "accepted": sweep.accepted,
            "parents": sweep.parents and table_of(sweep.parents),
            "trials": sweep.trials,
            "offset": sweep.offset,
            "reads": sweep.reads,
            "best": sweep.best,
            "replaced": sorted(sweep.replaced),
            "verdicts": [(table_of(old), table_of(new), won) for old, new, won in sweep.verdicts],
        },
        "streams": {
            name: {
                "bits": stream.bit_generator.state,
                "spawned": _sequence(stream).n_children_spawned,
                "buffers": stream.buffers,
            }
            for name, stream in search.hooks.streams.items()
        },
    }


def restore(search: Search, state: dict[str, Any]) -> None:
    """Put a captured state into a new search that has the same parts and box."""
    best = Best(**state["best"])
    search.facts.update({name: state["run"][name] for name in _FACTS})
    kept = {
        name: state[name]
        for name in (
            "best_objectives",
            "best_constraints",
            "best_id",
            "constraint_counts",
            "history",
        )
    }
    search.tally = Tally(search.goal, best, nfailed=search.run.nfailed, **kept)
    search.show_best()
    search.traces = Traces(**state["traces"])
    search.facts["clock_origin"] = time.monotonic() - state["elapsed"]
    if search.run.constrained:
        search.constrain(*state["constraint_counts"])
    search.set_members(Members(Points(**state["members"])))
    search.proposer, search.known = state["proposer"], state["known"] and Points(**state["known"])
    search.phase, search.points, search.beyond = state["phase"], state["points"], state["beyond"]
    if stored := state["generation"]:
        search.generation = stored["targets"], Points(**stored["parents"]), stored["params"]
    if stored := state["sweep"]:
        verdicts = [(Points(**old), Points(**new), won) for old, new, won in stored["verdicts"]]
        parents, replaced = Points(**stored["parents"]), set(stored["replaced"])
        search.sweep = Sweep(
            **stored | {"parents": parents, "replaced": replaced, "verdicts": verdicts}
        )
    for name, stream in search.hooks.streams.items():
        if stored := state["streams"].get(name):
            spawning = _sequence(stream).state | {"n_children_spawned": stored["spawned"]}
            # In place, because the hooks are bound to this object.
            Stream.__init__(stream, np.random.SFC64(np.random.SeedSequence(**spawning)))
            stream.bit_generator.state, stream.buffers = stored["bits"], stored["buffers"]


def _sequence(stream: Stream) -> Any:
    return stream.bit_generator.seed_seq
