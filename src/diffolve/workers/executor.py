"""The pool on a `concurrent.futures` executor of the user's, which stays open and unchanged.

Each process of the executor keeps the last few functions that it was sent. A large function is
sent only after a worker has answered that it lacks it. Modules and warning filters belong to a
whole process, so the threads of one process run the jobs of one pool at a time.
"""

import contextlib
import contextvars
import math
import os
import queue
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

from diffolve.errors import ConfigError, WorkerError
from diffolve.workers.calls import Receiver, Sender, greeting
from diffolve.workers.pool import Reply

_SMALL_BYTES = 1 << 15
_KEPT_RECEIVERS = 4


class ExecutorPool:
    _HOST_DRAWS = False

    def __init__(
        self, function: Callable[[Any], Any], executor: Executor, own_noise: bool = True
    ) -> None:
        known = getattr(executor, "_max_workers", None)
        self.width: int = known or os.cpu_count() or 1
        self._room = 2 * known if known else math.inf
        self._function, self._executor = function, executor
        self._context = contextvars.copy_context()  # holds NumPy's and decimal's settings
        shares_memory = type(executor).submit is ThreadPoolExecutor.submit
        self._sender = None if shares_memory else Sender(function, own_noise, self._HOST_DRAWS)
        self._key = uuid.uuid4().hex
        self._jobs: dict[Future[Any], tuple[Any, Any]] = {}
        self._ended: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        self._replies: list[Reply] = []
        """Replies not yet collected. They are kept here so that a later job's error loses none."""

    def offer(self, ticket: Any, argument: Any) -> bool:
        if len(self._jobs) >= self._room:
            return False
        if self._sender is None:
            self._submit(ticket, argument, self._call, argument)
        else:
            request, data = self._sender.request(argument), self._sender.data
            small = data if len(data) < _SMALL_BYTES else None
            self._submit(ticket, request, serve, self._key, small, request)
        return True

    def collect(self, patience: float) -> list[Reply]:
        with contextlib.suppress(queue.Empty):
            patience = patience if self._jobs and not self._replies else 0
            while True:
                self._replies += self._reply(self._ended.get(timeout=patience))
                patience = 0
        replies, self._replies = self._replies, []
        return replies

    def _reply(self, future: Future[Any]) -> list[Reply]:
        ticket, request = self._jobs.pop(future)
        try:
            answer = future.result()
        except Exception as error:
            return self._lost(ticket, request, error)
        if self._sender is None:
            if answer[1] is not None:
                raise answer[1]
            return [Reply(ticket, answer[0])]
        if answer is None:
            self._submit(ticket, request, serve, self._key, self._sender.data, request)
            return []
        return [Reply(ticket, self._sender.value(answer))]

    def close(self) -> None:
        for future in self._jobs:
            future.cancel()

    def _call(self, argument: Any) -> tuple[Any, BaseException | None]:
        try:
            return self._context.copy().run(self._function, argument), None
        except BaseException as error:
            return None, error

    def _submit(self, ticket: Any, request: Any, *call: Any) -> None:
        try:
            future = self._executor.submit(*call)
        except Exception as error:  # `collect` raises it, after the jobs that have already ended
            future = Future()
            future.set_exception(error)
        self._jobs[future] = ticket, request
        future.add_done_callback(self._ended.put)

    def _lost(self, ticket: Any, request: bytes, error: Exception) -> list[Reply]:
        raise WorkerError(
            f"your {type(self._executor).__name__} broke or was shut down ({error!r}), and only "
            'its owner can replace it. With workers as a number, on_error="skip" survives a death.'
        ) from error


class _Process:
    """What an executor's process keeps between jobs."""

    def __init__(self) -> None:
        self.receivers: dict[str, Receiver] = {}
        self.key: str | None = None
        self.jobs = 0
        self.turn = threading.Condition()
        self.undo = contextlib.ExitStack()

    @contextlib.contextmanager
    def serving(self, key: str, data: bytes | None) -> Iterator[Receiver | None]:
        """Wait for this pool's turn, and yield its installed receiver, or None if it has none."""
        with self.turn:
            self.turn.wait_for(lambda: not self.jobs or self.key == key)
            if key not in self.receivers and data is not None:
                self.receivers[key] = Receiver(data)
                if len(self.receivers) > _KEPT_RECEIVERS:
                    del self.receivers[next(iter(self.receivers))]
            if (receiver := self.receivers.get(key)) and not self.jobs:
                self.undo.enter_context(receiver.installed())
            self.key, self.jobs = key if receiver else None, self.jobs + 1
        try:
            yield receiver
        finally:
            with self.turn:
                self.jobs -= 1
                if not self.jobs:
                    self.undo.close()
                    self.turn.notify_all()


process = _Process()


def serve(key: str, data: bytes | None, request: bytes, announce: Any = None) -> bytes | None:
    """Answer one job on a worker, or return None if the worker lacks the function and needs `data`.

    `announce` is called when the function has been loaded, just before the job begins.
    """
    try:
        with process.serving(key, data) as receiver:
            if receiver is None:
                return None
            if announce:
                announce()
            with receiver.settings.in_thread():
                return receiver.answer(request)
    except ConfigError as error:
        return greeting(error)
