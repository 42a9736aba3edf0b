"""Pools that belong to the user: `concurrent.futures` executors and Dask clients."""

import math
import os
import queue
import time
import warnings
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from typing import Any

from diffolve.authoring.arrays import Floats, Rows
from diffolve.errors import WorkerError
from diffolve.evaluation.jobs import JOB_SECONDS, Blame, Mailed, Report, run_job
from diffolve.evaluation.shipping import Parcel
from diffolve.space.task import Task

_SMALL_BYTES = 1 << 15
_CENSUS_SECONDS = 1.0
DESERTED_SECONDS = 120.0


class ExecutorPool:
    """A large task goes only to the workers that turn out to lack it."""

    job_seconds = JOB_SECONDS

    def __init__(self, task: Task, executor: Executor, *, remote: bool = False) -> None:
        self.width: int = getattr(executor, "_max_workers", None) or os.cpu_count() or 1
        self._executor = executor
        self._task = task
        shares_memory = type(executor).submit is ThreadPoolExecutor.submit
        remote = remote or not hasattr(executor, "_processes")
        self._parcel = None if shares_memory else Parcel(task, remote=remote)
        self._jobs: dict[Future[Any], tuple[Rows, Floats]] = {}
        self._ended: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()

    def offer(self, rows: Rows, points: Floats) -> bool:
        self._submit(rows, points, insist=False)
        return True

    def collect(self, patience: float) -> list[tuple[Rows, Report]]:
        try:
            future = self._ended.get(timeout=patience)
        except queue.Empty:
            return []
        rows, points = self._jobs.pop(future)
        try:
            answer = future.result()
        except Exception as error:
            return [(rows, self._lost(error))]
        if answer is None:
            self._submit(rows, points, insist=True)
            return []
        return [(rows, answer.received() if isinstance(answer, Mailed) else answer)]

    def close(self) -> None:
        for future in self._jobs:
            future.cancel()

    def _submit(self, rows: Rows, points: Floats, insist: bool) -> None:
        future: Future[Any]
        try:
            if self._parcel is None:
                future = self._executor.submit(run_job, self._task, points, self.job_seconds)
            else:
                parcel = self._enclosure(self._parcel, insist)
                future = self._executor.submit(_run_parcel, parcel, points, self.job_seconds)
        except BrokenExecutor as error:
            future = Future()
            future.set_exception(error)
        self._jobs[future] = rows, points
        future.add_done_callback(self._ended.put)

    def _enclosure(self, parcel: Parcel[Task], insist: bool) -> Any:
        return parcel if insist or len(parcel.data or b"") < _SMALL_BYTES else parcel.label()

    def _lost(self, error: Exception) -> Report:
        if not isinstance(error, BrokenExecutor):
            return Report(error=error)
        death = WorkerError(
            f"your {type(self._executor).__name__} broke, as it does when a worker dies, and only "
            'its owner can replace it. With workers as a number, on_error="skip" survives that.'
        )
        death.__cause__ = error
        return Report(error=death)


class DaskPool(ExecutorPool):
    """The scheduler holds the task, and hands it to each worker once, latecomers too."""

    def __init__(self, task: Task, client: Any) -> None:
        super().__init__(task, client.get_executor(pure=False), remote=True)
        self._client = client
        self._held: Any = None
        self._census_at = -math.inf
        self._manned_at = math.inf

    def offer(self, rows: Rows, points: Floats) -> bool:
        self._count_workers()
        return super().offer(rows, points)

    def collect(self, patience: float) -> list[tuple[Rows, Report]]:
        self._count_workers()
        return super().collect(patience)

    def close(self) -> None:
        super().close()
        self._held = None

    def _count_workers(self) -> None:
        now = time.monotonic()
        if now - self._census_at < _CENSUS_SECONDS:
            return
        threads = sum(self._client.nthreads().values())
        self._census_at, self.width = now, threads or self.width
        if threads:
            self._manned_at = now
        elif now - self._manned_at > DESERTED_SECONDS:
            raise WorkerError(
                f"the Dask cluster lost its last worker {DESERTED_SECONDS:g} s ago, "
                "and no other has joined"
            )

    def _enclosure(self, parcel: Parcel[Task], insist: bool) -> Any:
        if self._held is None:
            # Not scattered: scattered data is gone for good with the workers that held it.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._held = self._client.submit(_same, parcel, pure=False)
        return self._held

    def _lost(self, error: Exception) -> Report:
        from distributed import KilledWorker

        if not isinstance(error, KilledWorker):
            return Report(error=error)
        death = WorkerError("Dask workers died, each time during the same evaluation")
        death.__cause__ = error
        return Report(error=death, blame=Blame.WORKER)


def _same(parcel: Parcel[Task]) -> Parcel[Task]:
    return parcel


def _run_parcel(parcel: Parcel[Task], points: Floats, seconds: float) -> Mailed | None:
    task = parcel.open()
    # A copy, because points may arrive read-only, and a retry must find them unchanged.
    return None if task is None else Mailed.of(run_job(task, points.copy(), seconds))
