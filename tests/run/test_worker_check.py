"""The caller checks that the workers compute its function, and harms no run by doing so."""

import functools
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.constants

import diffolve
from diffolve import Optimizer, WorkerError
from diffolve.compat import differential_evolution
from support.commands import diffolve as command
from support.commands import write
from support.noises import NOISES
from support.processes import lines_of, log, output_of
from support.runs import B2, sph

pytestmark = pytest.mark.slow

SMALL = {"budget": 200, "seed": 1}


def fall(x):
    return sph(x - scipy.constants.g / 10)


CALLS = {
    "minimize": lambda f, **k: diffolve.minimize(f, B2, **SMALL, **k),
    "maximize": lambda f, **k: diffolve.maximize(lambda x: -f(x), B2, **SMALL, **k),
    "asynchronous": lambda f, **k: diffolve.minimize(f, B2, asynchronous=True, **SMALL, **k),
    "constraint": lambda f, **k: diffolve.minimize(sph, B2, constraints=f, **SMALL, **k),
    "fit": lambda f, **k: diffolve.fit(lambda x: [f(x), x[0], 1], B2, **SMALL, **k),
    "pareto": lambda f, **k: diffolve.pareto(
        lambda x: (x[0], f(x)), B2, objectives=2, **SMALL, **k
    ),
    "compat": lambda f, **k: differential_evolution(
        f, B2, updating="deferred", maxiter=5, rng=1, **k
    ),
}


@pytest.mark.parametrize("call", CALLS)
def test_a_setting_that_does_not_reach_the_workers_is_found_early(call, monkeypatch):
    monkeypatch.setattr(scipy.constants, "g", 1.62)
    with pytest.raises(
        WorkerError, match=r"gave \S+ on a worker, but the calling process"
    ) as found:
        CALLS[call](fall, workers=2)
    assert 0 < found.value.diffolve_result.nfev < 100
    assert CALLS[call](fall, workers=2, verify=False).nfev >= 180


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("verify", [True, False])
def test_a_function_that_agrees_costs_two_evaluations_in_the_caller(call, verify, tmp_path):
    def noted(x):
        log(tmp_path / "pids", os.getpid())
        return sph(x)

    result = CALLS[call](noted, workers=2, verify=verify)
    pids = [*map(int, lines_of(tmp_path / "pids"))]
    assert (len(pids) - result.nfev, pids.count(os.getpid())) == (2 * verify, 2 * verify)


@pytest.mark.parametrize("isolation", [{"timeout": 20}, {"on_error": "skip", "workers": 1}])
def test_with_isolation_the_check_is_made_in_a_fork_of_the_caller(isolation, monkeypatch):
    here = []
    diffolve.minimize(lambda x: here.append(x) or sph(x), B2, **SMALL, **isolation)
    assert not here
    monkeypatch.setattr(scipy.constants, "g", 1.62)
    with pytest.raises(WorkerError, match="the calling process gets"):
        diffolve.minimize(fall, B2, **SMALL, **isolation)


def test_a_stale_cache_of_the_callers_is_found(tmp_path):
    @functools.cache
    def centre():
        return float((tmp_path / "centre").read_text())

    (tmp_path / "centre").write_text("1")
    centre()
    (tmp_path / "centre").write_text("2")
    with pytest.raises(WorkerError, match="a cache that was filled earlier"):
        diffolve.minimize(lambda x: sph(x - centre()), B2, workers=2, **SMALL)


def test_the_order_of_a_set_is_the_callers_or_an_error(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    script = """
        import diffolve
        AIMS = dict(zip("abcdefgh", range(-4, 4)))
        def loss(x):
            return sum((value - AIMS[name]) ** 2 for value, name in zip(x, {*"abcdefgh"}))
        try:
            result = diffolve.minimize(loss, [(-5, 5)] * 8, budget=400, workers=2)
            print(result.fun == loss(result.x))
        except diffolve.WorkerError as error:
            print("order of a set" in str(error))
    """
    assert output_of(tmp_path, script).strip() == "True"


def test_a_wrong_answer_loses_nothing_and_is_not_returned_by_the_next_call(tmp_path, monkeypatch):
    def near_the_end(x):
        return sph(x) + (scipy.constants.g / 100 if sph(x) < 1e-2 else 0.1)

    monkeypatch.setattr(scipy.constants, "g", 1.62)
    call = {"budget": 1000, "seed": 1, "workers": 2, "checkpoint": tmp_path / "run"}
    for _ in range(2):
        with pytest.raises(WorkerError) as found:
            diffolve.minimize(near_the_end, B2, **call)
        assert found.value.diffolve_result.nfev == 1000
    assert Optimizer.load(tmp_path / "run").result().fun == found.value.diffolve_result.fun


def test_the_checkpoint_is_saved_before_the_caller_evaluates(tmp_path):
    caller, saved = os.getpid(), []

    def looking(x):
        if os.getpid() == caller:
            saved.append(Optimizer.load(tmp_path / "run").nfev)
        return sph(x)

    diffolve.minimize(looking, B2, workers=2, checkpoint=tmp_path / "run", **SMALL)
    assert saved == [40, 200]


@pytest.mark.parametrize("asynchronous", [False, 3])
def test_a_fixed_scratch_file_stays_safe_with_a_timeout(asynchronous, tmp_path, caplog):
    def exclusive(x):
        (tmp_path / "scratch").touch(exist_ok=False)
        time.sleep(0.002)
        (tmp_path / "scratch").unlink()
        return sph(x)

    result = diffolve.minimize(exclusive, B2, timeout=20, asynchronous=asynchronous, **SMALL)
    assert (result.nfev, result.nfailed, caplog.messages) == (200, 0, [])


def test_the_check_never_adds_to_the_evaluations_that_run_at_once():
    seats = threading.BoundedSemaphore(2)

    def seated(x):
        assert seats.acquire(blocking=False)
        time.sleep(0.001)
        seats.release()
        return sph(x)

    with ThreadPoolExecutor(2) as threads:
        assert diffolve.minimize(seated, B2, workers=threads, asynchronous=6, **SMALL).nfev == 200


@pytest.mark.parametrize("mishap", ["raises", "dies", "hangs"])
def test_a_function_that_runs_only_on_workers_is_checked_there_with_a_warning(mishap, caplog):
    caller = os.getpid()

    def remote(x):
        if caller in (os.getpid(), os.getppid()):
            if mishap == "dies":
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(60 * (mishap == "hangs"))
            raise FileNotFoundError("the data is on the cluster")
        return sph(x)

    settings = {"raises": {"workers": 2}, "dies": {"workers": 2, "on_error": "skip"}}
    result = diffolve.minimize(remote, B2, **settings.get(mishap, {"timeout": 2}), **SMALL)
    assert result.fun == sph(result.x) and result.nfailed == 0
    assert ["on one worker" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("seed", range(3))
def test_an_objective_that_crashes_at_random_is_survived(seed):
    def fragile(x):
        if os.urandom(1)[0] < 64:
            os.kill(os.getpid(), signal.SIGKILL)
        return sph(x)

    result = diffolve.minimize(fragile, B2, budget=50, seed=seed, workers=1, on_error="skip")
    assert result.nfev == 50 and result.fun == sph(result.x)


@pytest.mark.parametrize("noise", NOISES)
def test_noise_raises_no_alarm(noise):
    for seed in range(10):
        call = {"args": (np.random.default_rng(seed),), "budget": 200, "seed": seed}
        assert diffolve.minimize(NOISES[noise], B2, workers=2, **call).nfev == 200


def test_the_command_line_checks_its_workers_unless_told_not_to(tmp_path):
    model = """
        import scipy.constants
        scipy.constants.g = 1.62
        def loss(x):
            return (x[0] - scipy.constants.g / 10) ** 2
    """
    write(tmp_path / "model.py", model)
    flags = "run", f"{tmp_path}/model.py:loss", "--set", "bounds=[[-5, 5]]", "--budget", 80
    assert "WorkerError" in command(*flags, "--workers", 2, status=1, COLUMNS="200").stderr
    assert "nfev: 80" in command(*flags, "--workers", 2, "--no-verify", COLUMNS="200").stdout


@pytest.mark.parametrize("misfit", [0, 0.01])
def test_matrix_products_in_single_precision_raise_no_alarm(misfit):
    model = np.random.default_rng(0).normal(size=(6, 200)).astype(np.float32)
    data = model.sum(axis=0) + misfit * np.cos(np.arange(200))

    def loss(x):
        return sph((x.astype(np.float32) @ model).astype(float) - data)

    call = {"vectorized": True, "workers": 2, "budget": 6000, "config": "lshade", "seed": 0}
    assert diffolve.minimize(loss, [(-5, 5)] * 6, **call).fun < 0.02
