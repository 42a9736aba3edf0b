"""`checkpoint=PATH`: keeps a file up to date with a run.

A change is saved at once if a save is due, and otherwise by a timer, so that a value is never
left unsaved behind a slow evaluation. Every save happens under the driver's thread lock.

The file is written only under its `WriteLock`. It also names the run that wrote it, by which a run
knows that the file is still as it read or left it.
"""

import math
import os
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from diffolve.errors import ConfigError
from diffolve.storage import file
from diffolve.storage.lock import InUseError, WriteLock, close_holder

INTERVAL_SECONDS = 0.75
MAX_SHARE = 0.03
"""The share of a run's time that saves may take. Slower saves are spaced further apart."""
_PATIENCE_SECONDS = 30.0
_TIMER_LAG_SECONDS = 0.1


class Autosave:
    """A run's checkpoint file. It is read at once, and written from `begin` on."""

    def __init__(self, path: object, lock: threading.RLock, overwrite: bool = False) -> None:
        self.path, self._lock, self._overwrite = file.checked_path(path), lock, overwrite
        self.stored: file.Stored | None = None
        """The run to resume: what the file held, unless it is to be overwritten."""
        if not overwrite:
            close_holder(self.path)
            self.stored = file.read(self.path) if os.path.exists(self.path) else None
        self.due = math.inf
        """When the next save is due, on the monotonic clock."""
        self._name = uuid.uuid4().hex
        self._write_lock = WriteLock(self.path, self._hand_over)
        self._write: Callable[[Path, str], bool] | None = None
        self._timer: threading.Timer | None = None
        self._unsaved = False
        self._last_seconds, self._failing_since = 0.0, math.inf

    def begin(self, write: Callable[[Path, str], bool]) -> None:
        """Lock the file and save the run, or else refuse with the file unchanged.

        `write(path, writer)` saves the run under the name `writer`. It returns False, and writes
        nothing, if the run is halfway through a change.
        """
        try:
            if self.path.exists() and not (self.path.is_file() and os.access(self.path, os.W_OK)):
                raise OSError("it is read-only, or not a regular file")
            self._write_lock.acquire()
            expected = None, self.stored and self.stored.writer
            if not self._overwrite and file.last_writer(self.path) not in expected:
                raise OSError("it was in use by another run while this one started")
            self._write = write
            self._timed_write()
        except OSError as error:
            self._write = None
            self._write_lock.release()
            reason = error.strerror or error
            raise ConfigError(f"cannot write the checkpoint {self.path}: {reason}") from None

    def changed(self) -> None:
        """Note that the run has changed, so that a timer saves it if nothing else does first."""
        self._unsaved = True
        if self._timer is None and self._write:
            delay = max(0.0, self.due - time.monotonic()) + _TIMER_LAG_SECONDS
            with self._lock:
                if not self._write_lock.held:
                    self._claim()
                # The timer's thread is no daemon, so a script's last values are saved.
                self._timer = threading.Timer(delay, self._save_in_background)
                self._timer.start()

    def try_to_save(self) -> None:
        """Save now. An error of the disk is raised only once saves have failed for a while."""
        try:
            self.save(force=True)
        except OSError:
            now = time.monotonic()
            self._failing_since = min(self._failing_since, now)
            if now - self._failing_since > _PATIENCE_SECONDS:
                raise
            self.due = now + INTERVAL_SECONDS

    def save(self, force: bool = False) -> None:
        """Save now if the run has changed since the last save, or in any case with `force`."""
        with self._lock:
            if self._timer:
                self._timer.cancel()
                self._timer = None
            if self._write and (self._unsaved or force):
                self._claim()
                self._timed_write()

    def close(self) -> None:
        """Save any change, and leave the file to other runs. A later change locks it again."""
        with self._lock:
            try:
                self.save()
            finally:
                self._write_lock.release()

    def discard(self) -> None:
        """Remove the file of a run that has nothing to resume, and save no more."""
        with self._lock:
            if self._write:
                self._claim()
                self._write = None
                self.path.unlink(missing_ok=True)
            self.close()

    def _hand_over(self) -> None:
        with self._lock:
            self._save_in_background()
            self._write_lock.release()

    def _save_in_background(self) -> None:
        with self._lock:
            due = self.due
            try:
                self.save()
            except Exception:
                due = 0.0  # so the next change meets the same error, and can raise it
            # A timer that the GIL held up must not delay saving the value that it waited for.
            self.due = due

    def _claim(self) -> None:
        """Hold the file's lock, and make sure that no other run has written to the file."""
        try:
            self._write_lock.acquire()
            if file.last_writer(self.path) not in (None, self._name):
                raise InUseError
        except InUseError:
            self._write_lock.release()
            raise RuntimeError(
                f"another run has taken over the checkpoint {self.path}, so this one stops"
            ) from None

    def _timed_write(self) -> None:
        start = time.monotonic()
        if self._write and self._write(self.path, self._name):
            self._unsaved, self._failing_since = False, math.inf
            # Go by the quicker of the last two saves, or one stall would stop saves for minutes.
            seconds = time.monotonic() - start
            usual, self._last_seconds = min(seconds, self._last_seconds), seconds
            self.due = start + max(INTERVAL_SECONDS, usual / MAX_SHARE)
