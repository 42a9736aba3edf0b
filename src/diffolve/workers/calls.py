"""Turns jobs and their answers into bytes and back, for every kind of pool.

A `Sender` stays with the pool, and each worker process builds one `Receiver` from `Sender.data`.
Whatever the function returns or raises comes back inside the answer, so an exception from a pipe or
an executor is never the function's. Classes that went by value come back as the caller's own.
"""

import contextlib
import io
import itertools
import pickle
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle

from diffolve.errors import ConfigError, traceback_text
from diffolve.workers.generators import GLOBAL_GENERATORS
from diffolve.workers.pool import Reply
from diffolve.workers.shipping import Unpacked, pack

JOB_REPEATED = b""
"""What a local worker sends when it begins its job again, so that the timeout starts anew."""
_MOST_EARLY_DEATHS = 8
_pool_numbers = itertools.count()


class RemoteTraceback(Exception):
    """Shows where on a worker an exception came from."""


class Sender:
    """The caller's end of a pool: packs the function and its arguments, and reads the answers.

    With `own_noise`, each request names a stream for the generators that its job advances.
    `host_draws` says that the workers' processes draw from `random` themselves, as Dask's do.
    """

    def __init__(
        self, function: Callable[[Any], Any], own_noise: bool, host_draws: bool = False
    ) -> None:
        self._host_draws = host_draws
        self._classes: list[type] = []
        self.data = pack(function, classes=self._classes)
        # Two pools in a row may get the generators in the same states, and must not share noise.
        first_stream = next(_pool_numbers) << 64
        self._streams = itertools.count(first_stream) if own_noise else itertools.repeat(None)
        self._early_deaths, self._any_survived = 0, False

    def request(self, argument: Any) -> bytes:
        # All workers begin with the same draws. If every job dies, those may be what kills them.
        move_first = self._early_deaths >= _MOST_EARLY_DEATHS
        return pickle.dumps(
            (argument, next(self._streams), move_first, self._host_draws), pickle.HIGHEST_PROTOCOL
        )

    def note(self, replies: list[Reply]) -> None:
        """Count the jobs that die before any has survived."""
        for reply in replies:
            self._any_survived |= reply.death is None
            self._early_deaths += not self._any_survived

    def value(self, answer: bytes) -> Any:
        """Return the function's value from a worker's answer, or raise the function's exception."""
        value, error = _loads(answer, self._classes)
        if error is not None:
            raise error
        return value


class Receiver(Unpacked):
    """A worker's end of a pool: holds the function, and answers requests."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data, mix_in_state=True)

    def answer(self, request: bytes, on_repeat: Callable[[], None] = lambda: None) -> bytes:
        """Call the function. Use this within `installed` and `settings.in_thread`.

        A job that is the first to advance a generator drew the same noise as on any other worker.
        It is therefore done again, after a call of `on_repeat`.
        """
        try:
            argument, stream, move_first, host_draws = pickle.loads(request)
            if stream is None:
                return _dumps((self.content(argument), None), self.classes)
            self.generators.add(GLOBAL_GENERATORS)
            if move_first:
                self.generators.move_all(stream)
            value = self.content(argument)
            hosts_own = GLOBAL_GENERATORS[1] if host_draws else None
            while any(each is not hosts_own for each in self.move_advanced_generators(stream)):
                on_repeat()
                value = self.content(pickle.loads(request)[0])  # anew, as the call may change it
            return _dumps((value, None), self.classes)
        except BaseException as error:
            return _dumps((None, error), self.classes)
        finally:
            for output in (sys.stdout, sys.stderr):
                with contextlib.suppress(AttributeError, OSError, ValueError):  # none, or closed
                    output.flush()


def serve_pipe(pipe: Connection) -> None:
    """Run a local worker: load the function, send a `greeting`, and answer jobs until the end."""
    # The caller handles Ctrl-C. SIG_IGN would be inherited by the programs that a job starts.
    signal.signal(signal.SIGINT, lambda *_: None)
    if isinstance(sys.stdout, io.TextIOWrapper):  # so that a kill loses no line
        sys.stdout.reconfigure(line_buffering=True)
    with contextlib.suppress(EOFError, ConnectionError):  # the caller is gone
        try:
            receiver = Receiver(pipe.recv_bytes())
        except ConfigError as error:
            pipe.send_bytes(greeting(error))
            return
        pipe.send_bytes(greeting())
        with receiver.installed(), receiver.settings.in_thread():
            while request := pipe.recv_bytes():
                pipe.send_bytes(receiver.answer(request, lambda: pipe.send_bytes(JOB_REPEATED)))


def greeting(error: BaseException | None = None) -> bytes:
    """The message by which a worker says that it has loaded the function, or why it could not."""
    return _dumps((None, error), [])


class _AnswerPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes a class that came by value as its index, and an exception with its traceback."""

    dispatch_table = dict(cloudpickle.Pickler.dispatch_table)  # quicker than its chain of maps
    classes: list[type]
    whole: object
    """The exception that `_packed_error` is pickling, which must not be packed once more."""

    def persistent_id(self, item: Any) -> Any:
        if isinstance(item, type):
            return self.classes.index(item) if item in self.classes else None
        if isinstance(item, BaseException) and item is not self.whole:
            return _packed_error(item, self.classes), traceback_text(item)
        return None

    def reducer_override(self, item: Any) -> Any:
        if item is self.whole:  # Dask registers another reducer, which drops an exit's code
            return item.__reduce__()
        is_local = "<" in getattr(item, "__qualname__", "")
        return super().reducer_override(item) if is_local else NotImplemented


class _AnswerUnpickler(pickle.Unpickler):
    classes: list[type]

    def persistent_load(self, key: Any) -> Any:
        if isinstance(key, int):
            return self.classes[key]
        data, trace = key
        try:
            error, kind, args, attributes = _loads(data, self.classes)
            if error is None:
                error = kind.__new__(kind, *args)
                object.__setattr__(error, "args", args)
            vars(error).update(attributes)
        except Exception:  # its class exists only on the worker
            error = RuntimeError(trace.splitlines()[-1])
        object.__setattr__(error, "__cause__", RemoteTraceback(f"\n{trace}"))
        return error


def _dumps(content: object, classes: list[type], whole: object = None) -> bytes:
    pickler = _AnswerPickler(file := io.BytesIO())
    pickler.classes, pickler.whole = classes, whole
    pickler.dump(content)
    return file.getvalue()


def _loads(data: bytes, classes: list[type]) -> Any:
    unpickler = _AnswerUnpickler(io.BytesIO(data))
    unpickler.classes = classes
    return unpickler.load()


def _packed_error(error: BaseException, classes: list[type]) -> bytes:
    """Pickle an exception both whole and in parts, with text in place of what does not pickle.

    Many exceptions do not survive whole, because their constructor takes other arguments than
    `args`, or because an attribute is a handle.
    """

    def or_text(value: object) -> object:
        try:
            copy = _loads(_dumps(value, classes, error), classes)
            if value is not error or (type(copy), str(copy)) == (type(error), str(error)):
                return value
        except Exception:
            pass
        return repr(value)

    whole = error if or_text(error) is error else None
    kind = next(cls for cls in type(error).__mro__ if or_text(cls) is cls)
    attributes = {name: or_text(value) for name, value in vars(error).items()}
    return _dumps((whole, kind, tuple(map(or_text, error.args)), attributes), classes, error)
