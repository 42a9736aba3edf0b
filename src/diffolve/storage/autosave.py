"""`checkpoint=PATH`: keeps a file up to date with a run.

A change is saved at once if a save is due, and otherwise by a timer, so that a value is never
left unsaved behind a slow evaluation. All of that happens under the run's lock.

The file names its writer. A run that starts on it takes it over, and one that was still using it
stops at its next save, so the two never write in turns.
"""

import math
import os
import threading
import time
import uuid
import weakref
from collections.abc import Callable
from pathlib import Path

from diffolve.errors import ConfigError
from diffolve.storage import disk, file

INTERVAL_SECONDS = 0.75
MAX_SHARE = 0.03
"""Of the run's time. Saves that take longer are spaced further apart."""
_PATIENCE_SECONDS = 30.0
_TIMER_LAG_SECONDS = 0.1
_live: "weakref.WeakValueDictionary[tuple[int, Path], Autosave]" = weakref.WeakValueDictionary()


class Autosave:
    def __init__(self, path: object, lock: threading.RLock, overwrite: bool = False) -> None:
        self.path, self._lock = file.checked_path(path), lock
        if earlier := _live.get((os.getpid(), self.path)):
            earlier._save_in_background()
        resumes = os.path.exists(self.path) and not overwrite
        self.stored = file.read(self.path) if resumes else None
        self._overwrite = overwrite
        self.due = math.inf
        """When the next save is due, on the monotonic clock."""
        self._name = uuid.uuid4().hex
        self._write: Callable[[Path, str], bool] | None = None
        self._timer: threading.Timer | None = None
        self._unsaved = False
        self._last_seconds, self._failing_since = 0.0, math.inf

    def begin(self, write: Callable[[Path, str], bool]) -> None:
        """Take the file over. `write(path, writer)` says whether the run's state was whole."""
        self._write = write
        try:
            expected = None, self.stored and self.stored.writer
            if not self._overwrite and file.last_writer(self.path) not in expected:
                raise ConfigError(f"another run is writing to the checkpoint {self.path}")
            if self.path.exists() and not os.access(self.path, os.W_OK):
                raise PermissionError(0, "the file is read-only")
            disk.remove_drafts(self.path)  # first, since they may fill the disk
            self._timed_write()
        except OSError as error:
            self._write = None
            reason = error.strerror or error
            raise ConfigError(f"cannot write the checkpoint {self.path}: {reason}") from None
        _live[os.getpid(), self.path] = self

    def changed(self) -> None:
        """Note a change. The timer's thread is no daemon, so a script's last values are saved."""
        self._unsaved = True
        if self._timer is None and self._write:
            delay = max(0.0, self.due - time.monotonic()) + _TIMER_LAG_SECONDS
            with self._lock:
                self._timer = threading.Timer(delay, self._save_in_background)
                self._timer.start()

    def try_to_save(self) -> None:
        """A disk that fails for a moment ends no run. One that goes on failing does."""
        try:
            self.save(force=True)
        except OSError:
            now = time.monotonic()
            self._failing_since = min(self._failing_since, now)
            if now - self._failing_since > _PATIENCE_SECONDS:
                raise
            self.due = now + INTERVAL_SECONDS

    def save(self, force: bool = False) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
                self._timer = None
            if self._write and (self._unsaved or force):
                self._check_owner()
                self._timed_write()

    def discard(self) -> None:
        """Remove the file of a run that has nothing to resume."""
        self._unsaved = False
        self.save()
        if self._write:
            self._check_owner()
            self._write = None
            self.path.unlink(missing_ok=True)

    def _save_in_background(self) -> None:
        with self._lock:
            due = self.due
            try:
                self.save()
            except Exception:
                due = 0.0  # so the next change meets the same error, and can raise it
            # A timer that the GIL held up must not delay saving the value that it waited for.
            self.due = due

    def _check_owner(self) -> None:
        if file.last_writer(self.path) not in (None, self._name):
            raise RuntimeError(
                f"another run has taken over the checkpoint {self.path}, so this one stops"
            )

    def _timed_write(self) -> None:
        start = time.monotonic()
        if self._write and self._write(self.path, self._name):
            self._unsaved, self._failing_since = False, math.inf
            # The quicker of two, or a disk that stalls once would stop the saves for minutes.
            seconds = time.monotonic() - start
            usual, self._last_seconds = min(seconds, self._last_seconds), seconds
            self.due = start + max(INTERVAL_SECONDS, usual / MAX_SHARE)
