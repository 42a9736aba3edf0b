"""`Optimizer`: the ask-and-tell core that every other interface is built on."""

import math
import os
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from diffolve.arrays import Floats, Rows
from diffolve.config.config import Config, ConfigLike
from diffolve.config.values import convert
from diffolve.engine.search import Search
from diffolve.errors import ConfigError
from diffolve.result import Result
from diffolve.returns import as_floats
from diffolve.space import BoundsLike, Space, StartLike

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
        callback: Callable[[Result], object] | None = None,
        progress: bool = False,
        maximize: bool = False,
    ) -> None:
        self.space = Space(bounds, integrality, x0)
        config = Config(config, budget=budget, seed=seed)
        budget = config.budget or BUDGET_PER_VARIABLE * self.space.dim
        seed = int.from_bytes(os.urandom(4)) if config.seed is None else config.seed
        self.config = Config(config, budget=budget, seed=seed)
        tolerance = convert(equality_tolerance, float, "equality_tolerance")
        if not 0 <= tolerance < math.inf:
            raise ConfigError(f"equality_tolerance must be in [0, inf), got {tolerance}")
        if callback is not None and not callable(callback):
            raise ConfigError(f"callback must be a function, got {callback!r}")
        self._callback = callback
        self._search = Search(
            config.parts,
            self.space.box,
            budget=budget,
            seed=seed,
            equality_tolerance=tolerance,
            maximize=convert(maximize, bool, "maximize"),
        )
        self._search.start(self.space.x0)
        self._bar = None
        if convert(progress, bool, "progress"):
            from diffolve.progress import ProgressBar

            self._bar = ProgressBar(self._search.run)

    @property
    def done(self) -> bool:
        """Whether the run has stopped, with nothing left to evaluate."""
        return self._search.gate.batch is None

    @property
    def nfev(self) -> int:
        """The number of values told so far."""
        batch = self._search.gate.batch
        return self._search.run.nfev + (len(batch.x) - batch.open_count if batch else 0)

    def ask(self) -> Floats:
        """The (n, d) points that await values. Asking again gives the same points."""
        batch = self._search.gate.batch or _refuse_when_done()
        batch.asked = True
        return self.space.decode(batch.x if batch.waiting is None else batch.x[batch.waiting])

    def tell(
        self,
        values: ArrayLike,
        inequalities: ArrayLike | None = None,
        equalities: ArrayLike | None = None,
        *,
        rows: ArrayLike | None = None,
    ) -> None:
        """Give the values of the first k waiting points, or of the given `rows` of them.

        NaN marks a failed point. `inequalities` (k, m) should be at most 0 and `equalities` (k, p)
        should be 0; they may be left out where all k points failed. A refused call changes nothing.
        """
        search = self._search
        batch = search.gate.batch or _refuse_when_done()
        if not batch.asked:
            raise RuntimeError("tell() came before ask(): these points have not been handed out")
        f = as_floats(values, "tell() got", "one real number a point")
        if f.ndim != 1 and f.shape[1:] in ((), (1,)):
            f = f.reshape(-1)
        waiting = batch.open_count
        if f.ndim != 1 or len(f) > waiting:
            raise ValueError(f"tell() got shape {f.shape}, but {waiting} points await a value")
        chosen = None if rows is None else _checked_rows(rows, len(f), waiting)
        if len(f):
            constraints = None
            if search.run.constrained or inequalities is not None or equalities is not None:
                constraints = self._constraint_table(f, inequalities, equalities)
            batch.fill(-f if search.run.maximize else f, constraints, chosen)
        if len(f) == waiting:
            search.advance(self._callback and self._callback_stops)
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
        """End the progress bar of a run that is left unfinished."""
        bar, self._bar = self._bar, None
        if bar:
            bar.close(self.nfev)

    def _callback_stops(self) -> bool:
        assert self._callback is not None
        answer = self._callback(self.result())
        # Only True stops: a logging one-liner may well return a count.
        return isinstance(answer, bool | np.bool_) and bool(answer)

    def _constraint_table(
        self, f: Floats, inequalities: ArrayLike | None, equalities: ArrayLike | None
    ) -> Floats | None:
        gate, run = self._search.gate, self._search.run
        if inequalities is None and equalities is None and np.isnan(f).all():
            return None
        g = _checked_table(inequalities, "inequalities", len(f))
        h = _checked_table(equalities, "equalities", len(f))
        counts, known = (g.shape[1], h.shape[1]), (gate.inequality_count, gate.equality_count)
        if counts != known:
            told = gate.with_told_part().run
            if run.constrained or told.nfev > told.nfailed:
                raise ValueError(
                    f"got {counts[0]} inequalities and {counts[1]} equalities for a point, "
                    f"but earlier points had {known[0]} and {known[1]}"
                )
            gate.inequality_count, gate.equality_count = counts
            run.constrained = True
        return np.concatenate([g, h], axis=1) if run.constrained else None


def _refuse_when_done() -> NoReturn:
    raise RuntimeError("the run is done; call result()")


def _checked_table(given: ArrayLike | None, name: str, k: int) -> Floats:
    if given is None:
        return np.empty((k, 0))
    table = as_floats(given, f"tell() got as {name}", "real numbers")
    if table.ndim > 2 or (np.atleast_1d(table).shape[0] != k and (k > 1 or table.ndim == 2)):
        raise ValueError(f"tell() got {name} of shape {table.shape}; expected ({k}, m)")
    return table.reshape(k, table.size // k)


def _checked_rows(rows: ArrayLike, k: int, waiting: int) -> Rows:
    chosen = np.atleast_1d(rows)
    valid = chosen.shape == (k,) and (k == 0 or chosen.dtype.kind in "iu")
    if not valid or len(np.unique(chosen)) < k or ((chosen < 0) | (chosen >= waiting)).any():
        raise ValueError(f"rows must be {k} different numbers from 0 to {waiting - 1}")
    return chosen.astype(np.intp)
