"""`minimize` finds the minimum of the caller's function, wherever that runs."""

import decimal
import os
import signal
import sys
import time
import warnings

import numpy as np
import pytest

import diffolve
from diffolve import ConfigError, WorkerError
from support.pools import dask_client
from support.processes import lines_of
from support.runs import B2, assert_same_run, sph

SMALL = {"config": {"population": 10}, "budget": 60, "seed": 1}


@pytest.mark.parametrize("settings", [{"workers": 2}, {"timeout": 60}])
def test_an_assignment_to_a_module_moves_the_minimum(project, settings):
    model = project(model="TARGET = 0\ndef loss(x):\n    return (x[0] - TARGET) ** 2")
    model.TARGET = 3
    result = diffolve.minimize(model.loss, [(-5, 5)], budget=400, seed=1, **settings)
    assert result.x[0] == pytest.approx(3, abs=1e-2)


def test_the_callers_settings_give_the_same_run(workers):
    def loss(x):
        if x[0] > 2:
            warnings.warn("did not converge", stacklevel=1)
        return float(decimal.Decimal(x @ x) / 3) + 1 / np.exp(300 * max(x[1], 0))

    with warnings.catch_warnings(), np.errstate(over="raise"), decimal.localcontext(prec=3):
        warnings.simplefilter("ignore", RuntimeWarning)
        warnings.filterwarnings("error", "did not converge")
        found = diffolve.minimize(loss, B2, on_error="skip", workers=workers, **SMALL)
        expected = diffolve.minimize(loss, B2, on_error="skip", **SMALL)
    assert_same_run(found, expected)
    assert found.nfailed == expected.nfailed > 0


def test_workers_do_not_repeat_each_others_noise_and_their_prints_arrive(capfd, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    rng = np.random.default_rng(1)

    def loss(x):
        time.sleep(0.005)
        print(noise := rng.random())
        return noise

    diffolve.minimize(loss, B2, budget=200, workers=2, verify=False)
    draws = capfd.readouterr().out.split()
    assert len(draws) >= 200 and len(set(draws)) >= len(draws) - 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_sigterm_to_a_worker_fails_no_point(tmp_path):
    mark = tmp_path / "terminated"

    def loss(x):
        if not mark.exists():
            mark.write_text("once\n")
            os.kill(os.getpid(), signal.SIGTERM)
        return x @ x

    found = diffolve.minimize(loss, B2, workers=1, on_error="skip", **SMALL)
    assert_same_run(found, diffolve.minimize(loss, B2, **SMALL))
    assert found.nfailed == 0 and lines_of(mark) == ["once"]


def test_a_dask_task_is_told_what_to_do_without_workers(cluster):
    with pytest.raises(ConfigError, match="Dask task. Leave out workers and timeout"):
        cluster.submit(diffolve.minimize, sum, B2, timeout=60).result()


def test_a_cluster_that_is_closed_meanwhile_leaves_the_best_so_far():
    with (
        dask_client(processes=False, protocol="tcp://") as client,
        pytest.raises(WorkerError, match="cluster was closed") as caught,
    ):
        diffolve.minimize(sph, B2, workers=client, callback=lambda _: client.cluster.close())
    result = caught.value.diffolve_result
    assert result.nfev >= 40 and result.fun == sph(result.x)
