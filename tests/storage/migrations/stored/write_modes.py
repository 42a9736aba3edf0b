"""Writes checkpoints of every mode, halfway and finished, and what the release reports of them.

Run it with each release that has a new format: `python write_modes.py FOLDER`. The files of a
released format are never written again, since they stand for those that users hold.
"""

import contextlib
import json
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import NonlinearConstraint

import diffolve
from diffolve import Choice, Evaluation, Integer, Permutation, Real, Simplex

BUDGET = 900
BOX = [(-5, 5)] * 3
RICH = {
    "rate": Real(0.01, 100, log=True),
    "gain": Real(0, 2, step=0.25, shape=(2,)),
    "kind": Choice(["cold", "warm", "hot"]),
    "layers": Integer(1, 9, when={"kind": ["warm", "hot"]}),
    "mix": Simplex(3),
    "order": Permutation(["a", "b", "c", "d"]),
    "unit": diffolve.Constant("kg"),
}
TIMES = np.linspace(0, 5, 12)
DATA = 2 * np.exp(-0.7 * TIMES) + 0.5 + 0.02 * np.cos(7 * TIMES)
KNOWN = np.array([[0, 0, 0], [2, 1, 2], [-3, 4, 1], [1, 1, 1.5]], float)
noise = np.random.default_rng(0)


def bowl(x):
    return np.nan if x[0] > 4.5 else float(((x - 1) ** 2).sum())


def noisy_bowl(x):
    return bowl(x) + noise.normal(0, 0.1)


def simulated(x):
    return Evaluation(bowl(x), inequalities={"reach": x[1] - 0.5}, outputs={"sum": x.sum()})


def decay(x):
    return x[0] * np.exp(-abs(x[1]) * TIMES) + x[2] - DATA


def two_aims(x):
    aims = {"cost": x @ x, "range": -((x - 1) ** 2).sum()}
    return Evaluation(aims, inequalities={"reach": x[1] - 0.5}, outputs={"sum": x.sum()})


def design(p):
    shape = abs(np.log(p["rate"])) + abs(p["gain"] - 1).sum() + abs(p.get("layers", 0) - 4)
    return shape + (p["kind"] != "warm") + p["mix"][0] + p["order"].index("c")


def case(function=bowl, bounds=BOX, call="minimize", stop_at=333, **settings):
    return {"call": call, "function": function, "bounds": bounds, "stop_at": stop_at} | settings


POOL = {
    "mutation": {"name": "pool", "group": "s", "parts": ["rand", "current-to-pbest"]},
    "crossover": {"name": "pool", "group": "s", "parts": ["binomial", "exponential"]},
    "control": "jade",
}
AIMS = {"objectives": {"cost": "min", "range": "max"}, "size": 10}
EQUALITY = [NonlinearConstraint(lambda x: x[0] + x[1], 1, 1)]
PRESETS = ["lshade-cnepsin", "sade", "epsde", "code", "j2020", "rdex", "rde26"]
CASES = {
    "plain": case(),
    "maximized": case(lambda x: -bowl(x), call="maximize"),
    "auto": case(config="auto"),
    "auto-equality": case(config="auto", constraints=EQUALITY),
    "staged": case(config={"population": "staged", "constraint_handling": "epsilon"}),
    "pool": case(config=POOL),
    "immediate": case(config={"update": "immediate", "control": "jade", "population": 12}),
    "asynchronous": case(config="lshade", asynchronous=4),
    "asynchronous-auto": case(config="auto", asynchronous=4),
    "asynchronous-front": case(two_aims, call="pareto", asynchronous=4, **AIMS),
    "noisy": case(noisy_bowl, noisy=True, config="auto"),
    "noisy-race": case(noisy_bowl, noisy=True, stop_at=850),
    "fit": case(decay, call="fit"),
    "fit-errors": case(decay, call="fit", stop_at=875),
    "front": case(two_aims, call="pareto", **AIMS),
    "front-known": case(
        lambda x: (x @ x, (x - 1) @ (x - 1)),
        call="pareto",
        objectives=2,
        known=(KNOWN, [(x @ x, (x - 1) @ (x - 1)) for x in KNOWN]),
    ),
    "rich": case(design, RICH, config="auto"),
    "record": case(simulated, record=True),
    "front-record": case(two_aims, call="pareto", record=True, **AIMS),
    "known": case(known=(KNOWN, [*map(bowl, KNOWN)])),
    **{name: case(config=name) for name in PRESETS},
}


def solve(name, path, stop=False, **changes):
    """Run the case with this checkpoint. Its record, if it has one, lies beside that."""
    settings = CASES[name] | {"budget": BUDGET, "seed": 1, "checkpoint": path} | changes
    call, function, bounds, stop_at = map(settings.pop, ("call", "function", "bounds", "stop_at"))
    if settings.get("record"):
        settings["record"] = Path(path).with_suffix(".csv")
    calls = iter(range(stop_at))

    def interrupted(x):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return function(x)

    return getattr(diffolve, call)(interrupted if stop else function, bounds, **settings)


def report(path):
    """Without the longest tables, for which their last rows stand."""
    loaded = diffolve.Optimizer.load(path)
    result = loaded.result().to_dict()
    result["traces"] = {name: rows[-1] for name, rows in result["traces"].items()}
    result |= {key: result[key][-3:] for key in ("history", "population") if key in result}
    return {"result": result, "waiting": [] if loaded.done else loaded.ask()[:3].tolist()}


if __name__ == "__main__":
    folder, facts = Path(sys.argv[1]), {}
    folder.mkdir()
    for name in CASES:
        for stage in ("halfway", "finished"):
            path = folder / f"{name}.{stage}.checkpoint"
            with contextlib.suppress(KeyboardInterrupt):
                solve(name, path, stop=stage == "halfway")
            facts[path.stem] = report(path)
    (folder / "reported.json").write_text(json.dumps(facts) + "\n")
