"""Workers change the speed of a run and nothing else."""

import os
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import LinearConstraint

import diffolve
from diffolve import Choice, ConfigError, Integer, Real
from support.forks import forking
from support.processes import is_alive, lines_of, log
from support.runs import B2, assert_same_run, never_called, rastrigin, sph


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, mp_context=forking()) as executor:
        yield executor


@pytest.fixture(params=["number", "processes", "threads"])
def workers(request):
    if request.param == "threads":
        with ThreadPoolExecutor(3) as executor:
            yield executor
    else:
        yield 2 if request.param == "number" else request.getfixturevalue("processes")


@pytest.mark.parametrize(
    "workers, vectorized",
    [("number", False), ("number", True), ("processes", True), ("threads", False)],
    indirect=["workers"],
)
def test_closures_and_constraints_give_the_same_bits(workers, vectorized):
    centre = np.array([0.5, 1.5, -1.0])

    def solve(workers):
        return diffolve.maximize(
            lambda x, scale: -scale * rastrigin(x - centre),
            [(-5, 5)] * 3,
            args=(3.0,),
            constraints=[lambda x: 1 - x[..., 0], LinearConstraint([[0, 1, 1]], 0.5, 0.5)],
            config="lshade",
            budget=503,
            seed=1,
            vectorized=vectorized,
            workers=workers,
        )

    assert_same_run(solve(workers), solve(1))


def test_matrix_products_round_alike_in_pieces():
    rotation = np.random.default_rng(0).normal(size=(30, 30))

    def solve(workers):
        return diffolve.minimize(
            lambda x: (x @ rotation) ** 2 @ abs(rotation[0]),
            [(-5, 5)] * 30,
            config={"population": 50},
            budget=2021,
            seed=1,
            vectorized=True,
            workers=workers,
        )

    with ThreadPoolExecutor(3) as executor:
        found, expected = solve(executor), solve(None)
    np.testing.assert_array_equal(found.population, expected.population)
    # How BLAS blocks its rows depends on the processor, so the last digits may still differ.
    np.testing.assert_allclose(found.population_values, expected.population_values, rtol=1e-14)


def test_named_variables_reach_the_workers(workers):
    bounds = {"rate": Real(1e-3, 1, log=True), "n": Integer(1, 9), "f": Choice([abs, lambda v: 2])}

    def solve(workers):
        return diffolve.minimize(
            lambda p: p["f"](p["n"] - 4) + p["rate"], bounds, budget=200, seed=2, workers=workers
        )

    assert_same_run(solve(workers), solve(None))


def test_our_workers_share_the_work_and_are_gone_afterwards(tmp_path):
    def objective(x):
        log(tmp_path / "pids", os.getpid())
        if len(set(lines_of(tmp_path / "pids"))) < 2:
            threading.Event().wait(0.2)
        return sph(x)

    diffolve.minimize(objective, B2, budget=300, workers=2, verify=False)
    calls = lines_of(tmp_path / "pids")
    pids = set(map(int, calls))
    assert len(calls) == 300 and len(pids) == 2 and os.getpid() not in pids
    assert not any(map(is_alive, pids))


def test_the_users_executor_stays_open_even_after_an_error(processes):
    with pytest.raises(ZeroDivisionError):
        diffolve.minimize(lambda x: 1 / 0, B2, workers=processes)
    assert processes.submit(abs, -3).result() == 3


@pytest.mark.parametrize(
    "workers, noise", [("number", 0), ("processes", 0), ("threads", 1e-6)], indirect=["workers"]
)
def test_evaluations_that_share_a_scratch_file_are_found_out(workers, noise, tmp_path):
    def objective(x, name):
        scratch = tmp_path / (name or f"{os.getpid()} {threading.get_ident()}")
        scratch.write_text(f"{sph(x):30}")
        threading.Event().wait(0.02)
        return float(scratch.read_text() or 99) + noise * np.random.default_rng().normal()

    call = {"config": {"population": 10}, "budget": 30, "seed": 1, "workers": workers}
    assert diffolve.minimize(objective, B2, args=(None,), **call).nfev == 30
    found = []
    for seed in range(6):  # the best point may have had the file to itself
        try:
            result = diffolve.minimize(objective, B2, args=("scratch",), **call | {"seed": seed})
            assert result.fun == pytest.approx(sph(result.x), abs=0.01)
        except diffolve.WorkerError as error:
            found.append(error)
            break
    assert "share a scratch file" in str(found[0]) and found[0].diffolve_result.nfev in (10, 30)


def test_the_objectives_exception_carries_the_best_finished_value(workers, tmp_path):
    class Diverged(Exception):
        def __init__(self, step, lock):
            super().__init__(f"diverged at step {step}")
            self.step, self.lock = step, lock

    def objective(x):
        if sph(x) < 0.01:
            raise Diverged(7, threading.Lock())
        log(tmp_path / "values", float(sph(x)))
        return sph(x)

    with pytest.raises(Diverged, match="diverged at step 7") as caught:
        diffolve.minimize(objective, B2, seed=3, workers=workers)
    with pytest.raises(Diverged) as alone:
        diffolve.minimize(lambda x: objective(x) if sph(x) < 0.01 else sph(x), B2, seed=3)
    result, values = caught.value.diffolve_result, [*map(float, lines_of(tmp_path / "values"))]
    assert caught.value.step == 7
    assert result.nit == alone.value.diffolve_result.nit > 0
    assert result.fun == sph(result.x) and result.fun in values
    assert result.fun <= min(values[: 40 * (result.nit + 1)])


def test_a_function_for_scipys_layout_is_caught_when_the_pieces_would_be_square():
    with ThreadPoolExecutor(2) as executor, pytest.raises(ValueError, match="transpose"):
        diffolve.minimize(
            lambda x: (x**2).sum(axis=0),
            [(-1, 1)] * 20,
            config={"population": 40},
            vectorized=True,
            workers=executor,
        )


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"workers": 2, "config": {"update": "immediate"}}, "'immediate' evaluates few points"),
        ({"workers": 0}, "workers must be 1 or more"),
        ({"workers": 2.5}, "whole number"),
        ({"workers": True}, "whole number"),
        ({"workers": map}, "executor or a Dask client"),
        ({"workers": 2, "args": ((n for n in [1]),)}, "cannot (send|load)"),
        ({"on_error": "skipp"}, "skip"),
        ({"timeout": 0}, "timeout"),
        ({"timeout": "1"}, "timeout"),
        ({"timeout": 1, "workers": ThreadPoolExecutor()}, "cannot be enforced"),
        ({"cache": 100}, "cache"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ConfigError, match=message):
        diffolve.minimize(never_called, B2, **settings)
