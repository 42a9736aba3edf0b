"""`Optimizer`: the ask-and-tell core that every other interface is built on."""

import math
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from diffolve.authoring.arrays import Floats
from diffolve.checkpoint.session import Session
from diffolve.config.config import Config, ConfigLike
from diffolve.config.values import convert
from diffolve.engine import told
from diffolve.engine.search import Search
from diffolve.errors import ConfigError
from diffolve.run.result import Result
from diffolve.space.returns import as_floats
from diffolve.space.space import BoundsLike, Space, StartLike

if TYPE_CHECKING:
    from diffolve.checkpoint.keeper import Keeper

BUDGET_PER_VARIABLE = 10_000


class Optimizer:
    """A run whose loop belongs to the caller: `ask` for points, and `tell` their values.

    The arguments mean what they do for `minimize`.
    """

    def __init__(
        self,
        bounds: BoundsLike,
        *,
        config: ConfigLike = None,
        budget: float | None = None,
        seed: int | None = None,
        x0: StartLike | None = None,
        equality_tolerance: float = 1e-6,
        integrality: ArrayLike | None = None,
        checkpoint: "str | os.PathLike[str] | Keeper | None" = None,
        callback: Callable[[Result], object] | None = None,
        progress: bool = False,
        maximize: bool = False,
    ) -> None:
        self.space = Space(bounds, integrality, x0)
        config = Config(config, budget=budget, seed=seed)
        self._keeper: Keeper | None = None
        if checkpoint is not None:
            from diffolve.checkpoint import keeper, snapshots

            self._keeper = keeper.Keeper.of(checkpoint)
            if self._keeper.stored:
                config = snapshots.completed(config, self._keeper.stored)
        budget = config.budget or BUDGET_PER_VARIABLE * self.space.dim
        seed = int.from_bytes(os.urandom(4)) if config.seed is None else config.seed
        self.config = Config(config, budget=budget, seed=seed)
        tolerance = convert(equality_tolerance, float, "equality_tolerance")
        if not 0 <= tolerance < math.inf:
            raise ConfigError(f"equality_tolerance must be in [0, inf), got {tolerance}")
        if callback is not None and not callable(callback):
            raise ConfigError(f"callback must be a function, got {callback!r}")
        self._callback = callback
        progress = convert(progress, bool, "progress")
        self._search = Search(
            config.parts,
            self.space.box,
            budget=budget,
            seed=seed,
            equality_tolerance=tolerance,
            maximize=convert(maximize, bool, "maximize"),
        )
        self._session = Session(self.space, self.config, self._search)
        self._search.start(self.space.x0)
        if self._keeper:
            self._keeper.attach(self._session, callback and self._callback_stops)
            if self._keeper is not checkpoint:  # whoever made the keeper has more to check first
                self._keeper.begin()
        self._bar = None
        if progress:
            from diffolve.run.progress import ProgressBar

            self._bar = ProgressBar(self._search.run)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        config: ConfigLike = None,
        *,
        budget: float | None = None,
        callback: Callable[[Result], object] | None = None,
    ) -> Self:
        """The run that `save` or `checkpoint=` wrote. The file is only read.

        Args:
            path: The file.
            config: The run's config. Needed only if it has components that are not registered,
                since a file never decides what else is imported.
            budget: A larger budget than the stored one.
            callback: As for `minimize`.
        """
        from diffolve.checkpoint import file, snapshots

        stored = file.read(file.checked_path(path))
        with snapshots.understood(stored):
            optimizer = cls(**snapshots.arguments(stored, config, budget), callback=callback)
        snapshots.Snapshots(optimizer._session).resume(
            stored, callback and optimizer._callback_stops
        )
        return optimizer

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the run to a file, with the values told so far. A callback may call this too."""
        from diffolve.checkpoint import file, snapshots

        path = file.checked_path(path)
        with self._session.lock:
            if self._session.changing:
                raise RuntimeError("cannot save a run that is halfway through tell()")
            if self._keeper and self._keeper.path == path:
                self._keeper.flush(force=True)
            else:
                snapshots.Snapshots(self._session).write(path)

    @property
    def done(self) -> bool:
        """Whether the run has stopped, with nothing left to evaluate."""
        return self._search.gate.batch is None and self._search.run.stop_reason is not None

    @property
    def nfev(self) -> int:
        """The number of values told so far."""
        batch = self._search.gate.batch
        return self._search.run.nfev + (len(batch.x) - batch.open_count if batch else 0)

    @property
    def one_at_a_time(self) -> bool:
        """Whether the update order needs each trial's value before it gives the next trial."""
        return self._search.steps.lookahead() is not None

    def ask(self) -> Floats:
        """The (n, d) points that await values. Asking again gives the same points."""
        batch = self._search.gate.batch or self._refuse()
        batch.asked = True
        if batch.waiting is None:
            return self.space.decode(batch.x)
        self._session.asked_rows = batch.waiting
        return self.space.decode(batch.x[batch.waiting])

    def tell(
        self,
        values: ArrayLike,
        inequalities: ArrayLike | None = None,
        equalities: ArrayLike | None = None,
        *,
        rows: ArrayLike | None = None,
    ) -> None:
        """Give the values of the first k waiting points, or of these `rows` of the latest `ask`.

        NaN marks a failed point. `inequalities` (k, m) should be at most 0 and `equalities` (k, p)
        should be 0; they may be left out where all k points failed. A refused call changes nothing.
        """
        search, session = self._search, self._session
        batch = search.gate.batch or self._refuse()
        if not batch.asked:
            raise RuntimeError("tell() came before ask(): these points have not been handed out")
        f = as_floats(values, "tell() got", "one real number a point")
        if f.ndim != 1 and f.shape[1:] in ((), (1,)):
            f = f.reshape(-1)
        waiting = batch.open_count
        if f.ndim != 1 or len(f) > waiting:
            raise ValueError(f"tell() got shape {f.shape}, but {waiting} points await a value")
        if rows is not None:
            rows = told.among_waiting(rows, len(f), batch, session.asked_rows)
        if not len(f):
            return
        constraints = None
        if search.run.constrained or inequalities is not None or equalities is not None:
            constraints = told.constraint_table(
                search.gate, session.lock, f, inequalities, equalities
            )
        if search.run.maximize:
            f = -f
        if self._keeper:
            self._keeper.tell(batch, f, constraints, rows, len(f) == waiting)
        else:
            session.changing = True
            batch.fill(f, constraints, rows)
            if len(f) == waiting:
                search.advance(self._callback and self._callback_stops)
            session.changing = False
        if self._bar:
            self._bar.update(self.nfev)
            if self.done:
                self.close()

    def params(self, point: Floats) -> dict[str, Any]:
        """One row of `ask()` as a dict, for named variables."""
        if not self.space.variables:
            raise ValueError("the variables have no names: give bounds as a mapping")
        return self.space.params(point)

    def result(self) -> Result:
        """The best of all values told so far. Its data never changes afterwards."""
        gate = self._search.gate.with_told_part()
        run, best = gate.run, gate.run.best
        sign = -1.0 if run.maximize else 1.0
        x = self.space.decode(best.x[None])[0]
        history = gate.history
        if history and history[-1][0] < run.nfev:
            history = [*history, (run.nfev, best.f)]
        assert self.config.seed is not None
        return Result(
            x=x,
            fun=sign * best.f,
            nfev=run.nfev,
            nit=run.generation,
            nfailed=run.nfailed,
            feasible=best.feasible,
            violation=best.violation,
            stop_reason=run.stop_reason,
            seed=self.config.seed,
            config=self.config,
            history=np.array(history).reshape(-1, 2) * [1, sign],
            population=self.space.decode(run.population.x),
            population_values=sign * run.population.f,
            params=self.space.params(x) if self.space.variables and run.nfev else None,
        )

    def close(self) -> None:
        """End the progress bar of a run that is left unfinished, and update its checkpoint."""
        bar, self._bar = self._bar, None
        if bar:
            bar.close(self.nfev)
        if self._keeper:
            self._keeper.flush()

    def _callback_stops(self) -> bool:
        assert self._callback is not None
        # Between two generations the state is whole, however long the callback takes or it ends.
        self._session.changing = False
        if self._keeper:
            self._keeper.save_soon()
        answer = self._callback(self.result())
        with self._session.lock:
            self._session.changing = True
        # Only True stops: a logging one-liner may well return a count.
        return isinstance(answer, bool | np.bool_) and bool(answer)

    def _refuse(self) -> NoReturn:
        state = "is done" if self.done else "was broken off by an error in tell()"
        raise RuntimeError(f"the run {state}; call result()")
