"""One run, as a worker does it."""

import contextlib
import random
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import attrs
import numpy as np

from diffolve import Points, Run, component, hookimpl
from diffolve.config.config import Config
from diffolve.errors import ConfigError
from diffolve.evaluation.shipping import unpack
from diffolve.problems import Problem
from diffolve.study.baselines import run_baseline
from diffolve.study.store import Outcome
from diffolve.study.variants import installed_version, setting_of

_MAX_ERROR_LENGTH = 4000
# The current folder and the global generators belong to the process, whatever its threads.
_one_at_a_time = threading.Lock()


@attrs.frozen(eq=False, kw_only=True)
class Job:
    problem: bytes
    method: bytes
    """Both are unpacked anew for each run, so that none inherits state from another."""
    budget: int
    seed: int
    versions: dict[str, str]
    folder: Path


def perform(job: Job) -> Outcome:
    """A run that raises is a failed run. A worker unfit for the job raises `ConfigError`."""
    _check_versions(job.versions)
    with _one_at_a_time, contextlib.chdir(job.folder if job.folder.is_dir() else "."):
        problem, method = unpack(job.problem), unpack(job.method)
        # Makes an objective repeatable that draws its noise from the global generators.
        random.seed(job.seed)
        np.random.seed(job.seed % 2**32)  # noqa: NPY002
        started = time.perf_counter()
        try:
            outcome = solve(problem, method, job.budget, job.seed)
        except BaseException as error:  # the objective may call sys.exit
            text = "".join(traceback.format_exception(error, limit=-4))
            first = f"{type(error).__name__}: {error}".splitlines()[0][:300]
            report = f"{first}\n{text[-_MAX_ERROR_LENGTH:]}".encode(errors="replace").decode()
            spent = getattr(getattr(error, "diffolve_result", None), "nfev", 0)
            outcome = Outcome(error=report, nfev=spent)
        return attrs.evolve(outcome, seconds=time.perf_counter() - started)


@component
class _FirstFeasible:
    """Reports the number and value of the first feasible evaluation."""

    report: Callable[..., None]
    found: bool = attrs.field(init=False, default=False)

    @hookimpl
    def after_evaluation(self, run: Run, points: Points) -> None:
        if run.best.feasible and not self.found:
            self.found = True
            row = int(((points.violation == 0) & (points.f < np.inf)).argmax())
            sign = -1 if run.maximize else 1
            self.report(run.nfev - len(points) + row + 1, sign * points.f[row])


def solve(problem: Problem, method: Config | str, budget: int, seed: int) -> Outcome:
    if isinstance(method, str):
        return run_baseline(method, problem, budget, seed)
    first: list[tuple[int, float]] = []
    if problem.constraints:
        watcher = _FirstFeasible(report=lambda *found: first.append(found))
        method = method.replace({"extras": [*setting_of("extras", method), watcher]})
    result = problem.solve(config=method, budget=budget, seed=seed)
    trace = result.history
    if first:  # the history follows the best point, also while that is infeasible
        trace = np.vstack([first, trace[trace[:, 0] > first[0][0]]])
    return Outcome(
        fun=result.fun,
        violation=result.violation,
        feasible=result.feasible,
        nfev=result.nfev,
        stop_reason=result.stop_reason,
        x=result.x,
        trace=trace[np.isfinite(trace[:, 1]) & result.feasible],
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
