"""Writes the stored checkpoint of the current format version, beside this script.

Run it once for each new version. The file of a version that has been released is never written
again: it stands for the files that users hold.
"""

from pathlib import Path

import numpy as np

import diffolve
from diffolve.checkpoint.file import VERSION

BOUNDS = {
    "rate": diffolve.Real(0.01, 100, log=True),
    "layers": diffolve.Integer(1, 9),
    "kind": diffolve.Choice(["cold", "warm", "hot"]),
}
SETTINGS = {
    "config": "lshade",
    "budget": 3000,
    "seed": 1,
    "constraints": [lambda p: 2 - p["rate"]],
}
CALLS = 333


def cost(p):
    if p["layers"] == 9:
        return np.nan
    return p["rate"] + abs(p["layers"] - 4) + (p["kind"] != "warm")


def write(path):
    calls = iter(range(CALLS))

    def interrupted(p):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return cost(p)

    path.unlink(missing_ok=True)
    try:
        diffolve.minimize(interrupted, BOUNDS, checkpoint=path, **SETTINGS)
    except KeyboardInterrupt:
        print(f"wrote {path}")


if __name__ == "__main__":
    write(Path(__file__).with_name(f"version{VERSION}.checkpoint"))
