"""SIGKILL, and then the same call again."""

import json
import random
import time

import pytest

import diffolve
from support.processes import lines_of, output_of, started, wait_until
from support.runs import as_if_unbroken, rastrigin

RUN = """
    import json, sys, time
    import numpy as np
    import diffolve
    from diffolve.storage import autosave

    # Saving all the time makes a kill in the middle of a write likely.
    autosave.INTERVAL_SECONDS, autosave.MAX_SHARE = 0.0, np.inf

    def objective(x):
        with open("calls", "a") as file:
            file.write("call\\n")
        time.sleep(0.0005)
        return np.sum(x**2 + 10 - 10 * np.cos(2 * np.pi * x), axis=-1)

    result = diffolve.minimize(
        objective, [(-5, 5)] * 2, budget=500, checkpoint="run",
        workers=int(sys.argv[1]), config=json.loads(sys.argv[2]),
    )
    print(json.dumps(result.to_dict()))
"""

STUCK = """
    import os, sys, time
    import diffolve

    first = diffolve.Optimizer([(0, 1)], seed=1).ask()[:3, 0].tolist()
    pause = float(sys.argv[2])

    def objective(x):
        time.sleep(pause if x[0] in first else 600)
        return x[0]

    diffolve.minimize(objective, [(0, 1)], seed=1, checkpoint="run", workers=int(sys.argv[1]))
"""


@pytest.mark.parametrize(
    "preset, workers", [pytest.param("lshade", 2, marks=pytest.mark.slow), ("auto", 1)]
)
def test_kills_at_random_moments_change_nothing(tmp_path, preset, workers):
    chance, progress = random.Random(f"{preset}{workers}"), []
    for _ in range(2):
        goal = len(lines_of(tmp_path / "calls")) + chance.randrange(50, 150)
        with started(tmp_path, RUN, workers, json.dumps(preset)) as process:
            wait_until(
                lambda goal=goal: (
                    len(lines_of(tmp_path / "calls")) >= goal or process.poll() is not None
                )
            )
            time.sleep(chance.uniform(0, 0.01))
        progress.append(diffolve.Optimizer.load(tmp_path / "run").nfev)
    assert progress == sorted(progress) and progress[0] < 500 and progress[-1] > 0
    found = json.loads(output_of(tmp_path, RUN, workers, json.dumps(preset)))
    settings = {"config": preset, "budget": 500, "seed": found["seed"]}
    first_batch = diffolve.Optimizer([(-5, 5)] * 2, **settings).ask()
    assert as_if_unbroken(found) == as_if_unbroken(
        diffolve.minimize(rastrigin, [(-5, 5)] * 2, **settings)
    )
    # A kill costs at most the batch under way, and the points that each resume evaluates again.
    assert len(lines_of(tmp_path / "calls")) <= 500 + 2 * (len(first_batch) + 4)
    assert not list(tmp_path.glob(".run*"))


@pytest.mark.parametrize("workers, pause", [(1, 0.3), (2, 0.05)])
def test_finished_values_are_saved_while_the_next_evaluations_hang(tmp_path, workers, pause):
    path = tmp_path / "run"
    with started(tmp_path, STUCK, workers, pause):
        wait_until(lambda: path.exists() and diffolve.Optimizer.load(path).nfev == 3)
