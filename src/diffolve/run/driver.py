"""The one driver round the core: it owns the callback, the progress bar and saving.

`ask` hands out the points that await values, and `tell` takes values for any of them. When the
batch is complete it goes to the search. If that ends a generation, the callback has its turn, and
the search plans the next batch.

The lock is held while the search changes or is saved, and never during a call of the user's code.
"""

import contextvars
import copy
import math
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from diffolve.authoring import Floats, Rows
from diffolve.config.config import Config, ConfigLike
from diffolve.config.values import convert
from diffolve.engine.search import Search
from diffolve.engine.tally import Tally
from diffolve.errors import ConfigError
from diffolve.run.batch import PartialBatch
from diffolve.run.evidence import Witnesses
from diffolve.run.result import Result, result_of
from diffolve.space.space import Space
from diffolve.space.task import Values

if TYPE_CHECKING:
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
        *,
        equality_tolerance: float = 1e-6,
        maximize: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
        callback: Callable[[Result], object] | None = None,
        progress: bool = False,
        stored: "Stored | None" = None,
    ) -> None:
        self.space, config = space, Config(config)
        self._lock = threading.RLock()
        self.autosave: Autosave | None = None
        if checkpoint is not None:
            from diffolve.storage import autosave

            self.autosave = autosave.Autosave(checkpoint, self._lock)
            stored = self.autosave.stored
        if stored:
            from diffolve.storage import settings

            config = settings.completed(config, stored)
        budget = config.budget or BUDGET_PER_VARIABLE * space.dim
        seed = int.from_bytes(os.urandom(4)) if config.seed is None else config.seed
        self.config, self.stored = Config(config, budget=budget, seed=seed), stored
        tolerance = convert(equality_tolerance, float, "equality_tolerance")
        if not 0 <= tolerance < math.inf:
            raise ConfigError(f"equality_tolerance must be in [0, inf), got {tolerance}")
        if callback is not None and not callable(callback):
            raise ConfigError(f"callback must be a function, got {callback!r}")
        if space.x0 is not None and len(space.x0) > budget and not stored:
            raise ConfigError(f"x0 has {len(space.x0)} points, more than the budget of {budget}")
        self._callback, self._progress = callback, convert(progress, bool, "progress")
        self._bar: Any = None
        self.begun = False
        self.watched = self._progress or checkpoint is not None
        """Whether values are wanted well before their batch is complete."""
        self.in_engine = _with_own_float_errors()
        self._settings = {"budget": budget, "equality_tolerance": tolerance}
        self._settings["maximize"] = convert(maximize, bool, "maximize")
        self.task: dict[str, Any] | None = None
        """What is declared of the user's functions, where they are known."""
        self._start(seed)
        if stored:
            self._restore(stored)
            if checkpoint is not None and self._ended_without_a_value():
                self.stored = None
                self._start(seed)

    def _start(self, seed: int) -> None:
        self.search = Search(self.config.parts, self.space.box, seed, **self._settings)
        self.search.pauses = self._callback is not None
        self.direct = False
        """Whether a whole batch of plain values needs nothing but passing on."""
        self.in_engine(self.search.start, self.space.x0)
        self.witnesses = Witnesses()
        self._snapshots: Snapshots | None = None
        self._partial: PartialBatch | None = None
        self.asked = False
        self.asked_rows: Rows | None = None
        """The rows of the open batch that the latest `ask` gave; None for all of them."""

    def begin(self) -> None:
        """Take over the checkpoint, and leave the search with points to ask for, or finished."""
        search, budget = self.search, self._settings["budget"]
        reopened = budget > search.run.budget or search.run.stop_reason == "callback"
        if reopened:
            search.reopen(budget)
            if (shorter := self._partial) and search.points is not None:
                self._partial = PartialBatch(len(search.points))
                self._partial.fill(*shorter.told())
        if self.autosave and search.phase != "done":
            self.asked = False  # what was last handed out may be newer than the file
            self.autosave.begin(self._write)
        self.begun = True
        if self._progress:
            from diffolve.run.progress import ProgressBar

            self._bar = ProgressBar(search.run)
        if search.phase == "paused":
            with self._lock:
                self.in_engine(search.plan)
            self._publish()
        elif search.points is not None and not len(self.waiting()):
            self.tell((np.empty(0), None, None))

    def waiting(self) -> Rows:
        """The rows of the open batch that have no value yet."""
        assert self.search.points is not None
        return (
            np.arange(len(self.search.points))
            if self._partial is None
            else (~self._partial.known).nonzero()[0]
        )

    def ask(self) -> Floats:
        x, self.asked = self.search.points, True
        assert x is not None
        if self._partial is not None:
            self.asked_rows = self.waiting()
            x = x[self.asked_rows]
        return self.space.decode(x)

    def tell(self, values: Values, rows: Rows | None = None) -> None:
        """Take the values of these rows of the open batch, or else of the first that wait."""
        search, (f, g, h) = self.search, values
        x, run = search.points, search.run
        assert x is not None
        if run.maximize:
            f = -f
        if self.direct and g is h is None and rows is None and len(f) == len(x):
            self.asked = False
            self.in_engine(search.advance, f)
            return
        with self._lock:
            self.direct = False
            table = None if g is h is None and not run.constrained else self._table(values)
            due = self.autosave is not None and time.monotonic() >= self.autosave.due
            if rows is None and (due or self._partial is not None or len(f) < len(x)):
                rows = self.waiting()[: len(f)]
            if run.nfev >= self.witnesses.renew_at:
                self.witnesses.note(self.space, run.nfev, x if rows is None else x[rows], f, table)
            if rows is not None:
                partial = self._partial = self._partial or PartialBatch(len(x))
                partial.fill(rows, f, table)
                if due and self.autosave:  # now, so that no value is lost if a component fails
                    self.autosave.try_to_save()
                if not partial.known.all():
                    self._publish()
                    return
                f, table = partial.f, partial.constraints
            self._partial, self.asked, self.asked_rows = None, False, None
            self.in_engine(search.advance, f, table)
            idle = not (self.watched or self._callback or run.constrained)
            self.direct = idle and self.witnesses.renew_at == math.inf
        if self._callback and search.phase == "paused":
            self._give_the_callback_its_turn(self._callback)
        if self.watched:
            self._publish()

    def _give_the_callback_its_turn(self, callback: Callable[[Result], object]) -> None:
        self._publish()
        answer = callback(self.result())
        with self._lock:
            # Only True stops: a logging one-liner may well return a count.
            if isinstance(answer, bool | np.bool_) and answer:
                self.search.stop("callback")
            else:
                self.in_engine(self.search.plan)

    def _table(self, values: Values) -> Floats | None:
        """Inequalities, then equalities. The first such table makes the run a constrained one."""
        f, *given = values
        if given[0] is None and given[1] is None and np.isnan(f).all():
            return None
        g, h = (np.empty((len(f), 0)) if each is None else each for each in given)
        counts, known = (g.shape[1], h.shape[1]), self.search.tally.constraint_counts
        if counts != known:
            if self.search.run.constrained or self.nfev > self.tally().nfailed:
                raise ValueError(
                    f"got {counts[0]} inequalities and {counts[1]} equalities for a point, "
                    f"but earlier points had {known[0]} and {known[1]}"
                )
            self.search.constrain(*counts)
        return np.concatenate([g, h], axis=1) if self.search.run.constrained else None

    def _publish(self) -> None:
        """Let the checkpoint and the progress bar follow a change."""
        if self.autosave:
            self.autosave.changed()
        if self.search.phase == "done":
            self.close()
        elif self._bar:
            self._bar.update(self.nfev)

    def close(self) -> None:
        bar, self._bar = self._bar, None
        if bar:
            bar.close(self.nfev)
        if self.autosave and self._ended_without_a_value():
            self.autosave.discard()  # or the mended objective would find its budget spent
        elif self.autosave:
            self.autosave.save()

    def _ended_without_a_value(self) -> bool:
        run = self.search.run
        ended = self.search.phase == "done" and run.stop_reason != "callback"
        return ended and run.best.f == math.inf

    @property
    def nfev(self) -> int:
        told = 0 if self._partial is None else int(np.count_nonzero(self._partial.known))
        return self.search.run.nfev + told

    def tally(self) -> Tally:
        """With the values told so far for the open batch."""
        search, tally = self.search, self.search.tally
        if self._partial is not None and search.points is not None and self._partial.known.any():
            rows, f, table = self._partial.told()
            tally = attrs.evolve(tally, history=copy.copy(tally.history))
            tally.count(search.run, search.points[rows], f, table)
        return tally

    def evidence(self) -> tuple[list[Any], list[Any]]:
        sign = -1.0 if self.search.run.maximize else 1.0
        return self.witnesses.with_best(self.space, self.tally(), sign)

    def result(self) -> Result:
        return result_of(self.space, self.config, self.search.run, self.tally(), self.nfev)

    def save(self, path: str | os.PathLike[str]) -> None:
        from diffolve.storage.file import checked_path

        with self._lock:
            if self.search.phase == "busy":
                raise RuntimeError("cannot save a run that is halfway through tell()")
            if self.autosave and self.autosave.path == checked_path(path):
                self.autosave.save(force=True)
            else:
                self._write(checked_path(path))

    def _write(self, path: Path, writer: str = "") -> bool:
        if self.search.phase == "busy":
            return False
        told = self._partial and dict(
            zip(("rows", "f", "constraints"), self._partial.told(), strict=True)
        )
        own = {"told": told, "asked": self.asked, "asked_rows": self.asked_rows}
        own["witnesses"] = attrs.asdict(self.witnesses, recurse=False)
        self._storage().write(path, own, self.task, writer)
        return True

    def _restore(self, stored: "Stored") -> None:
        snapshots = self._storage()
        with stored.refusing_surprises():
            own = snapshots.restore(stored)
            self.asked, self.asked_rows = own["asked"], own["asked_rows"]
            self.witnesses, self.task = Witnesses(**own["witnesses"]), stored.document["task"]
            if own["told"] and self.search.points is not None:
                self._partial = PartialBatch(len(self.search.points))
                self._partial.fill(**own["told"])

    def _storage(self) -> "Snapshots":
        from diffolve.storage import settings, snapshot

        if self._snapshots is None:
            now = settings.record(self.space, self.config, self.search.run, self.stored)
            self._snapshots = snapshot.Snapshots(self.search, now)
        return self._snapshots


def _with_own_float_errors() -> Callable[..., Any]:
    """A way to call the engine. NumPy raises on underflow and the like in the user's code only."""
    context = contextvars.copy_context()
    quiet = {kind for kind, mode in np.geterr().items() if mode == "ignore"} | {"under"}
    modes: dict[str, Any] = {kind: "ignore" if kind in quiet else "warn" for kind in np.geterr()}
    context.run(np.seterr, **modes)
    return context.run
