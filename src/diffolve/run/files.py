"""The files that one run writes: its checkpoint, its record, and an `Optimizer`'s journal.

Each is optional, and its code is loaded only if it is used. Making `RunFiles` only reads. Both
files are checked before either is changed, and a finished run changes neither.
"""

import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from diffolve.authoring import Floats
from diffolve.errors import ConfigError
from diffolve.run.known import Known
from diffolve.space.space import Space

if TYPE_CHECKING:
    from diffolve.run.driver import Driver
    from diffolve.run.recorder import Recorder
    from diffolve.storage.autosave import Autosave
    from diffolve.storage.journal import Journal


class RunFiles:
    """A run's files. `lock` is the driver's, under which every save happens."""

    def __init__(
        self,
        space: Space,
        known: Known | None,
        lock: threading.RLock,
        checkpoint: str | os.PathLike[str] | None,
        record: str | os.PathLike[str] | None,
        overwrite: bool,
    ) -> None:
        self._lock = lock
        self.autosave: Autosave | None = None
        self.recorder: Recorder | None = None
        self.journal: Journal | None = None
        if checkpoint is not None:
            from diffolve.storage import autosave, disk

            self.autosave = autosave.Autosave(checkpoint, lock, overwrite)
            if known and known.path and disk.same_file(Path(known.path), self.autosave.path):
                raise ConfigError(f"checkpoint and known are both {known.path}; give each its own")
        if record is not None:
            from diffolve.run import recorder

            self.recorder = recorder.Recorder(record, space, self.autosave, known, overwrite)

    def open(self, driver: "Driver") -> None:
        """Lock the files for this run and bring them in line with it, or refuse them."""
        goes_on = driver.search.phase != "done"
        if self.recorder:
            self.recorder.check(driver.flow, driver.stored_record, driver.start.digest is not None)
        if self.autosave and goes_on:
            self.autosave.begin(driver.saver.write)
        if self.recorder and goes_on:
            self.recorder.file.open()

    def begin_journal(self) -> None:
        """From now on, let the ids that are handed out survive a kill, if there is a checkpoint."""
        if self.autosave:
            from diffolve.storage.journal import Journal

            with self._lock:
                self.journal = Journal()
                self.autosave.save(force=True)

    def note_hand_out(self, count: int | None, points: Floats, with_ids: bool) -> None:
        """Note a call of `suggest(count)` or `ask()`. One that gives out ids is written at once."""
        if self.journal:
            self.journal.note_hand_out(count, points)
            if self.autosave and with_ids and len(points):
                self.autosave.changed()
                if not self.journal.append_to(self.autosave.path):
                    self.autosave.save(force=True)

    def save_to(self, path: str | os.PathLike[str], driver: "Driver") -> None:
        """Write the run to a checkpoint, which need not be its own."""
        from diffolve.storage import file

        target = file.checked_path(path)
        if self.recorder and self.recorder.file.path == target:
            raise ConfigError(f"{path} is the run's record; save to another file")
        with self._lock:
            snapshot = driver.saver.snapshot()
            if self.autosave and self.autosave.path == target:
                self.autosave.save(force=True)
            else:
                file.write(target, *snapshot)

    def close(self, keep_checkpoint: bool) -> None:
        """Bring the files up to date, and leave them to other runs."""
        if self.recorder:
            self.recorder.file.close()
        if self.autosave and keep_checkpoint:
            self.autosave.close()
        elif self.autosave:
            self.autosave.discard()

    def discard(self) -> None:
        """Remove the files of a refused run, which would stand in the way of the mended call."""
        if self.autosave:
            self.autosave.discard()
        if self.recorder:
            self.recorder.file.discard()
