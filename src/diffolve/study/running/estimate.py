"""What a study would cost: a sample of its missing runs is done in this process, and timed.

Such a pilot is the very run that the study would do, so one that stops early at a target counts as
short. One that takes over a second is cut off, and counts as keeping its pace to its budget's end.
On a cheap objective that pace changes with the algorithm's schedule, as when a population shrinks.
So there a replica is timed too: a whole run on the budget that the pilot got through.
"""

import contextlib
import functools
import random
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import attrs

from diffolve.space.space import Batch
from diffolve.study import store
from diffolve.study.cases import StudyProblem
from diffolve.study.errors import StudySetupError
from diffolve.study.migrations.old_keys import OldRuns
from diffolve.study.plan import Plan, Trial
from diffolve.study.running.job import packed, solve, unpacked
from diffolve.study.running.points import PointCheck, PointFinding
from diffolve.study.running.recognition import recognize
from diffolve.study.running.repeats import Repeats
from diffolve.study.running.runner import survey
from diffolve.study.variants import Variant

_PILOTS, _ENOUGH_SECONDS = 24, 10.0
"""Pilots go on until both are reached."""
_PILOT_SECONDS, _REPLICA_SECONDS = 1.0, 3.0
_SHORTEST_REPLICA = 20_000
"""On fewer evaluations, an algorithm may act quite unlike its long run, as `auto` does."""
_START_SECONDS = 1.0
"""About how long workers take to start. Timing that would cost as much as it does."""


@attrs.frozen
class Estimate:
    """The work that a study or a tuning has left to do in a folder."""

    runs: int
    """The number of all runs of the study. For a path, it is an upper limit."""
    missing: int
    """The number of runs that are not stored yet."""
    seconds: float
    """About how long the missing runs and the repeats take, without the report."""
    workers: int
    extrapolated: bool = False
    """True if some runs are too long to try, and so count with their whole budget."""
    repeats: int = 0
    """The number of stored runs that are done again first. One that differs adds to `missing`."""


def estimate(
    plan: Plan, folder: Path | None, workers: int, *, retry_failed: bool, verify: bool
) -> Estimate:
    with store.scratch_copy(folder) as kept:
        ask = functools.partial(_ask_here, plan.folder)
        plan, findings = recognize(plan, kept, ask if verify else None)
        found = survey(plan, kept, OldRuns(plan, kept), retry_failed=retry_failed)
        groups = Repeats(plan, kept, findings).groups(found.variants) if verify else []
    seconds, extrapolated = 0.0, False
    if found.missing:
        with contextlib.chdir(plan.folder):
            times, extrapolated = _seconds(found.missing)
        seconds = max(sum(times) / workers, max(times))
    if groups:
        seconds += sum(group.sample.seconds for group in groups) / min(workers, len(groups))
    if found.missing or groups:
        seconds += _START_SECONDS
    return Estimate(found.total, len(found.missing), seconds, workers, extrapolated, len(groups))


def _ask_here(folder: Path, case: StudyProblem, check: PointCheck) -> PointFinding:
    with contextlib.chdir(folder):
        return check(packed(case.problem, "problem", case.info.name))


def _seconds(missing: Sequence[Trial]) -> tuple[list[float], bool]:
    """The time of each of these runs, and whether a pilot was cut off.

    A run without a pilot has the mean pace of its problem's pilots, or else of all pilots.
    """
    rates: dict[StudyProblem, dict[Variant, float]] = defaultdict(dict)
    spent, extrapolated = defaultdict[StudyProblem, float](float), False
    for count, trial in enumerate(_pilots(missing)):
        if count >= _PILOTS and sum(spent.values()) > _ENOUGH_SECONDS:
            break
        if spent[trial.case] > _PILOTS * _PILOT_SECONDS:  # spares a costly objective
            continue
        pilots = [first := _Pilot(trial, trial.case.info.budget)]
        if first.cut_off and first.nfev >= _SHORTEST_REPLICA:
            pilots.append(_Pilot(trial, first.nfev, _REPLICA_SECONDS))
        rates[trial.case][trial.variant] = statistics.fmean(pilot.pace for pilot in pilots)
        spent[trial.case] += sum(pilot.spent for pilot in pilots)
        extrapolated |= first.cut_off
    means = {case: statistics.fmean(each.values()) for case, each in rates.items()}
    usual = statistics.fmean(means.values())
    seconds = [
        t.case.info.budget * rates[t.case].get(t.variant, means.get(t.case, usual)) for t in missing
    ]
    return seconds, extrapolated


def _pilots(missing: Sequence[Trial]) -> list[Trial]:
    """A run of each variant on each problem, in the order in which to time them.

    Each problem gets one before any gets two. From then on, problems have their turn in proportion
    to their budgets. The variants take turns too.
    """
    trials: dict[StudyProblem, dict[Variant, Trial]] = defaultdict(dict)
    for trial in missing:
        trials[trial.case].setdefault(trial.variant, trial)
    rows = [[*each.values()] for each in trials.values()]
    for row in rows:
        random.Random(0).shuffle(row)
    random.Random(0).shuffle(rows)
    rows.sort(key=lambda row: -row[0].case.info.budget)
    turns = {
        row[(i + turn) % len(row)]: turn / row[0].case.info.budget
        for i, row in enumerate(rows)
        for turn in range(len(row))
    }
    return sorted(turns, key=turns.__getitem__)


class _CutOff(BaseException):
    """Ends a pilot. Not an `Exception`, which would count as a failed evaluation."""


class _Pilot:
    """One run, timed in laps that end with each call of the objective.

    The first lap has the run's set-up, and so does not count towards the pace. A lap in which a
    module is imported does not count at all, since a worker pays for that only once.
    """

    def __init__(self, trial: Trial, budget: int, allowed: float = _PILOT_SECONDS) -> None:
        info, seed = trial.case.info, trial.seed
        problem = packed(trial.case.problem, "problem", info.name)
        method = packed(trial.variant.method, "variant", trial.variant.info.name)
        self.cut_off, self._vectorized = False, trial.case.problem.vectorized
        self._allowed, self._set_up, self._paced_seconds = allowed, 0.0, 0.0
        self.nfev = self._paced_nfev = 0
        self._clock, self._modules = time.perf_counter(), len(sys.modules)
        # A pilot runs on copies, so that it leaves no state behind. One that fails is timed too.
        with unpacked(problem, method, seed) as (copy, parts):
            timed = attrs.evolve(copy, objective=functools.partial(self._call, copy.objective))
            try:
                solve(timed, parts, budget, seed)
            except StudySetupError:
                raise
            except (Exception, SystemExit, _CutOff):
                pass
        self._lap(0)
        self.spent = seconds = self._set_up + self._paced_seconds
        if self.cut_off:
            seconds += (budget - self.nfev) * self._paced_seconds / self._paced_nfev
        self.pace = seconds / budget
        """The seconds of the whole run, for each evaluation of its budget."""

    def _call(self, objective: Callable[..., Any], x: Any, *args: Any) -> Any:
        if self._paced_seconds > self._allowed:
            self.cut_off = True
            raise _CutOff
        value = objective(x, *args)
        self._lap(x.size if isinstance(x, Batch) else len(x) if self._vectorized else 1)
        return value

    def _lap(self, points: int) -> None:
        now, modules = time.perf_counter(), len(sys.modules)
        if modules == self._modules and not self.nfev:
            self._set_up = now - self._clock
        elif modules == self._modules:
            self._paced_seconds += now - self._clock
            self._paced_nfev += points
        self._clock, self._modules, self.nfev = now, modules, self.nfev + points
