"""One run of a study, as a worker does it.

Each run has its own copy of the problem and of the variant, and all its randomness follows from its
seed. It therefore gives the same numbers on any worker, whatever ran there before.
"""

import contextlib
import random
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from diffolve import Floats, Front, Optima, Points, Result, Run, component, hookimpl
from diffolve.config.config import Config
from diffolve.errors import ConfigError, traceback_text
from diffolve.problems import Problem
from diffolve.run import solve as solving
from diffolve.run.evaluator import Evaluator
from diffolve.space.values import labels
from diffolve.study.baselines.rival import Rival, run_rival
from diffolve.study.cases import as_served_by, driver_for, sorted_names, task_of
from diffolve.study.errors import StudySetupError
from diffolve.study.history import BestAtShares, Milestones, thinned
from diffolve.study.measure import measured
from diffolve.study.store import RunRecord
from diffolve.study.variants import installed_version, parts_of
from diffolve.workers.shipping import Unpacked, pack
from diffolve.workers.state import global_generators_lock

_MAX_ERROR_LENGTH = 4000
_FRONT_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75)
"""The shares of the budget at which the front so far is kept."""


@attrs.frozen(eq=False)
class Order:
    """Work to do on a problem, which the worker holds already and knows by its name."""

    problem: str
    versions: dict[str, str]
    folder: Path
    work: Callable[[bytes], Any]


def packed(content: object, kind: str, name: str) -> bytes:
    """A problem or a variant's method as bytes. `kind` and `name` are for the refusal."""
    advice = (
        "A study's runs take place in other processes. Create that object inside the function, "
        "or at the top of a module that the function imports."
    )
    return pack(content, f"the {kind} {name!r}", advice)


@contextlib.contextmanager
def unpacked(problem: bytes, method: bytes, seed: int) -> Iterator[tuple[Problem, Any]]:
    """New copies of a packed problem and method, so that no run inherits state from another."""
    parts = Unpacked(method)
    with parts.installed():
        parts.generators.move_all(seed + 1)
        with fresh_problem(problem, seed) as copy:
            yield copy, parts.content


@contextlib.contextmanager
def fresh_problem(problem: bytes, seed: int) -> Iterator[Problem]:
    """A new copy of a packed problem, whose noise follows from the seed."""
    task = Unpacked(problem)
    objective = task.content.objective

    def with_own_noise(point: Any, *args: Any) -> Any:
        value = objective(point.copy(), *args)
        while task.move_advanced_generators(seed):  # that value's noise was not from the seed
            value = objective(point.copy(), *args)
        return value

    with task.installed(), task.settings.in_thread():
        seed_global_generators(seed)
        yield attrs.evolve(task.content, objective=with_own_noise)


def seed_global_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002


def do_run(
    method: bytes, budget: int, seed: int, errors_at: Sequence[float], problem: bytes
) -> RunRecord:
    """Do one run of a packed config or rival. One that raises gives a record of its failure."""
    with unpacked(problem, method, seed) as copies:
        started = time.perf_counter()
        try:
            outcome = solve(*copies, budget, seed, errors_at)
        except StudySetupError:
            raise
        except BaseException as error:  # the objective may call sys.exit
            outcome = _failed(error)
        return attrs.evolve(outcome, seconds=time.perf_counter() - started)


def perform(problems: dict[str, bytes], order: Order) -> Any:
    """Do an order on this worker. Raises `ConfigError` if it has other versions of packages."""
    _check_versions(order.versions)
    # The global generators and the current folder belong to the process, so threads take turns.
    with global_generators_lock, contextlib.chdir(order.folder if order.folder.is_dir() else "."):
        return order.work(problems[order.problem])


def _failed(error: BaseException) -> RunRecord:
    headline = f"{type(error).__name__}: {error}".splitlines()[0][:300]
    text = traceback_text(error, limit=-4)[-_MAX_ERROR_LENGTH:]
    spent = getattr(getattr(error, "diffolve_result", None), "nfev", 0)
    return RunRecord(error=f"{headline}\n{text}".encode(errors="replace").decode(), nfev=spent)


@component
class _Watcher:
    """Shows each evaluated batch to `show`. That is a function, since objects would be copied."""

    show: Callable[[Run, Points], None]

    @hookimpl
    def after_evaluation(self, run: Run, points: Points) -> None:
        self.show(run, points)


def solve(
    problem: Problem,
    method: Config | Rival,
    budget: int,
    seed: int,
    errors_at: Sequence[float] = (),
) -> RunRecord:
    if isinstance(method, Rival):
        return run_rival(method, problem, budget, seed, errors_at)[0]
    problem = as_served_by(Config(method, budget=budget, seed=seed), problem)
    milestones, fronts = Milestones(problem), dict[int, Floats]()
    snapshots = BestAtShares(problem, budget, errors_at)

    def show(run: Run, points: Points) -> None:
        if run.objectives > 1:
            last = max(fronts, default=0)
            if any(last < share * budget <= run.nfev for share in _FRONT_SHARES):
                fronts[run.nfev] = driver.result().fun
            return
        spent, best = run.nfev - len(points), run.best.f if run.best.feasible else np.inf
        violation = points.violation if run.constrained else 0.0
        snapshots.note(spent, points.f, violation, best)
        if best < np.inf and milestones.is_due(best):
            milestones.note(spent, points.f, violation)

    method = method.replace({"extras": [*parts_of("extras", method), _Watcher(show=show)]})
    task = task_of(problem)
    driver = driver_for(problem, task, Config(method, budget=budget, seed=seed))
    with contextlib.closing(Evaluator(task, None, "raise", None, False)) as evaluator:
        try:
            result = solving.solve(driver, evaluator)
        except Exception as error:
            outcome = _failed(error)
        else:
            outcome = measured(
                _outcome(result, milestones, fronts, budget), problem.measure, result
            )
    names, m = driver.ledger.names, 1 + len(task.goal.objectives)
    order = [*range(m), *(m + labels(names).index(name) for name in labels(sorted_names(names)))]
    best = driver.best_witness()
    witnesses = [
        np.append(x, row[order]) for x, row, _ in filter(None, [best, *driver.witnesses.few()])
    ]
    return attrs.evolve(outcome, witnesses=np.array(witnesses), snapshots=snapshots.rows())


def _outcome(
    result: Result | Front | Optima, milestones: Milestones, fronts: dict[int, Floats], budget: int
) -> RunRecord:
    found: dict[str, Any]
    if isinstance(result, Front):
        blocks = (fronts | {result.nfev: result.fun}).items()
        rows = np.concatenate([np.insert(fun, 0, nfev, axis=1) for nfev, fun in blocks])
        found = {"fun": 0.0 if result.violation < np.inf else -np.inf, "fronts": rows}
    elif isinstance(result, Optima):  # which only a measure can score
        found = {"fun": 0.0 if result.violation < np.inf else np.inf}
    else:
        trace = milestones.trace(result.history.tolist())
        found = {"fun": result.fun, "x": result.x, "trace": trace}
    return RunRecord(
        **found,
        violation=result.violation,
        feasible=result.feasible,
        nfev=result.nfev,
        stop_reason=result.stop_reason,
        traces=thinned(result.traces, budget, result.nfev),
    )


def _check_versions(versions: dict[str, str]) -> None:
    for package, wanted in versions.items():
        try:
            found = installed_version(package)
        except ImportError:
            found = "not installed"
        if found != wanted:
            raise ConfigError(
                f"{package} is {wanted} here, but {found} on a worker. "
                "Install the same versions on all machines; finished runs are kept."
            )
