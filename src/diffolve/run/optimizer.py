"""`Optimizer`: ask and tell, for a caller who owns the loop."""

import os
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from diffolve.authoring import Floats, Rows
from diffolve.config.config import Config, ConfigLike
from diffolve.run.driver import Driver
from diffolve.run.result import Result
from diffolve.space.returns import as_floats
from diffolve.space.space import BoundsLike, Space, StartLike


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
        checkpoint: str | os.PathLike[str] | None = None,
        callback: Callable[[Result], object] | None = None,
        progress: bool = False,
        maximize: bool = False,
    ) -> None:
        self._driver = Driver(
            Space(bounds, integrality, x0),
            Config(config, budget=budget, seed=seed),
            equality_tolerance=equality_tolerance,
            maximize=maximize,
            checkpoint=checkpoint,
            callback=callback,
            progress=progress,
        )
        self._driver.begin()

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
        from diffolve.storage import file, settings

        stored = file.read(file.checked_path(path))
        space, problem = settings.stored_problem(stored)
        optimizer = object.__new__(cls)
        given = Config(config, budget=budget)
        optimizer._driver = Driver(space, given, **problem, callback=callback, stored=stored)
        optimizer._driver.begin()
        return optimizer

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the run to a file, with the values told so far. A callback may call this too."""
        self._driver.save(path)

    @property
    def config(self) -> Config:
        """The resolved algorithm, budget and seed."""
        return self._driver.config

    @property
    def done(self) -> bool:
        """Whether the run has stopped, with nothing left to evaluate."""
        return self._driver.search.phase == "done"

    @property
    def nfev(self) -> int:
        """The number of values told so far."""
        return self._driver.nfev

    @property
    def one_at_a_time(self) -> bool:
        """Whether the update order needs each trial's value before it gives the next trial."""
        return self._driver.search.lookahead() is not None

    def ask(self) -> Floats:
        """The (n, d) points that await values. Asking again gives the same points."""
        self._open_points()
        return self._driver.ask()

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
        driver, size = self._driver, len(self._open_points())
        if not driver.asked:
            raise RuntimeError("tell() came before ask(): these points have not been handed out")
        f = as_floats(values, "tell() got", "one real number a point")
        if f.ndim != 1 and f.shape[1:] in ((), (1,)):
            f = f.reshape(-1)
        waiting = size + driver.search.run.nfev - driver.nfev
        if f.ndim != 1 or len(f) > waiting:
            raise ValueError(f"tell() got shape {f.shape}, but {waiting} points await a value")
        chosen = None if rows is None else self._rows_of_batch(rows, len(f), size)
        if len(f):
            g = None if inequalities is None else _table(inequalities, "inequalities", len(f))
            h = None if equalities is None else _table(equalities, "equalities", len(f))
            driver.tell((f, g, h), chosen)

    def params(self, point: Floats) -> dict[str, Any]:
        """One row of `ask()` as a dict, for named variables."""
        if not self._driver.space.variables:
            raise ValueError("the variables have no names: give bounds as a mapping")
        return self._driver.space.params(point)

    def result(self) -> Result:
        """The best of all values told so far. Its data never changes afterwards."""
        return self._driver.result()

    def close(self) -> None:
        """End the progress bar of a run that is left unfinished, and update its checkpoint."""
        self._driver.close()

    def _open_points(self) -> Floats:
        if self._driver.search.points is None:
            state = "is done" if self.done else "was broken off by an error in tell()"
            raise RuntimeError(f"the run {state}; call result()")
        return self._driver.search.points

    def _rows_of_batch(self, rows: ArrayLike, k: int, size: int) -> Rows:
        chosen, asked = np.atleast_1d(rows), self._driver.asked_rows
        size = size if asked is None else len(asked)
        valid = chosen.shape == (k,) and (k == 0 or chosen.dtype.kind in "iu")
        if not valid or len(set(chosen.tolist())) < k or ((chosen < 0) | (chosen >= size)).any():
            raise ValueError(f"rows must be {k} different numbers from 0 to {size - 1}")
        chosen = chosen.astype(np.intp)
        in_batch = chosen if asked is None else asked[chosen]
        if (repeated := ~np.isin(in_batch, self._driver.waiting())).any():
            raise ValueError(f"row {chosen[repeated][0]} of the latest ask() has its value already")
        return in_batch


def _table(given: ArrayLike, name: str, k: int) -> Floats:
    table = as_floats(given, f"tell() got as {name}", "real numbers")
    if table.ndim > 2 or (np.atleast_1d(table).shape[0] != k and (k > 1 or table.ndim == 2)):
        raise ValueError(f"tell() got {name} of shape {table.shape}; expected ({k}, m)")
    return table.reshape(k, table.size // k)
