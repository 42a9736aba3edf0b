"""What a study would cost: a sample of its missing runs is done in this process, and timed.

A pilot is the very run that the study would do, so one that stops at a target counts as that short.
One that takes over a second is cut off, and counts as keeping its pace to the end of its budget.
"""

import contextlib
import functools
import itertools
import random
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import attrs

from diffolve.errors import ConfigError
from diffolve.space.space import Batch
from diffolve.study import store
from diffolve.study.cases import StudyProblem
from diffolve.study.plan import Plan, Trial
from diffolve.study.running import migration
from diffolve.study.running.job import packed, solve, unpacked
from diffolve.study.running.recognition import Check, Verdict, recognize
from diffolve.study.running.runner import survey
from diffolve.study.variants import Variant

_MOST_PILOTS = 24
_PILOT_SECONDS = 1.0


@attrs.frozen
class Estimate:
    runs: int
    """All runs of the study; for a path, at most."""
    missing: int
    """Those that are not stored yet."""
    seconds: float
    """About how long the missing ones take, without the report."""
    workers: int
    extrapolated: bool = False
    """Whether some are too long to try, and count with their whole budget."""


def estimate(plan: Plan, folder: Path | None, workers: int, retry_failed: bool) -> Estimate:
    exists = folder is not None and (folder / store.FILE_NAME).is_file()
    with store.reading(folder) if folder and exists else contextlib.nullcontext() as kept:
        ask = functools.partial(_ask_here, plan.folder)
        if kept:
            plan, _ = recognize(migration.with_stored_defaults(plan, kept), kept, ask)
        _, missing, total = survey(plan, kept, retry_failed=retry_failed)
        if kept:
            with contextlib.suppress(ConfigError):  # the objective cannot be evaluated here
                adoptable = migration.Adoption(plan, kept, ask).shown(missing)
                missing = [trial for trial in missing if trial not in adoptable]
    if not missing:
        return Estimate(total, 0, 0.0, workers)
    with contextlib.chdir(plan.folder):
        seconds, extrapolated = _seconds(plan, missing)
    seconds /= min(workers, len(missing))
    return Estimate(total, len(missing), seconds, workers, extrapolated)


def _ask_here(folder: Path, case: StudyProblem, check: Check) -> Verdict:
    with contextlib.chdir(folder):
        return check(packed(case.problem, "problem", case.info.name))


def _seconds(plan: Plan, missing: Sequence[Trial]) -> tuple[float, bool]:
    """A run without a pilot costs, for each evaluation, the mean of its problem's or of all."""
    rates: dict[StudyProblem, dict[Variant, float]] = defaultdict(dict)
    spent, extrapolated = defaultdict[StudyProblem, float](float), False
    for trial in _pilots(missing):
        if spent[trial.case] <= _MOST_PILOTS * _PILOT_SECONDS:  # spare a dear objective
            pilot = _Pilot(trial, plan.seed(trial))
            rates[trial.case][trial.variant] = pilot.seconds / trial.case.info.budget
            spent[trial.case] += pilot.spent
            extrapolated |= pilot.cut_off
    means = {case: statistics.fmean(each.values()) for case, each in rates.items()}
    usual = statistics.fmean(means.values())
    seconds = sum(
        t.case.info.budget * rates[t.case].get(t.variant, means.get(t.case, usual)) for t in missing
    )
    return seconds, extrapolated


def _pilots(missing: Sequence[Trial]) -> list[Trial]:
    """Every problem has a turn before any has another, and each starts with another variant."""
    trials: dict[StudyProblem, dict[Variant, Trial]] = defaultdict(dict)
    for trial in missing:
        trials[trial.case].setdefault(trial.variant, trial)
    rows = [[*each.values()] for each in trials.values()]
    for row in rows:
        random.Random(0).shuffle(row)
    random.Random(0).shuffle(rows)
    rows = [row[i % len(row) :] + row[: i % len(row)] for i, row in enumerate(rows)]
    turns = itertools.chain(*itertools.zip_longest(*rows))
    return [trial for trial in turns if trial][:_MOST_PILOTS]


class _CutOff(BaseException):
    """Ends a pilot. Not an `Exception`, which would count as a failed evaluation."""


class _Pilot:
    """One run, timed in laps that end with each call of the objective.

    The first lap has the run's set-up, and so does not count towards the pace. A lap in which a
    module is imported does not count at all, since a worker pays for that only once.
    """

    def __init__(self, trial: Trial, seed: int) -> None:
        info = trial.case.info
        problem = packed(trial.case.problem, "problem", info.name)
        method = packed(trial.variant.method, "variant", trial.variant.info.name)
        self.cut_off, self._vectorized = False, trial.case.problem.vectorized
        self._set_up = self._paced_seconds = 0.0
        self._nfev = self._paced_nfev = 0
        # On copies, so that it leaves no state behind. A failing run takes time too.
        with unpacked(problem, method, seed) as (copy, parts):
            timed = attrs.evolve(copy, objective=functools.partial(self._call, copy.objective))
            self._clock, self._modules = time.perf_counter(), len(sys.modules)
            with contextlib.suppress(Exception, SystemExit, _CutOff):
                solve(timed, parts, info.budget, seed)
            self._lap(0)
        self.spent = self.seconds = self._set_up + self._paced_seconds
        if self.cut_off:
            self.seconds += (info.budget - self._nfev) * self._paced_seconds / self._paced_nfev

    def _call(self, objective: Callable[..., Any], x: Any, *args: Any) -> Any:
        if self._paced_seconds > _PILOT_SECONDS:
            self.cut_off = True
            raise _CutOff
        value = objective(x, *args)
        self._lap(x.size if isinstance(x, Batch) else len(x) if self._vectorized else 1)
        return value

    def _lap(self, points: int) -> None:
        now, modules = time.perf_counter(), len(sys.modules)
        if modules == self._modules and not self._nfev:
            self._set_up = now - self._clock
        elif modules == self._modules:
            self._paced_seconds += now - self._clock
            self._paced_nfev += points
        self._clock, self._modules, self._nfev = now, modules, self._nfev + points
