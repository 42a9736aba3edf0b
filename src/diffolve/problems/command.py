"""An external program as an objective or constraint."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import attrs
import numpy as np

from diffolve import limits
from diffolve.authoring.arrays import Floats
from diffolve.config.values import plain
from diffolve.errors import ConfigError
from diffolve.problems import sessions
from diffolve.space.returns import as_floats

# Reads a session's number, waits until the other end of the pipe closes, then ends that session.
_WATCHDOG = 'read leader || exit; read rest; exec "$0" -P "$1" "$leader"'


class CommandError(RuntimeError):
    """An external command failed, or printed no value."""


@attrs.frozen
class Command:
    """Runs without a shell, reads the point as JSON, and prints the value as its last line."""

    arguments: tuple[str, ...]
    folder: Path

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
        """The files among its arguments, whose content decides what it computes."""
        return [self.folder / each for each in self.arguments if os.path.isfile(self.folder / each)]

    def __str__(self) -> str:
        return f"the command `{shlex.join(self.arguments)}`"

    def __call__(self, point: Any) -> float | Floats:
        request = json.dumps(plain(point), default=str) + "\n"  # TOML choices may be dates
        # A file, unlike a pipe, neither fills memory nor waits for a child left running.
        with tempfile.TemporaryFile() as output:
            status = self._run(request, output)
            line = _last_line(output)
        if status:
            fate = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
            printed = f", after printing {line[-200:]!r}" if line else ""
            raise CommandError(f"{self} {fate}{printed}. Its input was {request.strip():.200}")
        try:
            return _numbers(line)
        except (TypeError, ValueError):
            printed = f"{line[-200:]!r} as its last line" if line else "nothing"
            raise CommandError(
                f"{self} printed {printed}; expected a number, such as 1.5e-3 or nan, "
                "or a JSON list where several values are due"
            ) from None

    def _executable(self) -> str | None:
        """The program's whole path, with the ending that Windows lets a user leave out."""
        program = self.arguments[0]
        found = shutil.which(str(self.folder / program) if os.path.dirname(program) else program)
        return os.path.join(os.getcwd(), found) if found else None

    def _run(self, request: str, output: IO[bytes]) -> int:
        with (
            _watchdog() as watch,
            subprocess.Popen(
                [self._executable() or self.arguments[0], *self.arguments[1:]],
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=output,
                start_new_session=True,
            ) as process,
        ):
            try:
                watch(process.pid)
                process.communicate(request.encode())
            finally:
                sessions.end_session(process.pid)
                process.wait()
            return process.returncode


@contextlib.contextmanager
def _watchdog() -> Iterator[Callable[[int], object]]:
    """Takes a session, and ends it if this process is killed outright within the block."""
    if sys.platform == "win32":
        yield lambda leader: None
        return
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, sys.executable, sessions.__file__],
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


def _numbers(line: str) -> float | Floats:
    if not line.startswith("["):
        return float(line)
    cells = np.array(json.loads(line), object)
    return as_floats(
        np.where(cells == np.array(None), np.nan, cells).tolist(), "printed", "numbers"
    )
