"""`Optimizer`: ask and tell, for a caller who owns the loop."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from diffolve.authoring import Floats, Rows
from diffolve.authoring.fit import LossName
from diffolve.config.config import Config, ConfigLike
from diffolve.config.values import convert
from diffolve.results.result import Result
from diffolve.run.call import checked_width
from diffolve.run.driver import Driver
from diffolve.run.goals import with_preset_for
from diffolve.run.known import read_known
from diffolve.space import evaluation
from diffolve.space.evaluation import Evaluation
from diffolve.space.goal import Goal
from diffolve.space.labelled import as_columns, labelled
from diffolve.space.returns import as_floats, as_number
from diffolve.space.space import BoundsLike, Space, StartLike
from diffolve.space.values import Values, stacked, stacked_rows


@attrs.frozen(eq=False)
class Trials:
    """The k points that `Optimizer.suggest` gives, to be evaluated and told under their ids."""

    ids: Rows
    """(k,) numbers, each of which names its point for the whole run."""
    x: Floats
    """(k, d) points."""

    def __len__(self) -> int:
        return len(self.ids)


class Optimizer:
    """A run whose loop belongs to the caller: `ask` for points, and `tell` their values.

    The arguments mean what they do for `minimize`; `asynchronous` is about how many points you keep
    under way. With `residuals` or `likelihood` it is a `fit`, with `objectives` a `pareto`, and
    with `optima` or `within` an `optima`. `tell` takes a row for each point if those are residuals
    or objectives. A pickled optimizer goes on like the original, but writes to no file.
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
        asynchronous: bool | int = False,
        known: Any = None,
        record: str | os.PathLike[str] | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
        callback: Callable[[Any], object] | None = None,
        progress: bool = False,
        maximize: bool = False,
        residuals: bool = False,
        sigma: ArrayLike | None = None,
        absolute_sigma: bool = False,
        loss: LossName = "linear",
        f_scale: float = 1.0,
        likelihood: bool = False,
        noisy: bool = False,
        objectives: int | Sequence[str] | Mapping[str, str] | None = None,
        size: int | None = None,
        optima: bool = False,
        within: float | None = None,
    ) -> None:
        goal = Goal.read(
            objectives,
            size,
            maximize=maximize,
            residuals=residuals,
            likelihood=likelihood,
            sigma=sigma,
            absolute_sigma=absolute_sigma,
            loss=loss,
            f_scale=f_scale,
            noisy=noisy,
            optima=optima,
            within=within,
        )
        space = Space(bounds, integrality, x0)
        self._driver = Driver(
            space,
            with_preset_for(config, goal, budget=budget, seed=seed),
            goal,
            equality_tolerance=equality_tolerance,
            width=checked_width(asynchronous, 1),
            known=None if known is None else read_known(known, space, goal),
            record=record,
            checkpoint=checkpoint,
            overwrite=overwrite,
            callback=callback,
            progress=progress,
            for_caller=True,
        )
        self._driver.begin()

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        config: ConfigLike = None,
        *,
        budget: float | None = None,
        record: str | os.PathLike[str] | None = None,
        callback: Callable[[Any], object] | None = None,
    ) -> Self:
        """The run that `save` or `checkpoint=` wrote. The file is only read.

        Args:
            path: The file.
            config: The run's config. Needed only if it has components that are not registered,
                since a file never decides what else is imported.
            budget: A larger budget than the stored one.
            record: The run's record, to go on with it from where the run was saved.
            callback: As for `minimize`.
        """
        from diffolve.storage import file, problem

        stored = file.read(file.checked_path(path))
        space, sense = problem.stored_problem(stored)
        optimizer = object.__new__(cls)
        given = Config(config, budget=budget)
        optimizer._driver = Driver(
            space,
            given,
            **sense,
            width=None,
            record=record,
            callback=callback,
            stored=stored,
            for_caller=True,
        )
        optimizer._driver.begin()
        return optimizer

    def __getstate__(self) -> dict[str, Any]:
        driver, run = self._driver, self._driver.search.run
        document, arrays = driver.saver.snapshot()
        settings: dict[str, Any] = {
            "equality_tolerance": run.equality_tolerance,
            "goal": driver.goal,
        }
        settings |= {"space": driver.space, "config": driver.config, "callback": driver.callback}
        data = b"".join(arrays)  # type: ignore[arg-type]
        return {
            "settings": settings,
            "document": document,
            "arrays": data,
            "restored": driver.restored,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        from diffolve.storage.file import Stored

        stored = Stored(Path("a pickle"), state["document"], state["arrays"], "")
        self._driver = Driver(**state["settings"], width=None, stored=stored, for_caller=True)
        self._driver.restored = state["restored"]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the run to a file, with the values told so far. A callback may call this too."""
        self._driver.files.save_to(path, self._driver)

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
        return self._driver.flow.nfev

    @property
    def one_at_a_time(self) -> bool:
        """Whether the update order needs each trial's value before it gives the next trial."""
        return self._driver.search.lookahead() is not None

    def ask(self) -> Floats:
        """The (n, d) points that await values. Asking again gives the same points."""
        self._check_running()
        return self._driver.ask()

    def suggest(self, n: int = 1) -> Trials:
        """Up to n points that have not been handed out before, or not since the run was loaded.

        An asynchronous run gives all n, until the budget or a stopping rule ends it. Otherwise
        there may be fewer, or none, while a batch waits for its values.
        """
        if (n := convert(n, int, "n")) < 0:
            raise ValueError(f"n must be 0 or more, got {n}")
        if not self.done:
            self._check_running()
        return Trials(*self._driver.suggest(n))

    def tell(
        self,
        values: "ArrayLike | Evaluation | list[Evaluation | float]",
        inequalities: ArrayLike | None = None,
        equalities: ArrayLike | None = None,
        *,
        ids: ArrayLike | None = None,
    ) -> None:
        """Give the values of the open points with these `ids`, or else of the first k from `ask`.

        NaN marks a failed point. `inequalities` (k, m) should be at most 0 and `equalities` (k, p)
        should be 0; they may be left out where all k points failed. In place of a value there may
        be an `Evaluation`. A refused call changes nothing.
        """
        driver = self._driver
        if ids is None or not self.done:
            self._check_running()
        if ids is None and not driver.asked:
            raise RuntimeError("tell() came before ask(); after suggest(), pass the ids")
        told = _read_rows(values, driver.goal) if driver.goal.has_rows else _read(values)
        count = len(told.f)
        if ids is not None:
            ids = self._open_ids(ids, count)
        elif count > (waiting := driver.flow.waiting_count):
            raise ValueError(f"tell() got shape {told.f.shape}, but {waiting} points await a value")
        if count:
            if inequalities is not None or equalities is not None:
                told = told.after_constraints_of(_constraints(told.f, inequalities, equalities))
            driver.tell(told, ids)

    def params(self, point: Floats) -> dict[str, Any]:
        """One row of `ask()` as a dict, for named variables."""
        if not self._driver.space.variables:
            raise ValueError("the variables have no names: give bounds as a mapping")
        return self._driver.space.params(self._driver.space.in_order(point))

    def result(self) -> Result | Any:
        """The best of all values told so far, or their `Front` or `Optima`. It never changes."""
        return self._driver.result()

    def close(self) -> None:
        """End the progress bar of a run that is left unfinished, and bring its files up to date."""
        self._driver.close()

    def _check_running(self) -> None:
        if (phase := self._driver.search.phase) in ("done", "busy", "paused"):
            state = "is done" if phase == "done" else "was broken off by an error in tell()"
            raise RuntimeError(f"the run {state}; call result()")

    def _open_ids(self, given: ArrayLike, k: int) -> Rows:
        ids = np.atleast_1d(given)
        if ids.shape != (k,) or (k and ids.dtype.kind not in "iu"):
            raise ValueError(f"ids must be {k} whole numbers, one for each value, got {given!r}")
        if len(set(listed := ids.tolist())) < k:
            raise ValueError(f"the id {max(listed, key=listed.count)} is given twice")
        ids = ids.astype(np.intp)
        if not (found := self._driver.flow.is_open(ids)).all():
            raise ValueError(
                f"the id {ids[~found][0]} is not open: it is unknown, or has been told already"
            )
        return ids


def _read(given: Any) -> Values:
    if isinstance(given, Evaluation):
        rows = np.shape(given.value)[:1]
        return (
            evaluation.at_batch(given, np.empty((*rows, 0))) if rows else evaluation.at_point(given)
        )
    if isinstance(given, list | tuple) and Evaluation in map(type, given):
        return stacked(
            [_read(each if isinstance(each, Evaluation) else [as_number(each)]) for each in given]
        )
    f = as_floats(given, "tell() got", "one real number a point")
    if f.ndim != 1 and f.shape[1:] not in ((), (1,)):
        raise ValueError(f"tell() got shape {f.shape}; expected one value for each point")
    return Values(f if f.ndim == 1 else f.reshape(-1))


def _read_rows(given: Any, goal: Goal) -> Values:
    """The values of a fit or a front that `tell` got.

    A list has an item for each point, as the function would give it, and an array has a row.
    """
    inner = given.value if isinstance(given, Evaluation) else given
    if goal.objectives and isinstance(columns := labelled(inner, "the values", True), Mapping):
        value, table = goal.split(given, *np.shape(next(iter(columns.values()), 0.0))[:1])
        return goal.joined(_read(value), table)
    if isinstance(given, list | tuple):
        pairs = [goal.split(each) for each in given]
        items = [value if isinstance(value, Evaluation) else as_number(value) for value, _ in pairs]
        return goal.joined(_read(items), stacked_rows([(1, table) for _, table in pairs]))
    shape = np.shape(inner)
    value, table = goal.split(given, *shape[: len(shape) > 1])
    return goal.joined(_read(value), table)


def _constraints(f: Floats, inequalities: Any, equalities: Any) -> Values:
    """The constraints that `tell` got beside the values `f`. Labelled ones keep their names."""
    g, h = _table(inequalities, "inequalities", len(f)), _table(equalities, "equalities", len(f))
    if isinstance(g, Mapping) or isinstance(h, Mapping):
        return _read(Evaluation(f, g, h))
    return Values.with_unnamed(f, g, h)


def _table(given: Any, name: str, k: int) -> Any:
    """Constraints of k points as a (k, m) array, or as a column for each label."""
    if given is None:
        return None
    if isinstance(found := as_columns(given, name, k), Mapping):
        return found
    table = as_floats(given, f"tell() got as {name}", "real numbers")
    if table.ndim > 2 or (np.atleast_1d(table).shape[0] != k and (k > 1 or table.ndim == 2)):
        raise ValueError(f"tell() got {name} of shape {table.shape}; expected ({k}, m)")
    return table.reshape(k, table.size // k)
