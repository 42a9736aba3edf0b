"""How often evaluating again raises a false alarm, and how often it finds a real change.

Each row has 100 seeds in 3 variables. A run on two workers has 300 evaluations. A resumed run was
stopped after 1,000 of its 2,000, and is tried both with and without `noisy=True`.
"""

import functools
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np

import diffolve

sys.path.append(str(Path(__file__).parents[1]))
from support.noises import NOISES  # noqa: E402

BOX, SEEDS = [(-5, 5)] * 3, range(100)
CHANGES = {
    "100 lower on a twentieth of the box": (
        lambda x, rng: x @ x,
        lambda x, rng: x @ x - 100 * (x[0] > 4.5),
    ),
    "5 higher, under noise of 1": (NOISES["gaussian"], lambda x, rng: x @ x + 5 + rng.normal()),
    "2 higher, under noise of 1": (NOISES["gaussian"], lambda x, rng: x @ x + 2 + rng.normal()),
}


def workers_are_doubted(function, seed):
    rng = np.random.default_rng(seed)
    try:
        diffolve.minimize(function, BOX, args=(rng,), budget=300, seed=seed, workers=2)
    except diffolve.WorkerError:
        return True
    return False


def resume_is_refused(before, after, seed, noisy=False):
    rng = np.random.default_rng(seed)
    first, second = (functools.partial(each, rng=rng) for each in (before, after))
    with tempfile.TemporaryDirectory() as folder:
        call = {"budget": 2000, "seed": seed, "noisy": noisy, "checkpoint": Path(folder, "run")}
        diffolve.minimize(first, BOX, callback=lambda result: result.nfev >= 1000, **call)
        try:
            diffolve.minimize(second, BOX, callback=lambda _: True, **call)
        except diffolve.ConfigError:
            return True
    return False


if __name__ == "__main__":
    logging.disable()
    print(f"{'False alarms':38}{'workers':>8}{'resume':>8}{'noisy':>8}")
    for name, function in NOISES.items():
        counts = [sum(workers_are_doubted(function, seed) for seed in SEEDS)]
        for noisy in (False, True):
            counts.append(sum(resume_is_refused(function, function, s, noisy) for s in SEEDS))
        print(f"{name:38}" + "".join(f"{count:8}" for count in counts), flush=True)
    print("Resumes refused")
    for name, pair in CHANGES.items():
        print(f"{name:38}{sum(resume_is_refused(*pair, seed) for seed in SEEDS):8}", flush=True)
