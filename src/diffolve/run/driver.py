"""The one driver round the search, through which every kind of run goes.

It hands out points in the user's units, and takes their values in `tell`, which reads from top to
bottom. That notes what the search does not keep, gives the values to the flow, saves, lets the
search go on, and gives the callback its turn. The `flow` gives the points their ids: batch by
batch, or overlapping in an asynchronous run.

Values are bare if they are one number for each point. In a run with no callback, record or
constraints, a whole batch of those needs no noting, and `passes_straight` to the search.

The lock is held while the search changes or is saved, since a timer saves from another thread. It
is never held during a call of the user's code. Nothing is written or shown before `begin`.
"""

import contextvars
import functools
import math
import os
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from diffolve.authoring import Floats, Rows
from diffolve.config.config import Config, ConfigLike
from diffolve.config.values import convert
from diffolve.engine.batches import Batches
from diffolve.engine.overlap import Overlap
from diffolve.engine.search import Search
from diffolve.errors import ConfigError
from diffolve.run.archive import FrontArchive
from diffolve.run.conclusion import front_of, optima_of, result_of
from diffolve.run.files import RunFiles
from diffolve.run.goals import with_parts_for
from diffolve.run.known import Known
from diffolve.run.ledger import Ledger
from diffolve.run.residual_log import ResidualLog
from diffolve.run.start import Start
from diffolve.run.suitability import check_parts_suit
from diffolve.space.goal import Goal
from diffolve.space.space import Space
from diffolve.space.values import Values
from diffolve.verification.comparison import Witness
from diffolve.verification.witnesses import Witnesses

if TYPE_CHECKING:
    from diffolve.run.saving import Saver
    from diffolve.storage.file import Stored
    from diffolve.storage.schema import StoredTask

BUDGET_PER_VARIABLE = 10_000


class Driver:
    """One run. Making it checks the settings, and restores the run if it is stored.

    Args:
        width: The number of points in flight, 0 for a synchronous run, or None for as stored.
        stored: A run to restore that does not come from `checkpoint`, and is only read.
        for_caller: The caller owns the loop, so the run may be saved at any time, and the ids that
            it hands out must survive a kill.

    The other arguments mean what they do for `minimize`.
    """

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
        overwrite: bool = False,
        callback: Callable[[Any], object] | None = None,
        progress: bool = False,
        stored: "Stored | None" = None,
        for_caller: bool = False,
    ) -> None:
        self.space, self.goal, config = space, goal, Config(config)
        self._tolerance = convert(equality_tolerance, float, "equality_tolerance")
        if not 0 <= self._tolerance < math.inf:
            raise ConfigError(f"equality_tolerance must be in [0, inf), got {self._tolerance}")
        if callback is not None and not callable(callback):
            raise ConfigError(f"callback must be a function, got {callback!r}")
        self.callback, self._progress = callback, convert(progress, bool, "progress")
        self._for_caller, overwrite = for_caller, convert(overwrite, bool, "overwrite")
        self.watched = self._progress or checkpoint is not None or record is not None
        """Whether values are wanted well before their batch is complete."""
        self.call_engine = _with_own_float_errors()
        """Calls a function of the engine, shielded from the user's settings for NumPy's errors."""
        self.begun = False
        self._lock = threading.RLock()
        self._bar: Any = None

        self.files = RunFiles(space, known, self._lock, checkpoint, record, overwrite)
        stored = self.files.autosave.stored if self.files.autosave else stored
        if stored:
            from diffolve.storage import settings

            config, width = settings.completed(config, stored), settings.width(stored, width)
        config = with_parts_for(config, goal)
        self._budget = config.budget or BUDGET_PER_VARIABLE * space.dim
        self._seed = int.from_bytes(os.urandom(4)) if config.seed is None else config.seed
        self.config, self.width = Config(config, budget=self._budget, seed=self._seed), width or 0

        self._set_up(None if stored else known, stored)
        if stored:
            self.saver.restore(stored)
            if known and len(known.f) and known.digest != self.start.digest:
                raise stored.refusal("it is from a run with other known points")
            if checkpoint is not None and self._ended_without_a_value():
                self._set_up(known, None)

    def _set_up(self, known: Known | None, stored: "Stored | None") -> None:
        """Make a new search with its first batch, and all that is kept beside it."""
        space, goal, self.stored = self.space, self.goal, stored
        facts = {"budget": self._budget, "equality_tolerance": self._tolerance}
        search = Search(self.config.parts, space.box, self._seed, goal, units=space.units, **facts)
        self.search = search
        self.flow = Overlap(search, self.width) if self.width else Batches(search)
        check_parts_suit(search)
        self.start, self.ledger = Start.of(known, search), Ledger()
        self.archive = FrontArchive() if goal.objectives else None
        self.residual_log = ResidualLog() if goal.residuals else None
        self.witnesses = Witnesses(space.dim, self._for_caller or self.files.autosave is not None)
        """A sample of the evaluations, for checking workers and checkpoints by repeating them."""
        self.declared_task: StoredTask | None = None
        """What a checkpoint keeps of the user's functions. `solve` sets it; ask and tell cannot."""
        self.stored_record: dict[str, Any] | None = None
        """What the restored checkpoint says of the run's record."""
        self.restored = 0
        """How many evaluations came from a checkpoint."""
        self.asked = self.awaits_worker_check = False
        self.passes_straight = False
        """Whether a whole batch of bare values needs nothing but passing to the search."""
        self._turns = 0
        """How many generations and proposals the callback has been told of."""
        vars(self).pop("saver", None)
        first = self.start.points(space, math.inf if stored else search.run.budget)
        self.call_engine(self.flow.start, first, self.start.known is not None)
        search.pauses = self.callback is not None
        if goal.optima:
            optima_of(self)  # which refuses a config that reports none, before any work is done

    @functools.cached_property
    def saver(self) -> "Saver":
        from diffolve.run.saving import Saver

        return Saver(self)

    def begin(self) -> None:
        """Take over the run's files, and leave the search with points to ask for, or finished."""
        search, stored = self.search, self.stored
        if not (journal := self.files.journal):
            self._reopen()
        if stored:
            self.saver.check_part_sources(stored)
        try:
            self.files.open(self)
            if stored and journal:
                self.saver.replay(stored, journal)
                self._reopen()
        except BaseException:
            self.close()
            raise
        if stored:
            self.restored = self.flow.nfev
            self.flow.suggest_all_again()
        if self.files.autosave and search.phase != "done":
            self.asked = False  # what was last handed out may be newer than the file
            if self._for_caller:
                self.files.begin_journal()
        self.begun = True
        if self._progress:
            from diffolve.run.progress import ProgressBar

            self._bar = ProgressBar(search.run)
        if stored:
            self._turns = search.run.generation + search.proposals
            self.proceed()

    def _reopen(self) -> None:
        """Let a stored run go on, if its budget has been raised or its callback stopped it."""
        run = self.search.run
        if self._budget > run.budget + run.reserved or run.stop_reason == "callback":
            self.call_engine(self.flow.reopen, self._budget)

    # Points go out, and values come in.

    def ask(self) -> Floats:
        """All points that await values."""
        self.asked = True
        if not (self.width or self.files.journal):
            return self.space.decode(self.flow.ask())
        with self._lock:
            points = self.space.decode(self.call_engine(self.flow.ask))
            self.files.note_hand_out(None, points, with_ids=self.width > 0)
        return points

    def suggest(self, n: int) -> tuple[Rows, Floats]:
        """The ids of up to n points that have not been handed out, and those points."""
        with self._lock:
            ids = self.call_engine(self.flow.suggest, n)
            points = self._points(ids) if len(ids) else np.empty((0, self.space.dim))
            self.files.note_hand_out(n, points, with_ids=True)
        return ids, points

    def tell(self, values: Values, ids: Rows | None = None) -> None:
        """Take the values of these open points, or else of the first that wait."""
        search, autosave = self.search, self.files.autosave
        save_is_due = autosave and time.monotonic() >= autosave.due
        whole_batch = self.passes_straight and ids is None and len(values.f) == len(search.points)  # type: ignore[arg-type]
        if whole_batch and values.is_bare and not save_is_due:  # the usual case, by a short way
            with self._lock:
                self.asked = False
                if self.files.journal:
                    self.files.journal.note_telling(values, None)
                if (nfev := search.run.nfev) + len(values.f) > self.witnesses.due:
                    self.witnesses.offer(nfev, values, lambda rows: self._points(nfev + rows))
                self.call_engine(search.advance, values)
            if self.watched:
                self._publish()
            return
        with self._lock:
            self.passes_straight = False
            self._take(values, self.flow.waiting()[: len(values.f)] if ids is None else ids)
            if self.files.journal:
                self.files.journal.note_telling(values, ids)
            # Before the components see a batch, so that no value is lost if one of them fails.
            if autosave and time.monotonic() >= autosave.due:
                autosave.try_to_save()
        self.proceed()

    def tell_bare_batches(
        self,
        values: Values | None,
        error: BaseException | None,
        evaluate: Callable[[Floats], tuple[Values | None, BaseException | None]],
    ) -> tuple[Values | None, BaseException | None]:
        """Do what `tell` and `ask` would, for as long as only the search needs the values.

        `values` and `error` are what `evaluate` gave for the open batch. The first such pair that
        needs more is returned, untold. With one point in a batch, this saves a quarter of the time.
        """
        if self.passes_straight and not (self.watched or self.witnesses.wants_more):
            search, call_engine, decode = self.search, self.call_engine, self.space.decode
            while error is None and values and values.is_bare and math.isfinite(values.f.item(-1)):
                call_engine(search.advance, values)
                if search.points is None:
                    return None, None
                values, error = evaluate(decode(search.points))
            self.flow.ask()  # the open batch has been handed out, like any other
        return values, error

    def _take(self, values: Values, ids: Rows) -> None:
        """Note what the search does not keep of these values, and pass them on to the flow."""
        flow, ledger = self.flow, self.ledger
        if self.residual_log:
            self.residual_log.check(values)
        if self.goal.objectives:
            values = self.goal.checked_front(values)
        if ledger.lacks_columns_of(values) and flow.tally().best.f == math.inf:
            ledger.names = values.names
            self.call_engine(flow.constrain, *map(len, values.names))
        values = values.in_columns(ledger.names)
        if self.start.known and 0 in ids and not self._confirms_known(values, ids):
            flow.suggest_again(0)
            others = np.flatnonzero(ids)
            values, ids = values.take(others), ids[others]
        if self.files.recorder and len(ids):
            self.files.recorder.add(ids, values)
        if self.archive:
            self.archive.add(self.search, flow.points(ids), values)
        if self.residual_log:
            self.residual_log.note(self.search, values, ids)
        self.witnesses.offer(self.search.run.nfev, values, lambda rows: self._points(ids[rows]))
        if values.outputs:
            ledger.keep_outputs(ids, values.outputs)
        self.call_engine(flow.take, ids, values)

    def _confirms_known(self, values: Values, ids: Rows) -> bool:
        """Whether the best known point, which has id 0, gave its known value. It may be refused."""
        row = values.rows()[ids.tolist().index(0)]
        try:
            return self.start.confirmed_by(row, self.ledger.names, self.search, self.space)
        except ConfigError:
            self.files.discard()
            raise

    def proceed(self) -> None:
        """Go on as far as the values allow, with a turn for the callback where one is due."""
        search, flow, counted = self.search, self.flow, self.search.run.nfev
        with self._lock:
            self.call_engine(flow.proceed)
            if self.ledger.outputs:
                self.ledger.drop_outputs(search.tally.best_id, flow.uncounted)
        if self.residual_log and search.members.size:
            self.residual_log.refuse_missing_data()
        if batch_ended := search.run.nfev > counted:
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
                    self.call_engine(flow.proceed)
        if self.watched:
            self._publish()
        if batch_ended:
            self.passes_straight = not (
                self.callback or self.files.recorder or search.run.constrained
            )

    def _publish(self) -> None:
        """Let the checkpoint and the progress bar follow a change."""
        if self.files.autosave:
            self.files.autosave.changed()
        if self.search.phase == "done":
            self.close()
        elif self._bar:
            self._bar.update(self.flow.nfev)

    def _points(self, ids: Rows) -> Floats:
        return self.space.decode(self.flow.points(ids))

    # The end of a run, and what it has found.

    def close(self) -> None:
        """End the progress bar, bring the run's files up to date, and leave them to other runs."""
        bar, self._bar = self._bar, None
        if bar:
            bar.close(self.flow.nfev)
        # After a run without any value, the mended objective must not find its budget spent.
        self.files.close(keep_checkpoint=not self._ended_without_a_value())

    def _ended_without_a_value(self) -> bool:
        ended = self.search.phase == "done" and self.search.run.stop_reason != "callback"
        return ended and self.search.tally.best.f == math.inf

    def result(self) -> Any:
        """The `Result` so far, or the `Front` or the `Optima` of a run that seeks those."""
        if self.goal.optima:
            return optima_of(self)
        return front_of(self, self.archive) if self.archive else result_of(self)

    def best_witness(self) -> Witness | None:
        """The best point with what it gave, unless no point has a value."""
        tally = self.flow.tally()
        if tally.best.f == math.inf:
            return None
        objectives = np.empty(0) if tally.best_objectives is None else tally.best_objectives
        row = np.array([self.goal.sign * tally.best.f, *objectives, *tally.constraints_at_best()])
        return Witness(self.space.decode(tally.best.x[None])[0], row, picked=True)


def _with_own_float_errors() -> Callable[..., Any]:
    """A way to call the engine, so that NumPy raises on underflow only in the user's code."""
    context = contextvars.copy_context()
    quiet = {kind for kind, mode in np.geterr().items() if mode == "ignore"} | {"under"}
    modes: dict[str, Any] = {kind: "ignore" if kind in quiet else "warn" for kind in np.geterr()}
    context.run(np.seterr, **modes)
    return context.run
