"""A real Dask cluster on the loopback interface."""

import os
import sys
import time
import uuid

import numpy as np
import pytest

import diffolve
from diffolve import WorkerError
from diffolve.config.references import load_reference
from support.runs import B2, assert_same_run, never_called, sph

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    "silence_logs": 100,
}
SMALL = {"config": {"population": 10}, "budget": 50, "seed": 1}


@pytest.fixture(scope="module")
def client():
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(n_workers=1, threads_per_worker=3, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_files_that_the_workers_cannot_import_give_the_same_bits(client, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    (tmp_path / "dask_test_shapes.py").write_text("def bowl(x): return float(x @ x)")
    (tmp_path / "model.py").write_text(
        "import dask_test_shapes\ndef loss(x, data): return dask_test_shapes.bowl(x - data[1])"
    )
    loss = load_reference(f"{tmp_path}/model.py:loss")
    settings = {"args": (np.arange(1e5),), "constraints": [lambda x: x[0]], **SMALL}
    found = diffolve.minimize(loss, B2, workers=client, **settings)
    assert_same_run(found, diffolve.minimize(loss, B2, **settings))
    assert client.submit(abs, -2).result() == 2


def test_an_exception_comes_back_as_itself(client):
    with pytest.raises(ZeroDivisionError) as caught:
        diffolve.minimize(lambda x: 1 / 0, B2, workers=client)
    assert caught.value.diffolve_result.nfev == 0


def test_a_point_that_kills_workers_fails_alone(client):
    guilty = diffolve.Optimizer(B2, **SMALL).ask()[1].tolist()

    def objective(x):
        if x.tolist() == guilty:
            os._exit(1)
        return float(x @ x)

    found = diffolve.minimize(objective, B2, workers=client, on_error="skip", **SMALL)
    expected = diffolve.minimize(lambda x: np.nan if x.tolist() == guilty else x @ x, B2, **SMALL)
    assert_same_run(found, expected)
    assert found.nfailed == 1


def test_an_asynchronous_run_goes_on_past_a_slow_point(client, tmp_path):
    slow = diffolve.Optimizer(B2, **SMALL).ask()[1].tolist()

    def objective(x):
        # It ends only after three populations' worth of other points.
        while x.tolist() == slow and len(os.listdir(tmp_path)) < 30:
            time.sleep(0.01)
        (tmp_path / uuid.uuid4().hex).touch()
        return diffolve.Evaluation(x @ x, inequalities={"right": -x[0]}, outputs={"x": x[0]})

    found = diffolve.minimize(objective, B2, workers=client, asynchronous=True, **SMALL)
    assert found.nfev == len(os.listdir(tmp_path)) == 50
    assert found.fun == found.x @ found.x and found.outputs == {"x": found.x[0]}


def test_timeout_is_refused(client):
    with pytest.raises(diffolve.ConfigError, match="cannot be enforced on your Client"):
        diffolve.minimize(never_called, B2, workers=client, timeout=1)


def test_a_cluster_that_loses_all_workers_for_good_is_an_error(monkeypatch):
    from diffolve.workers.dask import DaskPool

    monkeypatch.setitem(DaskPool.__init__.__kwdefaults__, "deserted_seconds", 0.1)
    with (
        # With the fixture's 0, a job that is on the worker as it leaves would count as its killer.
        dask.config.set({"distributed.scheduler.allowed-failures": 3}),
        distributed.LocalCluster(
            n_workers=1, processes=False, protocol="tcp://", **LOOPBACK
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        pytest.raises(WorkerError, match="lost its last worker") as caught,
    ):
        diffolve.minimize(sph, B2, workers=client, callback=lambda _: cluster.scale(0))
    assert caught.value.diffolve_result.nfev >= 80
