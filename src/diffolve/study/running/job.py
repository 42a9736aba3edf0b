"""One run, as a worker does it."""

import contextlib
import random
import threading
import time
import traceback
from pathlib import Path

import attrs
import numpy as np

from diffolve.config.config import Config
from diffolve.errors import ConfigError
from diffolve.evaluation.shipping import Parcel, unpack
from diffolve.problems import Problem
from diffolve.result import Result
from diffolve.study.baselines import run_baseline
from diffolve.study.store import Outcome
from diffolve.study.variants import installed_version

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


def packed(content: object, *, remote: bool = False) -> bytes:
    data = Parcel(content, remote=remote).data
    assert data is not None
    return data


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


def solve(problem: Problem, method: Config | str, budget: int, seed: int) -> Outcome:
    if isinstance(method, str):
        return run_baseline(method, problem, budget, seed)
    first_feasible: list[Result] = []

    def watch(snapshot: Result) -> None:
        if snapshot.feasible and not first_feasible:
            first_feasible.append(snapshot)

    watcher = watch if problem.constraints else None
    result = problem.solve(config=method, budget=budget, seed=seed, callback=watcher)
    trace = result.history
    if watcher and result.feasible:
        # The history follows the best point, also while that is infeasible.
        start = first_feasible[0] if first_feasible else result
        trace = np.vstack([[start.nfev, start.fun], trace[trace[:, 0] > start.nfev]])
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
