"""`checkpoint=PATH`: keeps a file up to date with a run."""

import contextlib
import os
import threading
import time
import uuid
import weakref
from collections.abc import Callable
from pathlib import Path

from diffolve.authoring.arrays import Floats, Rows
from diffolve.checkpoint import file, objective
from diffolve.checkpoint.session import Session
from diffolve.checkpoint.snapshots import Snapshots, understood
from diffolve.engine.batch import Batch
from diffolve.errors import ConfigError
from diffolve.space.task import Task

INTERVAL_SECONDS = 0.75
_MAX_SHARE = 0.03
_TIMER_LAG_SECONDS = 0.1
_keepers: "weakref.WeakValueDictionary[tuple[int, Path], Keeper]" = weakref.WeakValueDictionary()


class Keeper:
    """Saves when values are told and a save is due; a timer saves those that came too early.

    The file names its writer. A run that starts on it takes it over, and one that was still
    using it stops at its next save, so the two never write in turns.
    """

    def __init__(self, path: object) -> None:
        self.path = file.checked_path(path)
        if earlier := _keepers.get((os.getpid(), self.path)):
            earlier._save_in_background()
        self.stored = file.read(self.path) if os.path.exists(self.path) else None
        self._name = uuid.uuid4().hex
        self._due = self._last_save_seconds = 0.0
        self._timer: threading.Timer | None = None
        self._unsaved = False

    @classmethod
    def of(cls, checkpoint: object) -> "Keeper":
        return checkpoint if isinstance(checkpoint, Keeper) else cls(checkpoint)

    def attach(self, session: Session, stop_requested: Callable[[], bool] | None) -> None:
        """Resume the run if there is a file, without writing to it yet."""
        self._session, self._stop_requested = session, stop_requested
        self._snapshots = Snapshots(session)
        self._was_finished = False
        if self.stored is None:
            return
        self._was_finished = self._snapshots.resume(self.stored, stop_requested)
        if batch := session.search.gate.batch:
            # What was last handed out may be newer than the file.
            batch.asked = False

    def recognize(self, task: Task, probe: objective.Probe) -> BaseException | None:
        """Refuse a file from another objective, and have later saves describe this one.

        Returns the error of an objective that is too broken to go on with.
        """
        now, error = objective.record(task), None
        if self.stored:
            with understood(self.stored):
                error = objective.check(self.stored, self._session, now, probe)
        self._session.objective = now
        return None if self._was_finished else error

    def begin(self) -> None:
        """Take the file over, which also shows that it can be written."""
        if self._was_finished:
            return
        try:
            if file.last_writer(self.path) not in (None, self.stored and self.stored.writer):
                raise ConfigError(f"another run is writing to the checkpoint {self.path}")
            if self.path.exists() and not os.access(self.path, os.W_OK):
                raise PermissionError(0, "the file is read-only")
            self._write()
            file.remove_drafts(self.path)
        except OSError as error:
            raise ConfigError(
                f"cannot write the checkpoint {self.path}: {error.strerror}"
            ) from None
        _keepers[os.getpid(), self.path] = self

    def tell(
        self, batch: Batch, f: Floats, constraints: Floats | None, rows: Rows | None, last: bool
    ) -> None:
        """Give values to the open batch; if they are its `last`, go on to the next."""
        session = self._session
        search = session.search
        with session.lock:
            if session.changing:
                raise RuntimeError("an exception broke off tell(); resume from the checkpoint")
            session.changing = self._unsaved = True
        batch.fill(f, constraints, rows)
        if session.objective and not session.objective["witness"]:
            session.objective["witness"] = objective.witness(session.space, batch)
        # Before the components see the values, so that none is lost if they fail or are slow.
        overdue = time.monotonic() >= self._due
        if overdue:
            with contextlib.suppress(Exception):  # the second try below may raise
                self._save()
                overdue = False
        if last:
            self._unsaved = True
            search.advance(self._stop_requested)
        session.changing, self._unsaved = False, True
        if overdue or search.gate.batch is None:
            self.flush()
        elif self._timer is None:
            self.save_soon()

    def save_soon(self) -> None:
        """Start the timer. Its thread is no daemon, so a script's last values are saved too."""
        with self._session.lock:
            if self._timer is None and self._unsaved:
                delay = max(0.0, self._due - time.monotonic()) + _TIMER_LAG_SECONDS
                self._timer = threading.Timer(delay, self._save_in_background)
                self._timer.start()

    def flush(self, force: bool = False) -> None:
        """Save what is new, unless an exception has left the run half changed."""
        with self._session.lock:
            self._stop_timer()
            wanted = self._unsaved or (force and not self._was_finished)
            if wanted and not self._session.changing:
                self._save()

    def finish(self, task: Task) -> None:
        """The last save of a run that `recognize` and `begin` have accepted."""
        record = self._session.objective
        with self._session.lock:
            assert record is not None
            self.flush(force=objective.note_drift(record, task))

    def discard(self) -> None:
        """Remove the file of a run that has nothing to resume."""
        self.flush()
        self.path.unlink(missing_ok=True)

    def roll_back(self) -> None:
        """Put back the file that the run resumed from."""
        assert self.stored is not None
        self.flush(force=True)  # fails if another run has taken the file over
        file.write(self.path, self.stored.document, [self.stored.arrays], self._name)

    def _save_in_background(self) -> None:
        with self._session.lock:
            due = self._due
            try:
                self.flush()
            except Exception:
                due = 0.0  # so the next tell meets the same error, and can raise it
            # A timer that the GIL held up must not delay saving the value that it waited for.
            self._due = due

    def _save(self) -> None:
        with self._session.lock:
            self._stop_timer()
            if file.last_writer(self.path) not in (None, self._name):
                raise RuntimeError(
                    f"another run has taken over the checkpoint {self.path}, so this one stops"
                )
            self._write()

    def _write(self) -> None:
        start = time.monotonic()
        self._snapshots.write(self.path, self._name)
        self._unsaved = False
        # The quicker of two, so that a disk that stalls once does not stop the saves for minutes.
        seconds = time.monotonic() - start
        usual, self._last_save_seconds = min(seconds, self._last_save_seconds), seconds
        self._due = start + max(INTERVAL_SECONDS, usual / _MAX_SHARE)

    def _stop_timer(self) -> None:
        timer, self._timer = self._timer, None
        if timer:
            timer.cancel()
