"""Runs an external program as an objective or a constraint.

Each call starts the program in a session of its own. That session ends with the call, also if this
process is killed, so no child is left running.
"""

import contextlib
import json
import os
import reprlib
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, Self

import attrs
import numpy as np

from diffolve import limits
from diffolve.authoring.arrays import Floats
from diffolve.config.names import match_keys
from diffolve.config.values import plain
from diffolve.errors import ConfigError
from diffolve.space.evaluation import Evaluation
from diffolve.space.space import Batch
from diffolve.workers import processes

# Reads a session's number, waits until the other end of the pipe closes, then ends that session.
_WATCHDOG = 'read leader || exit; read rest; exec "$0" -P "$1" "$leader"'
_RELAY_SECONDS = 1.0
_OBJECT = '{"value": 1.5, "inequalities": [-0.2, 0.1]}'


class CommandError(RuntimeError):
    """An external command failed, or printed no value."""


@attrs.frozen
class Command:
    """An external program that reads a point as JSON, and prints its value as the last line.

    It runs in `folder`, without a shell.
    """

    arguments: tuple[str, ...]
    folder: Path
    is_constraint: bool = False
    gives_rows: bool = False

    def __attrs_post_init__(self) -> None:
        if not self.arguments or any("\0" in argument for argument in self.arguments):
            raise ConfigError('a command is a list such as ["python", "simulate.py"]')
        program = self.arguments[0]
        if not self._executable():
            hint = "Give the program and each argument as an item of its own."
            if (self.folder / program).is_file():
                rename = "" if os.path.dirname(program) else f" and write {f'./{program}'!r}"
                hint = f"Make it executable{rename}, or name its interpreter first."
            raise ConfigError(f"cannot run {program!r} in {self.folder}. {hint}")

    @property
    def source_files(self) -> list[Path]:
        """The files among the command's arguments, whose content decides what it computes."""
        return [self.folder / each for each in self.arguments if os.path.isfile(self.folder / each)]

    def __str__(self) -> str:
        return f"the command `{shlex.join(self.arguments)}`"

    def __call__(self, point: Any) -> float | Floats | Evaluation:
        request = _request(point)
        # A file, unlike a pipe, neither fills memory nor waits for a child left running.
        with tempfile.TemporaryFile() as output:
            status, complaint = self._run(request, output)
            line = _last_line(output)
        if status:
            fate = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
            printed = f", after printing {line[-200:]!r}" if line else ""
            fate += f" ({complaint[-200:]!r})" if complaint else ""
            raise CommandError(f"{self} {fate}{printed}. Its input was {request.strip():.200}")
        try:
            return self._read(line, _is_batch(point))
        except (ValueError, OverflowError, RecursionError) as error:
            printed = f"{line[-200:]!r} as its last line" if line else "nothing"
            printed += f" (and on standard error {complaint[-200:]!r})" if complaint else ""
            raise CommandError(f"{self} printed {printed}: {error}") from None

    def _read(self, line: str, batch: bool) -> float | Floats | Evaluation:
        if line.startswith("{"):
            if self.is_constraint:
                raise ValueError(
                    "a constraint prints a number or a list; only the objective may print an object"
                )
            return _evaluation(line)
        if line.startswith("["):
            values = _numbers(_parsed(line), "the list")
            if values.size > 1 and not (batch or self.is_constraint or self.gives_rows):
                raise ValueError(
                    f"expected one value. To give constraints with it, print {_OBJECT}"
                )
            return values
        try:
            return float(line)
        except ValueError:
            raise ValueError(
                "expected a number, such as 1.5e-3 or nan, a JSON list where several values are "
                f"due, or a JSON object on one line, such as {_OBJECT}"
            ) from None

    def _executable(self) -> str | None:
        """The program's whole path, with the ending that Windows lets a user leave out."""
        program = self.arguments[0]
        found = shutil.which(str(self.folder / program) if os.path.dirname(program) else program)
        return os.path.join(os.getcwd(), found) if found else None

    def _run(self, request: str, output: IO[bytes]) -> tuple[int, str]:
        """Run the program, and return its exit status and the last line of its standard error."""
        with (
            _Relay() as errors,
            _watchdog() as watch,
            subprocess.Popen(
                [self._executable() or self.arguments[0], *self.arguments[1:]],
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors.entrance,
                start_new_session=True,
            ) as process,
        ):
            try:
                watch(process.pid)
                process.communicate(request.encode())
            finally:
                processes.end_sessions({process.pid})
                process.wait()
        return process.returncode, errors.last_line()


class _Relay:
    """A pipe that passes all it gets on to standard error at once, and remembers the last line."""

    def __enter__(self) -> Self:
        outlet, self.entrance = os.pipe()
        self._tail = b""
        self._thread = threading.Thread(target=self._pass_on, args=(outlet,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.entrance)
        self._thread.join(_RELAY_SECONDS)  # a daemon that the command started may hold it open

    def last_line(self) -> str:
        return "".join(self._tail.decode(errors="replace").strip().splitlines()[-1:]).strip()

    def _pass_on(self, outlet: int) -> None:
        with open(outlet, "rb", buffering=0) as pipe:
            while chunk := pipe.read(1 << 16):
                self._tail = (self._tail + chunk)[-4096:]
                with contextlib.suppress(OSError):
                    while chunk and os.get_inheritable(2):  # else it is closed, or another file
                        chunk = chunk[os.write(2, chunk) :]


@contextlib.contextmanager
def _watchdog() -> Iterator[Callable[[int], object]]:
    """Yield a function that takes a session, to be ended if this process is killed meanwhile."""
    if sys.platform == "win32":
        yield lambda leader: None
        return
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, sys.executable, processes.__file__],
        stdin=subprocess.PIPE,
        start_new_session=True,
    ) as watchdog:
        assert watchdog.stdin is not None
        pipe = watchdog.stdin.fileno()
        yield lambda leader: os.write(pipe, b"%d\n" % leader)
        watchdog.kill()  # after an exception it acts, in case that cut the cleanup short


def _last_line(output: IO[bytes]) -> str:
    start = output.seek(max(0, output.seek(0, os.SEEK_END) - limits.MAX_FILE_BYTES))
    lines = output.read().decode("utf-8-sig", "replace").strip().splitlines()
    if start and len(lines) < 2:
        raise CommandError(
            f"a command's last line may have {limits.MAX_FILE_BYTES:,} bytes at most"
        )
    return lines[-1].strip() if lines else ""


def _is_batch(point: Any) -> bool:
    return isinstance(point, Batch) if isinstance(point, dict) else np.ndim(point) == 2


def _request(point: Any) -> str:
    """The point as a line of JSON. In a batch, an absent variable's NaN becomes null."""
    if isinstance(point, Batch):
        point = {name: _with_nulls(column) for name, column in point.items()}
    return json.dumps(plain(point), default=str) + "\n"  # TOML choices may be dates


def _with_nulls(column: Any) -> Any:
    is_floats = isinstance(column, np.ndarray) and column.dtype == float
    return np.where(np.isnan(column), np.array(None), column) if is_floats else column


def _evaluation(line: str) -> Evaluation:
    given = match_keys(_parsed(line), attrs.fields_dict(Evaluation), "key")
    if "value" not in given:
        raise ValueError('it has no "value"; for a failed point, make that null')
    outputs = given.pop("outputs", None)
    if not isinstance(outputs, dict | None):
        raise ValueError('outputs must be an object, such as {"mass": 2.5}')
    value = given.pop("value")
    if isinstance(value, dict):  # several objectives, by name
        value = {name: _numbers(each, f"the objective {name!r}") for name, each in value.items()}
    else:
        value = _numbers(value, "value")
    constraints = {
        kind: {name: _numbers(each, f"the constraint {name!r}") for name, each in listed.items()}
        if isinstance(listed, dict)
        else _numbers(listed, kind)
        for kind, listed in given.items()
        if listed is not None
    }
    return Evaluation(value, **constraints, outputs=outputs)


def _parsed(line: str) -> Any:
    try:
        return json.loads(line, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise ValueError(f"that is not JSON: {error.msg} at character {error.colno}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(table := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"it has the key {key!r} twice")
    return table


def _numbers(data: Any, what: str) -> Floats:
    """JSON numbers as an array. A null is NaN, also where it stands for a whole row."""
    if isinstance(data, list):
        rows = [_numbers(item, what) for item in data]
        shapes = {row.shape for row, item in zip(rows, data, strict=True) if item is not None}
        if len(shapes) > 1:
            raise ValueError(f"the rows of {what} differ in length")
        shape = shapes.pop() if shapes else ()
        return np.array([np.broadcast_to(row, shape) for row in rows] if shape else rows)
    if isinstance(data, bool):
        raise ValueError(
            f"{what} has {json.dumps(data)}; expected a number, which for a constraint says how "
            "far it is from being met"
        )
    if not isinstance(data, int | float | None):
        raise ValueError(f"{what} has {reprlib.repr(data)}; expected a number")
    return np.array(data, float)
