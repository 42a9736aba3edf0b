"""Each feature through each interface, on a small and a large job, beside the usual alternative.

The contestants take turns, and each one's quickest round counts. A ratio is the peer's time over
diffolve's. Where a call decides for itself when to stop, the values reached are printed too.

With `--growth`, diffolve does the large job and a tenth of it. The memory is measured in a further
round: the peak that tracemalloc sees, plus the peak of all the processes that the job starts.

    python interfaces.py [CASE ...] [--rounds 3] [--growth] [--cpu]
"""

import _timing  # noqa: F401  # isort: skip

import argparse
import contextlib
import resource
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import NamedTuple

import _calls as calls
import _processes as processes
import optuna
import psutil
import scipy.optimize

import diffolve.compat
import diffolve.optuna


class Case(NamedTuple):
    ours: Callable
    peers: dict[str, Callable]
    small: tuple[int, int]
    """The number of variables, and the amount."""
    large: tuple[int, int]
    unit: str = "evaluations"


def _minimize(**options):
    return partial(calls.minimize, **options)


def _study(suite):
    ours, theirs = partial(processes.study, suite), partial(processes.scipy_study, suite)
    return Case(ours, {"SciPy": theirs}, (10, 20), (10, 1000), "runs")


SCIPY = {"SciPy": calls.scipy_for_a_budget}
BUDGETS = (3, 1800), (40, 60_000)
FITS = (3, 50), (9, 2000), "residuals"
CASES = {
    "minimize": Case(calls.minimize, SCIPY, *BUDGETS),
    "vectorized": Case(
        _minimize(vectorized=True),
        {
            "SciPy": partial(calls.scipy_for_a_budget, vectorized=True),
            "Minion": partial(calls.minion, algorithm="DE"),
        },
        *BUDGETS,
    ),
    "auto": Case(
        _minimize(config="auto"),
        SCIPY | {"Minion": partial(calls.minion, algorithm="ARRDE")},
        *BUDGETS,
    ),
    "islands": Case(_minimize(config={"neighbourhood": "islands"}), SCIPY, *BUDGETS),
    "nearest": Case(_minimize(config="ncde"), SCIPY, *BUDGETS),
    "immediate": Case(_minimize(config="lsrtde"), SCIPY, *BUDGETS),
    "optima": Case(calls.optima, {"SciPy": calls.scipy_restarts}, *BUDGETS),
    "method": Case(calls.method, SCIPY, *BUDGETS),
    "sampler": Case(
        partial(calls.optuna_one_by_one, sampler=diffolve.optuna.Sampler),
        {"Optuna": partial(calls.optuna_one_by_one, sampler=optuna.samplers.TPESampler)},
        (3, 60),
        (10, 1000),
    ),
    "constraints": Case(
        partial(calls.constrained, calls.minimize),
        {"SciPy": partial(calls.constrained, calls.scipy_for_a_budget)},
        (3, 1800),
        (40, 18_000),
    ),
    "named": Case(calls.named, {"SciPy": calls.scipy_mixed}, *BUDGETS),
    "periodic": Case(
        partial(calls.named, kinds=[diffolve.Real(-20, 25, periodic=True)]), SCIPY, *BUDGETS
    ),
    "surrogate": Case(
        partial(calls.named, config="auto"), {"Optuna": calls.optuna_mixed}, (4, 60), (20, 1000)
    ),
    "many-variables": Case(
        _minimize(config="auto"), {"SciPy": calls.scipy_restarts}, (300, 6000), (3000, 60_000)
    ),
    "noisy": Case(_minimize(noisy=True), SCIPY, *BUDGETS),
    "stored": Case(calls.stored, {"Optuna": calls.optuna_stored}, (3, 100), (10, 1000)),
    "ask-tell": Case(
        calls.ask_and_tell, {"pymoo": calls.pymoo_ask_and_tell}, (3, 1800), (40, 20_000)
    ),
    "suggest": Case(calls.one_by_one, {"Optuna": calls.optuna_one_by_one}, (3, 300), (40, 2000)),
    "fit": Case(calls.fit, {"lmfit": calls.lmfit_fit}, *FITS),
    "refit": Case(calls.refit, {"SciPy": calls.scipy_refit}, *FITS),
    "intervals": Case(calls.intervals, {"lmfit": calls.lmfit_intervals}, *FITS),
    "likelihood": Case(calls.likelihood, {"SciPy": calls.scipy_likelihood}, *FITS),
    "pareto": Case(calls.pareto, {"pymoo": calls.pymoo_pareto}, (4, 2000), (30, 30_000)),
    "compat": Case(
        partial(calls.whole_calls, diffolve.compat),
        {"SciPy": partial(calls.whole_calls, scipy.optimize)},
        (2, 10),
        (6, 10),
        "calls",
    ),
    "short-runs": Case(
        calls.short_runs,
        {"SciPy": partial(calls.short_calls, scipy.optimize)},
        (2, 20),
        (2, 2000),
        "runs",
    ),
    "short-compat": Case(
        partial(calls.short_calls, diffolve.compat),
        {"SciPy": partial(calls.short_calls, scipy.optimize)},
        (2, 20),
        (2, 2000),
        "calls",
    ),
    "script": Case(processes.script, {"SciPy": processes.scipy_script}, (2, 300), (20, 90_000)),
    "command": Case(processes.run, {"SciPy": processes.scipy_script}, (2, 300), (20, 90_000)),
    "command-optima": Case(
        partial(processes.run, flags=["--optima"]),
        {"SciPy": processes.scipy_restarts},
        (2, 300),
        (20, 90_000),
    ),
    "workers": Case(
        partial(processes.script, workers=2),
        {"SciPy": partial(processes.scipy_script, workers=2)},
        (2, 300),
        (20, 90_000),
    ),
    "study-bbob": _study("bbob"),
    "study-cec": _study("cec"),
    "study-rival": Case(
        processes.rival_study, {"SciPy": processes.scipy_rival_study}, (10, 20), (10, 500), "runs"
    ),
    "tune": Case(processes.tune, {"Optuna": processes.optuna_tune}, (5, 100), (5, 1000), "runs"),
}
ENOUGH_SECONDS = 15


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(clock, job, size):
    start = clock()
    value = job(*size)
    return clock() - start, value


def compare(name, case, clock, rounds):
    jobs = {"diffolve": case.ours, **case.peers}
    for size in (case.small, case.large):
        best, start = {}, clock()
        for _ in range(rounds):
            for who, job in jobs.items():
                found = timed(clock, job, size)
                best[who] = min(found, best.get(who, found), key=lambda each: each[0])
            if clock() - start > ENOUGH_SECONDS:
                break
        print(f"{name:14} {size[0]:4}-D {size[1]:6,} {case.unit:11}", end="")
        for who, (seconds, value) in best.items():
            ratio = f" ratio {seconds / best['diffolve'][0]:5.2f}" * (who != "diffolve")
            reached = "" if value is None else f" (value {value:.6g})"
            print(f" | {who} {1000 * seconds:7.1f} ms{ratio}{reached}", end="")
        print(flush=True)


def peak_bytes(job, size):
    resident = 0
    tracemalloc.start()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(job, *size)
        while not wait([running], 0.05).done:
            with contextlib.suppress(psutil.Error):  # one has just ended
                family = psutil.Process().children(recursive=True)
                resident = max(resident, sum(each.memory_info().rss for each in family))
        running.result()
    traced = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return traced + resident


def growth(name, case, clock, rounds):
    dim, amount = case.large
    case.ours(*case.small)  # so that imports are not counted
    tenth, whole = (
        (min(timed(clock, case.ours, size)[0] for _ in range(rounds)), peak_bytes(case.ours, size))
        for size in [(dim, amount // 10), (dim, amount)]
    )
    print(
        f"{name:14} ten times the {case.unit:11} {whole[0] / tenth[0]:4.1f} times the time, "
        f"{tenth[1] / 1e6:.1f} then {whole[1] / 1e6:.1f} MB",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--growth", action="store_true")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no case named {', '.join(unknown)}")
    clock = cpu_seconds if arguments.cpu else time.perf_counter
    for name in arguments.cases:
        (growth if arguments.growth else compare)(name, CASES[name], clock, arguments.rounds)
