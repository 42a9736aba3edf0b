"""The workers of a study, which do its runs and evaluate its stored points.

Each worker holds all problems, and is sent a variant with each run. Every method here returns only
when its work has ended, so between two calls the workers are idle, and nothing disturbs a check.
"""

import contextlib
import functools
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from diffolve.errors import ConfigError, WorkerError
from diffolve.study.cases import StudyProblem
from diffolve.study.plan import Plan, Trial
from diffolve.study.running.job import Order, do_run, packed, perform
from diffolve.study.running.points import PointCheck, PointFinding
from diffolve.study.store import RunRecord
from diffolve.study.variants import Variant
from diffolve.workers.local import LocalPool
from diffolve.workers.pool import Pool

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.25
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
_WORKER_DIED = RunRecord(error="the worker process died during this run, twice")


@contextlib.contextmanager
def study_pool(plan: Plan, where: int | str) -> Iterator["StudyPool"]:
    """So many local processes, or the cluster of the Dask scheduler at this address."""
    problems = {c.info.name: packed(c.problem, "problem", c.info.name) for c in plan.cases}
    function = functools.partial(perform, problems)
    with (
        contextlib.closing(LocalPool(function, where, env=_ONE_THREAD, own_noise=False))
        if isinstance(where, int)
        else _dask_pool(function, where)
    ) as pool:
        yield StudyPool(pool, plan.folder, where)


class StudyPool:
    def __init__(self, pool: Pool, folder: Path, where: int | str) -> None:
        self._pool, self._folder = pool, folder
        # One death may come from outside, as when memory runs short. `DaskPool` has retried.
        self._retries_deaths = isinstance(where, int)
        self._methods: dict[Variant, bytes] = {}
        self.is_parallel = where != 1

    @property
    def width(self) -> int:
        """How many runs take place at once."""
        return self._pool.width

    def pack(self, variants: Sequence[Variant]) -> None:
        """Prepare variants for their way to the workers, and refuse one that cannot be sent."""
        for variant in variants:
            if variant not in self._methods:
                self._methods[variant] = packed(variant.method, "variant", variant.info.name)

    def ask(self, case: StudyProblem, check: PointCheck) -> PointFinding:
        """Have one worker do this check, alone."""
        order = Order(case.info.name, case.versions, self._folder, check)
        while not self._pool.offer(order, order):
            self._pool.collect(_POLL_SECONDS)
        while not (replies := self._pool.collect(_POLL_SECONDS)):
            pass
        (reply,) = replies
        return PointFinding(failure="the worker process died") if reply.death else reply.value

    def records(self, trials: Sequence[Trial]) -> list[RunRecord]:
        """Do these runs, and give their records in the same order."""
        ended: dict[Trial, RunRecord] = {}
        self.do(trials, ended.update)
        return [ended[trial] for trial in trials]

    def do(self, trials: Sequence[Trial], take: Callable[[dict[Trial, RunRecord]], None]) -> None:
        """Do these runs. `take` gets each record within half a second.

        A commit waits for the disk for longer than a short run takes, so such runs come together.
        """
        self.pack([trial.variant for trial in trials])
        waiting, left, last_taken = deque(trials), len(trials), -math.inf
        died: set[Trial] = set()
        ended: dict[Trial, RunRecord] = {}
        try:
            while left:
                while waiting and self._pool.offer(waiting[0], self._order(waiting[0])):
                    waiting.popleft()
                # After the offers, so that no worker waits for the disk.
                if ended and time.monotonic() - last_taken >= _POLL_SECONDS:
                    take(ended)
                    ended, last_taken = {}, time.monotonic()
                for reply in self._pool.collect(_POLL_SECONDS):
                    if reply.death and self._retries_deaths and reply.ticket not in died:
                        died.add(reply.ticket)
                        waiting.appendleft(reply.ticket)
                    else:
                        ended[reply.ticket] = _WORKER_DIED if reply.death else reply.value
                        left -= 1
        finally:
            if ended:
                take(ended)

    def _order(self, trial: Trial) -> Order:
        case, variant = trial.case, trial.variant
        method, info = self._methods[variant], case.info
        job = functools.partial(do_run, method, info.budget, trial.seed, info.errors_at)
        return Order(case.info.name, variant.versions_on(case), self._folder, job)


@contextlib.contextmanager
def _dask_pool(function: Callable[[Any], Any], where: str) -> Iterator[Pool]:
    import distributed

    from diffolve.workers.dask import DaskPool

    dask: Any = distributed
    try:
        # A client that is given a malformed address takes long to give up.
        dask.comm.get_address_host_port(where, strict=False)
        client = dask.Client(where, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot reach a Dask scheduler at {where!r}: {error}") from None
    # Workers may spend hours in a batch queue, and a study loses nothing by waiting.
    with (
        contextlib.closing(client),
        contextlib.closing(
            DaskPool(function, client, deserted_seconds=math.inf, own_noise=False)
        ) as pool,
    ):
        try:
            yield pool
        except WorkerError as error:
            raise ConfigError(f"{where}: {error}. Finished runs are kept.") from error
