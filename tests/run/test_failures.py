"""Evaluations that raise, die or hang."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import diffolve
from diffolve import WorkerError
from support.forks import forking
from support.processes import is_alive, lines_of, log, wait_until
from support.runs import B2, assert_same_run, sph

SMALL = {"config": {"population": 10}, "budget": 40, "seed": 2}
SLEEPER = [sys.executable, "-S", "-c", "import time; time.sleep(600)"]


def failing(mishap, limit=4.5):
    """The sphere, with a mishap at the right edge of the box."""

    def objective(x):
        if np.any(x[..., 0] > limit):
            mishap()
        return sph(x)

    return objective


def with_nan(limit=4.5, **settings):
    result = diffolve.minimize(lambda x: np.nan if x[0] > limit else sph(x), B2, **settings)
    assert 0 < result.nfailed < result.nfev
    return result


def assert_same_failures(result, expected):
    assert_same_run(result, expected)
    assert result.nfailed == expected.nfailed


@pytest.mark.parametrize(
    "workers, mishap, vectorized",
    [
        (None, lambda: 1 / 0, True),
        (None, sys.exit, False),
        (2, lambda: 1 / 0, False),
        (1, lambda: os._exit(3), True),
        (2, lambda: os.kill(os.getpid(), signal.SIGKILL), False),
    ],
)
def test_skip_fails_only_the_guilty_points(workers, mishap, vectorized):
    result = diffolve.minimize(
        failing(mishap), B2, on_error="skip", workers=workers, vectorized=vectorized, **SMALL
    )
    assert_same_failures(result, with_nan(**SMALL))


def test_skip_covers_constraints_and_a_first_population_that_fails_entirely():
    calls = []

    def constraint(x):
        calls.append(x)
        if len(calls) <= 45:
            raise OSError("licence server is down")
        return 1 - x[0]

    result = diffolve.minimize(
        sph, B2, constraints=[constraint], on_error="skip", budget=3000, seed=1
    )
    assert result.nfailed == 45 and result.feasible
    assert result.fun == pytest.approx(1, abs=1e-3)


def test_skip_logs_each_type_of_error_once(caplog):
    result = diffolve.minimize(failing(lambda: 1 / 0, 0), B2, on_error="skip", **SMALL)
    assert result.nfailed > 1
    assert len(caplog.messages) == 1 and "ZeroDivisionError" in caplog.messages[0]


@pytest.mark.parametrize("workers", [None, 2])
def test_skip_does_not_hide_a_wrong_return(workers):
    with pytest.raises(TypeError, match="returned None"):
        diffolve.minimize(lambda x: None, B2, on_error="skip", workers=workers)


def test_skip_does_not_swallow_ctrl_c():
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        diffolve.minimize(failing(interrupt), B2, on_error="skip", **SMALL)
    assert caught.value.diffolve_result.nfailed == 0


def test_skip_raises_when_every_point_did_and_lets_the_mended_run_start(tmp_path):
    settings = {"on_error": "skip", "checkpoint": tmp_path / "run", **SMALL}
    with pytest.raises(AttributeError, match="All 40 evaluations failed") as caught:
        diffolve.minimize(lambda x: x.summ(), B2, **settings)
    assert caught.value.diffolve_result.nfailed == 40
    assert_same_run(diffolve.minimize(sph, B2, **settings), diffolve.minimize(sph, B2, **SMALL))


def test_a_dying_worker_is_an_error_with_the_best_so_far_and_leaves_no_child(tmp_path):
    def objective(x):
        if sph(x) < 0.1:
            if (child := os.fork()) == 0:  # it holds the worker's pipes open
                time.sleep(600)
            log(tmp_path / "pids", child)
            os._exit(3)
        return sph(x)

    with pytest.raises(WorkerError, match="exited with status 3") as caught:
        diffolve.minimize(objective, B2, workers=2, seed=1)
    result = caught.value.diffolve_result
    assert result.nfev >= 40 and result.fun == sph(result.x)
    wait_until(lambda: not any(is_alive(int(pid)) for pid in lines_of(tmp_path / "pids")))


def test_a_broken_executor_of_the_users_is_an_error_even_with_skip():
    with (
        ProcessPoolExecutor(1, mp_context=forking()) as executor,
        pytest.raises(WorkerError, match="ProcessPoolExecutor broke") as caught,
    ):
        objective = failing(lambda: os._exit(1))
        diffolve.minimize(objective, B2, workers=executor, on_error="skip", **SMALL)
    assert caught.value.diffolve_result.nfailed == 0


def test_timeout_ends_the_evaluation_and_its_subprocess(tmp_path):
    def hang():
        child = subprocess.Popen(SLEEPER, start_new_session=True)
        log(tmp_path / "pids", f"{child.pid}\n{os.getpid()}")
        child.wait()

    result = diffolve.minimize(failing(hang), B2, timeout=1, on_error="skip", workers=2, **SMALL)
    assert_same_failures(result, with_nan(**SMALL))
    pids = lines_of(tmp_path / "pids")
    assert len(pids) == 2 * result.nfailed
    wait_until(lambda: not any(is_alive(int(pid)) for pid in pids))


def test_timeout_raises_by_default_and_needs_no_workers():
    with pytest.raises(TimeoutError, match="0.2 s") as caught:
        diffolve.minimize(lambda x: time.sleep(600), B2, timeout=0.2)
    assert caught.value.diffolve_result.nfev == 0


def test_timeout_counts_neither_start_up_nor_queueing():
    class SlowToLoad:
        def __reduce__(self):
            return time.sleep, (1.2,)

    result = diffolve.minimize(
        lambda x, _: time.sleep(0.03) or sph(x), B2, args=(SlowToLoad(),), timeout=1, budget=40
    )
    assert result.nfev == 40 and result.nfailed == 0


def test_an_objective_that_a_worker_cannot_load_is_never_skipped():
    class Unloadable:
        def __reduce__(self):
            return __import__, ("no_such_simulator",)

    with pytest.raises(diffolve.ConfigError, match="cannot load.*no_such_simulator"):
        diffolve.minimize(sph, B2, args=(Unloadable(),), workers=2, on_error="skip")
