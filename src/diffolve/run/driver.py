"""The one driver round the core: it owns the callback, the progress bar, the record and saving.

Its `flow` hands out points under ids, and takes their values: batch by batch, or overlapping in an
asynchronous run. `tell` is the one way in for values. The callback has its turn after each
generation and each proposal.

The lock is held while the search changes or is saved, and never during a call of the user's code.
"""

import contextvars
import math
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from diffolve import limits
from diffolve.authoring import Floats, Rows
from diffolve.config.config import Config, ConfigLike
from diffolve.config.values import convert
from diffolve.engine.batches import Batches
from diffolve.engine.overlap import Overlap
from diffolve.engine.search import Search
from diffolve.errors import ConfigError
from diffolve.run.goals import with_parts_for, with_stop_for
from diffolve.run.intake import Intake
from diffolve.run.known import Known
from diffolve.run.ledger import Ledger
from diffolve.run.suitability import check_parts_suit
from diffolve.space.goal import Goal
from diffolve.space.space import Space
from diffolve.space.values import Values
from diffolve.storage.witnesses import Witness

if TYPE_CHECKING:
    from diffolve.run.recorder import Recorder
    from diffolve.storage.autosave import Autosave
    from diffolve.storage.file import Stored
    from diffolve.storage.snapshot import Snapshots

BUDGET_PER_VARIABLE = 10_000


class Driver:
    """Checks the settings and restores a stored run. Nothing is written or shown until `begin`."""

    def __init__(
        self,
        space: Space,
        config: ConfigLike,
        goal: Goal,
        *,
        equality_tolerance: float = 1e-6,
        width: int | None = 0,
        known: Known | None = None,
        record: str | os.PathLike[str] | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        callback: Callable[[Any], object] | None = None,
        progress: bool = False,
        stored: "Stored | None" = None,
        as_it_was: bool = False,
    ) -> None:
        """`width` is the number of points in flight, 0 for a synchronous run, or None as stored."""
        self.space, config = space, Config(config)
        self._lock = threading.RLock()
        self.autosave: Autosave | None = None
        if checkpoint is not None:
            from diffolve.storage import autosave, disk

            self.autosave = autosave.Autosave(checkpoint, self._lock)
            stored = self.autosave.stored
            if known and known.path and disk.same_file(Path(known.path), self.autosave.path):
                raise ConfigError(f"checkpoint and known are both {known.path}; give each its own")
        self._recorder: Recorder | None = None
        if record is not None:
            from diffolve.run import recorder

            self._recorder = recorder.Recorder(record, space, self.autosave, known)
        if stored:
            from diffolve.storage import settings

            config, width = settings.completed(config, stored), settings.width(stored, width)
        self.goal, config = goal, with_stop_for(with_parts_for(config, goal), goal)
        budget = config.budget or BUDGET_PER_VARIABLE * space.dim
        seed = int.from_bytes(os.urandom(4)) if config.seed is None else config.seed
        self.config, self.stored = Config(config, budget=budget, seed=seed), stored
        tolerance = convert(equality_tolerance, float, "equality_tolerance")
        if not 0 <= tolerance < math.inf:
            raise ConfigError(f"equality_tolerance must be in [0, inf), got {tolerance}")
        if callback is not None and not callable(callback):
            raise ConfigError(f"callback must be a function, got {callback!r}")
        self.callback, self._progress = callback, convert(progress, bool, "progress")
        self._bar: Any = None
        self.begun = False
        self.watched = self._progress or checkpoint is not None or record is not None
        """Whether values are wanted well before their batch is complete."""
        self.in_engine = _with_own_float_errors()
        self.width = width or 0
        self._settings = {"budget": budget, "equality_tolerance": tolerance}
        self.task: dict[str, Any] | None = None
        """What is declared of the user's functions, where they are known."""
        self._set_up(seed, None if stored else known)
        if stored:
            self._restore(stored, known, as_it_was)
            if checkpoint is not None and self._ended_without_a_value():
                self.stored = None
                self._set_up(seed, known)

    def _set_up(self, seed: int, known: Known | None) -> None:
        self.search = search = Search(
            self.config.parts, self.space.box, seed, self.goal, **self._settings
        )
        search.pauses = self.callback is not None
        self.flow = Overlap(search, self.width) if self.width else Batches(search)
        self._intake = Intake(
            self.space, self.flow, known, self._recorder, self.autosave, self.in_engine
        )
        self._turns, self.asked = 0, False
        self._snapshots: Snapshots | None = None
        self.direct = False
        """Whether a whole batch of plain values needs nothing but passing on."""
        check_parts_suit(search)
        start = self._intake.start
        first = start.points(self.space, math.inf if self.stored else search.run.budget)
        self.in_engine(self.flow.start, first, start.known is not None)

    def begin(self) -> None:
        """Take over the checkpoint, and leave the search with points to ask for, or finished."""
        search, budget = self.search, self._settings["budget"]
        if budget > search.run.budget + search.run.reserved or search.run.stop_reason == "callback":
            self.in_engine(self.flow.reopen, budget)
        self._intake.check_record()
        if self.autosave and search.phase != "done":
            self.asked = False  # what was last handed out may be newer than the file
            try:
                self.autosave.begin(self._write)
            except BaseException:
                self.close()  # which unlocks the record
                raise
        if self._recorder and search.phase != "done":
            self._recorder.file.open()
        self.begun = True
        if self._progress:
            from diffolve.run.progress import ProgressBar

            self._bar = ProgressBar(search.run)
        if self.stored:
            self._turns = search.run.generation + search.proposals
            self._proceed()

    def ask(self) -> Floats:
        """All points that await values, in the user's units."""
        self.asked = True
        if not self.width:
            return self.space.decode(self.flow.ask())
        with self._lock:
            return self.space.decode(self.in_engine(self.flow.ask))

    def suggest(self, n: int) -> tuple[Rows, Floats]:
        """The ids of up to n points that have not been handed out, and those points."""
        with self._lock:
            ids = self.in_engine(self.flow.suggest, n)
        x = self.flow.points(ids) if len(ids) else np.empty((0, self.space.dim))
        return ids, self.space.decode(x)

    def tell(self, values: Values, ids: Rows | None = None) -> None:
        """Take the values of these open points, or else of the first that wait."""
        search, flow, (f, details) = self.search, self.flow, values
        plain = self.direct and details is None and ids is None and len(f) == len(search.points)  # type: ignore[arg-type]
        if plain and not (self.autosave and time.monotonic() >= self.autosave.due):
            with self._lock:
                self.asked = False
                self.in_engine(search.advance, -f if self.goal.maximize else f)
            if self.watched:
                self._publish()
            return
        with self._lock:
            self.direct = False
            self._intake.take(values, flow.waiting()[: len(f)] if ids is None else ids)
            # Before the components see a batch, so that no value is lost if one of them fails.
            if self.autosave and time.monotonic() >= self.autosave.due:
                self.autosave.try_to_save()
        self._proceed()

    def _proceed(self) -> None:
        """Go on as far as the values allow, with a turn for the callback where one is due."""
        search, flow, counted = self.search, self.flow, self.search.run.nfev
        with self._lock:
            self.in_engine(flow.proceed)
            if self.ledger.outputs:
                self.ledger.drop_outputs(search.tally.best_id, flow.uncounted)
        if whole := search.run.nfev > counted:
            self.asked = False
        turns = search.run.generation + search.proposals
        if self.callback and turns > self._turns:
            self._turns = turns
            self._publish()
            answer = self.callback(self.result())
            with self._lock:
                # Only True stops: a logging one-liner may well return a count.
                if isinstance(answer, bool | np.bool_) and answer and search.phase != "done":
                    flow.stop("callback")
                else:
                    self.in_engine(flow.proceed)
        if self.watched:
            self._publish()
        if whole:
            self.direct = not self.callback and self._intake.idle

    def _publish(self) -> None:
        """Let the checkpoint and the progress bar follow a change."""
        if self.autosave:
            self.autosave.changed()
        if self.search.phase == "done":
            self.close()
        elif self._bar:
            self._bar.update(self.flow.nfev)

    def close(self) -> None:
        bar, self._bar = self._bar, None
        if bar:
            bar.close(self.flow.nfev)
        if self._recorder:
            self._recorder.file.close()
        if self.autosave and self._ended_without_a_value():
            self.autosave.discard()  # or the mended objective would find its budget spent
        elif self.autosave:
            self.autosave.close()

    def _ended_without_a_value(self) -> bool:
        run = self.search.run
        ended = self.search.phase == "done" and run.stop_reason != "callback"
        return ended and self.search.tally.best.f == math.inf

    @property
    def ledger(self) -> Ledger:
        return self._intake.ledger

    def witnesses(self) -> tuple[list[Witness], list[Witness]]:
        return self._intake.witnesses()

    def result(self) -> Any:
        """A `Result`, or else a `Front`."""
        return self._intake.result(self.config)

    def save(self, path: str | os.PathLike[str]) -> None:
        from diffolve.storage import file

        if self._recorder and self._recorder.file.path == file.checked_path(path):
            raise ConfigError(f"{path} is the run's record; save to another file")
        with self._lock:
            if self.autosave and self.autosave.path == file.checked_path(path):
                self.snapshot()
                self.autosave.save(force=True)
            else:
                file.write(file.checked_path(path), *self.snapshot())

    def snapshot(self) -> tuple[dict[str, Any], list[Any]]:
        if self.search.phase == "busy":
            raise RuntimeError("cannot save a run that is halfway through tell()")
        own = {"asked": self.asked, "flow": self.flow.capture(), **self._intake.capture()}
        return self._storage().take(own, self.task)

    def _write(self, path: Path, writer: str) -> bool:
        from diffolve.storage import file

        if whole := self.search.phase != "busy":
            file.write(path, *self.snapshot(), writer)
        return whole

    def _restore(self, stored: "Stored", known: Known | None, as_it_was: bool) -> None:
        snapshots = self._storage()
        with stored.refusing_surprises():
            own = snapshots.restore(stored)
            self.flow.restore(own["flow"], as_it_was)
            self._intake.restore(own)
            self.asked, self.task = own["asked"], stored.document["task"]
        if known and len(known.f) and known.digest != self._intake.start.digest:
            raise stored.refusal("it is from a run with other known points")

    def _storage(self) -> "Snapshots":
        from diffolve.storage import settings, snapshot

        if self._snapshots is None:
            now = settings.record(self.space, self.config, self.search, self.stored)
            self._snapshots = snapshot.Snapshots(self.search, now | {"width": self.width})
        return self._snapshots


def checked_width(asynchronous: object, workers: int) -> int:
    """`asynchronous=` as a number of points in flight, where True means one for each worker."""
    if isinstance(asynchronous, bool | np.bool_):
        return workers * bool(asynchronous)
    width: int = convert(asynchronous, int, "asynchronous")
    if not 1 <= width <= limits.MAX_IN_FLIGHT:
        raise ConfigError(
            f"asynchronous must be true, false or from 1 to {limits.MAX_IN_FLIGHT:,}, got {width}"
        )
    return width


def _with_own_float_errors() -> Callable[..., Any]:
    """A way to call the engine. NumPy raises on underflow and the like in the user's code only."""
    context = contextvars.copy_context()
    quiet = {kind for kind, mode in np.geterr().items() if mode == "ignore"} | {"under"}
    modes: dict[str, Any] = {kind: "ignore" if kind in quiet else "warn" for kind in np.geterr()}
    context.run(np.seterr, **modes)
    return context.run
