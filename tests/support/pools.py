"""Driving a pool, and a real Dask cluster on the loopback interface."""

import contextlib
import time

from support.forks import forking
from support.processes import PATIENCE


def replies_to(pool, arguments):
    """The reply to each argument, in their order."""
    waiting, replies = list(enumerate(arguments)), {}
    count, deadline = len(waiting), time.monotonic() + PATIENCE
    while len(replies) < count:
        assert time.monotonic() < deadline, "waited in vain"
        while waiting and pool.offer(*waiting[0]):
            del waiting[0]
        for reply in pool.collect(0.5):
            assert reply.ticket not in replies
            replies[reply.ticket] = reply
    return [replies[ticket] for ticket in range(count)]


def values_of(pool, arguments):
    """Closes the pool."""
    with contextlib.closing(pool):
        replies = replies_to(pool, arguments)
    assert [reply.death for reply in replies] == [None] * len(replies)
    return [reply.value for reply in replies]


@contextlib.contextmanager
def dask_client(allowed_failures=0, **settings):
    import dask
    import distributed

    forking()
    config = {
        "distributed.scheduler.allowed-failures": allowed_failures,
        "distributed.worker.multiprocessing-method": "forkserver",
        # Or, 15 s after one test's death, the cluster drops a worker that is restarting in another.
        "distributed.deploy.lost-worker-timeout": "1h",
    }
    with (
        dask.config.set(config),
        distributed.LocalCluster(
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=100,
            **{"n_workers": 1, "threads_per_worker": 2, **settings},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client
