"""Writes checkpoints that are broken off mid-run, and what the writing release reports of them.

Run it with each release that has a new format: `python write.py FOLDER`. The files of a released
format are never written again, since they stand for those that users hold.
"""

import contextlib
import json
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import NonlinearConstraint

import diffolve

BOUNDS = {
    "rate": diffolve.Real(0.01, 100, log=True),
    "layers": diffolve.Integer(1, 9),
    "kind": diffolve.Choice(["cold", "warm", "hot"]),
}
SETTINGS = {"budget": 3000, "seed": 1, "constraints": [lambda p: 2 - p["rate"]]}
CALLS = 333
PRESETS = ["jde", "jade", "shade", "lshade", "jso", "lsrtde", "auto"]
EQUALITY = {"constraints": [NonlinearConstraint(lambda p: p["rate"], 2, 2)]}
CASES = {
    "default": {},
    "immediate": {"config": {"update": "immediate", "control": "jade"}},
    "listed": {"config": {"extras.restart.stall": 20}},
    "default-equality": EQUALITY,
    "auto-equality": {"config": "auto", **EQUALITY},
    **{name: {"config": name} for name in PRESETS},
}


def cost(p):
    if p["layers"] == 9:
        return np.nan
    return p["rate"] + abs(p["layers"] - 4) + (p["kind"] != "warm")


def write(path, changes):
    calls = iter(range(CALLS))

    def interrupted(p):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return cost(p)

    with contextlib.suppress(KeyboardInterrupt):
        diffolve.minimize(interrupted, BOUNDS, checkpoint=path, **SETTINGS | changes)
    loaded = diffolve.Optimizer.load(path)
    return {"result": loaded.result().to_dict(), "waiting": loaded.ask().tolist()}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    facts = {name: write(folder / f"{name}.checkpoint", each) for name, each in CASES.items()}
    (folder / "reported.json").write_text(json.dumps(facts) + "\n")
