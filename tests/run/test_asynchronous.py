"""`minimize(asynchronous=)` on real workers."""

import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import diffolve
from diffolve import Evaluation
from support.processes import lines_of, output_of, started, wait_until
from support.runs import B2, Recorded, sph


@pytest.mark.parametrize("asynchronous", [True, 3])
@pytest.mark.parametrize("vectorized", [False, True])
def test_a_slow_point_holds_nothing_up_and_the_width_is_kept(asynchronous, vectorized):
    calls, running, most, enough = [], [], [], threading.Event()

    def objective(x):
        calls.append(x)
        running.append(1)
        most.append(len(running))
        if len(calls) >= 300:
            enough.set()
        elif len(calls) == 60:
            assert enough.wait(60)
        running.pop()
        return sph(x)

    with ThreadPoolExecutor(4) as threads:
        call = {"workers": threads, "asynchronous": asynchronous, "vectorized": vectorized}
        result = diffolve.minimize(objective, B2, budget=400, **call)
    assert result.nfev == len(calls) - 2 == 400  # the caller checks two points
    assert result.fun == min(sph(x).item() for x in calls)
    assert 2 <= max(most) <= (4 if asynchronous is True else 3)


def test_deaths_timeouts_and_errors_fail_only_their_own_points():
    def objective(x):
        if x[0] == 5 and x[1] == 5:
            os._exit(1)
        if x[0] == -5 and x[1] == -5:
            time.sleep(600)
        if x[0] == 5 and x[1] == -5:
            raise OSError
        return Evaluation(sph(x), {"right": 1 - x[0]}, outputs={"at": x})

    result = diffolve.minimize(
        objective,
        B2,
        x0=[[5, 5], [-5, -5], [5, -5]],
        config={"repair": "reflect", "update": "immediate"},
        budget=600,
        workers=2,
        asynchronous=True,
        timeout=2,
        on_error="skip",
    )
    assert (result.nfev, result.nfailed, result.feasible) == (600, 3, True)
    assert (result.outputs["at"] == result.x).all()


def test_the_cache_spares_points_that_are_still_under_way():
    objective = Recorded(lambda x: Evaluation(sph(x), [1 - x[0]], outputs={"at": x.tolist()}))
    call = {"integrality": [True, True], "budget": 1000, "seed": 1, "cache": True}
    result = diffolve.minimize(objective, B2, asynchronous=16, **call)
    assert result.nfev == 1000 and result.outputs == {"at": [1, 0]}
    assert len(objective.calls) == len(np.unique(objective.points, axis=0))


def test_an_outage_keeps_the_budget():
    def objective(x):
        if len(calls.calls) >= 200:
            raise OSError("no licence")
        return calls(x)

    calls = Recorded()
    with pytest.raises(OSError, match="keeps the rest of its budget") as caught:
        diffolve.minimize(objective, B2, asynchronous=8, on_error="skip", budget=5000)
    assert caught.value.diffolve_result.nfev == 200


RUN = """
    import json, time
    import diffolve

    def objective(x):
        with open("calls", "a") as file:
            file.write("call\\n")
        time.sleep(0.002)
        return float(x @ x)

    result = diffolve.minimize(
        objective, [(-5, 5)] * 2, config="auto", budget=1500, checkpoint="run", workers=2,
        asynchronous=True,
    )
    print(json.dumps(result.to_dict()))
"""


@pytest.mark.slow
def test_a_killed_run_resumes_to_its_exact_budget(tmp_path):
    with started(tmp_path, RUN):
        wait_until(
            lambda: (tmp_path / "run").exists() and diffolve.Optimizer.load(tmp_path / "run").nfev
        )
    saved, before = (
        diffolve.Optimizer.load(tmp_path / "run").nfev,
        len(lines_of(tmp_path / "calls")),
    )
    result = json.loads(output_of(tmp_path, RUN))
    assert result["nfev"] == 1500 and result["fun"] == sph(result["x"]) < 1e-10
    assert 0 <= len(lines_of(tmp_path / "calls")) - before - (1500 - saved) <= 6
