"""Runs on a real Dask cluster, and what can go wrong there."""

import contextlib
import os
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import diffolve
from diffolve import WorkerError
from diffolve.config.references import load_reference
from diffolve.workers.choose import open_pool
from diffolve.workers.dask import DaskPool
from support.pools import dask_client, replies_to, values_of
from support.runs import B2, assert_same_run, never_called

SMALL = {"config": {"population": 10}, "budget": 50, "seed": 1}
IN_THIS_PROCESS = {"processes": False, "protocol": "tcp://", "allowed_failures": 3}


def test_deaths_while_the_function_arrives_blame_no_job(cluster, tmp_path):
    def arrive(folder):
        if (deaths := len(os.listdir(folder))) < 2:
            open(os.path.join(folder, str(deaths)), "w").close()
            os._exit(1)

    class Deadly:
        def __reduce__(self):
            return arrive, (str(tmp_path),)

    deadly = Deadly()
    assert values_of(DaskPool(lambda n: deadly or n, cluster), range(8)) == list(range(8))
    assert len(os.listdir(tmp_path)) == 2


def test_two_pools_on_one_worker_keep_their_own_modules(cluster, project):
    model = project(
        model="""
            import time

            def loss(_):
                time.sleep(0.01)
                import model
                return model.N
        """
    )
    pools = [DaskPool(model.loss, cluster) for model.N in (1, 2)]
    with ThreadPoolExecutor(2) as callers:
        assert list(callers.map(values_of, pools, [range(9)] * 2)) == [[1] * 9, [2] * 9]


@pytest.mark.parametrize("part", ["cluster", "client"])
def test_a_closed_cluster_is_an_error(part):
    with (
        dask_client(**IN_THIS_PROCESS) as client,
        contextlib.closing(open_pool(time.sleep, client)) as pool,
    ):
        replies_to(pool, [0])
        assert all(pool.offer(f"early {n}", 0.1) for n in range(6))
        (client.cluster if part == "cluster" else client).close()
        with pytest.raises(WorkerError, match="cluster was closed"):
            while True:
                pool.offer("late", 0)
                pool.collect(0.1)


def test_a_wait_for_workers_is_shown_and_ends(caplog):
    with dask_client(**IN_THIS_PROCESS) as client:
        pool = DaskPool(abs, client, deserted_seconds=1.5)
        replies_to(pool, [0])
        client.cluster.scale(0)
        with pytest.raises(WorkerError, match="lost its last worker"):
            while True:
                replies_to(pool, [0])
        pool.close()
    assert caplog.messages.count("The Dask cluster has no workers; waiting for one") == 1


def test_files_that_the_workers_cannot_import_give_the_same_bits(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    (tmp_path / "dask_test_shapes.py").write_text("def bowl(x): return float(x @ x)")
    (tmp_path / "model.py").write_text(
        "import dask_test_shapes\ndef loss(x, data): return dask_test_shapes.bowl(x - data[1])"
    )
    loss = load_reference(f"{tmp_path}/model.py:loss")
    settings = {"args": (np.arange(1e5),), "constraints": [lambda x: x[0]], **SMALL}
    found = diffolve.minimize(loss, B2, workers=cluster, **settings)
    assert_same_run(found, diffolve.minimize(loss, B2, **settings))
    assert cluster.submit(abs, -2).result() == 2


def test_an_asynchronous_run_goes_on_past_a_slow_point(cluster, tmp_path):
    slow = diffolve.Optimizer(B2, **SMALL).ask()[1].tolist()

    def objective(x):
        # It ends only after three populations' worth of other points.
        while x.tolist() == slow and len(os.listdir(tmp_path)) < 30:
            time.sleep(0.01)
        (tmp_path / uuid.uuid4().hex).touch()
        return diffolve.Evaluation(x @ x, inequalities={"right": -x[0]}, outputs={"x": x[0]})

    found = diffolve.minimize(objective, B2, workers=cluster, asynchronous=True, **SMALL)
    assert found.nfev == len(os.listdir(tmp_path)) - 2 == 50  # the caller checks two points
    assert found.fun == found.x @ found.x and found.outputs == {"x": found.x[0]}


def test_timeout_is_refused(cluster):
    with pytest.raises(diffolve.ConfigError, match="cannot be enforced on your Client"):
        diffolve.minimize(never_called, B2, workers=cluster, timeout=1)
