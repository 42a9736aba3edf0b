"""Local workers. Each has a pool of its own, so that a death is blamed on the right run."""

import contextlib
import queue
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import TypeAlias, TypeVar

from diffolve.evaluation.processes import open_pool
from diffolve.study.running.job import Job, perform
from diffolve.study.store import Outcome

_T = TypeVar("_T")
Finished: TypeAlias = Iterator[tuple[_T, Outcome]]
WORKER_DIED = Outcome(error="the worker process died during this run, twice")
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


class _Worker:
    """One process, started when first needed, and the jobs that it was given, oldest first."""

    def __init__(self) -> None:
        self.given: deque[tuple[int, Future[Outcome]]] = deque()
        self._stack = contextlib.ExitStack()
        self._pool: Executor | None = None

    def give(self, number: int, job: Job) -> Future[Outcome]:
        self._pool = self._pool or self._stack.enter_context(open_pool(1, env=_ONE_THREAD))
        try:
            future = self._pool.submit(perform, job)
        except BrokenExecutor as error:
            future = Future()
            future.set_exception(error)
        self.given.append((number, future))
        return future

    def close(self) -> None:
        self._stack.close()
        self._pool = None
        self.given.clear()


class LocalPool:
    def __init__(self, count: int) -> None:
        self._workers = [_Worker() for _ in range(count)]

    def run(self, items: Sequence[_T], job_of: Callable[[_T], Job]) -> Finished[_T]:
        """Each item with its outcome, as it finishes."""
        waiting = deque(range(len(items)))
        died_once: set[int] = set()
        news: queue.SimpleQueue[_Worker] = queue.SimpleQueue()

        def feed(worker: _Worker) -> None:
            # A second job hides the round trip, but near the end it would leave others idle.
            while waiting and len(worker.given) < 1 + (len(waiting) > 2 * len(self._workers)):
                number = waiting.popleft()
                future = worker.give(number, job_of(items[number]))
                future.add_done_callback(lambda _: news.put(worker))

        for worker in self._workers:
            feed(worker)
        while any(each.given for each in self._workers):
            worker = news.get()
            while worker.given and worker.given[0][1].done():
                number, future = worker.given.popleft()
                try:
                    yield items[number], future.result()
                except BrokenExecutor:
                    waiting.extendleft(unstarted for unstarted, _ in worker.given)
                    worker.close()
                    # One death may have come from outside, as when memory runs short.
                    if number in died_once:
                        yield items[number], WORKER_DIED
                    else:
                        died_once.add(number)
                        waiting.appendleft(number)
            feed(worker)

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            for worker in self._workers:
                stack.callback(worker.close)
