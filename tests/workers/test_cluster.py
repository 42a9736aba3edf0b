"""What can go wrong on a Dask cluster."""

import contextlib
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from diffolve import WorkerError
from diffolve.workers.choose import open_pool
from diffolve.workers.dask import DaskPool
from support.pools import dask_client, replies_to, values_of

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
