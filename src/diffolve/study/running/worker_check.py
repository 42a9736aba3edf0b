"""Whether a study's workers compute the caller's function: the caller evaluates their points.

For each problem with new runs, an early point is checked after the first runs, and the best answer
at the end. The workers are idle meanwhile. The caller evaluates in a fork of itself, so that a
crash or a hang cannot end the study, and all problems share that fork, so that it costs little.
"""

import contextlib
import functools
import os
from collections.abc import Sequence
from pathlib import Path

import attrs
import numpy as np

from diffolve.authoring import Floats
from diffolve.errors import WorkerError
from diffolve.space.task import Task
from diffolve.study.cases import StudyProblem, task_of
from diffolve.study.plan import Plan, Trial
from diffolve.study.running.job import row_at, seed_global_generators
from diffolve.study.running.notes import first_of, note
from diffolve.study.running.points import PointCheck, PointFinding, RunPoint, points_of
from diffolve.study.running.study_pool import SeededRun, StudyPool
from diffolve.study.store import RunRecord, Store
from diffolve.workers import fork

# An evaluation in the fork may take these seconds, and so many times what it took on a worker.
_SPARE_SECONDS, _SLOWDOWN = 10.0, 20
_SHARED_STATE = (
    "runs that take place at the same time share a scratch file or other state. Give each its "
    "own, such as a temporary folder, or use one worker"
)


@attrs.define(eq=False)
class _NewRuns:
    """What the checks need of the runs that this start has done on one problem."""

    keys: list[str] = attrs.field(factory=list)
    failed: dict[Trial, int] = attrs.field(factory=dict)
    """The evaluations that each failed run got to."""
    first: list[RunPoint] = attrs.field(factory=list)
    """The points of the first run that had a value, an early one first."""
    best: list[RunPoint] = attrs.field(factory=list)
    """The points of the best run, its answer first."""
    best_result: tuple[float, float] = (np.inf, np.inf)
    seconds_per_evaluation: float = 0.0
    is_first_checked: bool = False


class StudyWorkerCheck:
    """Raises `WorkerError` for runs that cannot be trusted, after it has set them aside."""

    def __init__(self, plan: Plan, kept: Store, pool: StudyPool) -> None:
        self._plan, self._kept, self._pool = plan, kept, pool
        self._new: dict[StudyProblem, _NewRuns] = {}
        self._no_fork = None if fork.CAN_FORK else "processes cannot fork on this system"
        """Why no fork is tried, if none is."""
        self._not_in_caller: set[StudyProblem] = set()

    def first_runs(self, trials: Sequence[Trial]) -> list[Trial]:
        """One run of each problem that has had none yet, and others that keep all workers busy."""
        firsts = {t.case: t for t in reversed(trials) if t.case not in self._new}
        chosen = set(firsts.values())
        spare = -len(chosen) % max(self._pool.width, 1)
        chosen.update([trial for trial in trials if trial not in chosen][:spare])
        return [trial for trial in trials if trial in chosen]

    def add(self, trial: Trial, record: RunRecord) -> None:
        problem, new = trial.case.info, self._new.setdefault(trial.case, _NewRuns())
        new.keys.append(trial.key)
        if record.error and not isinstance(trial.variant.method, str):  # baselines lack nfev
            new.failed[trial] = record.nfev
        if not (points := points_of(problem, self._plan.seed(trial), record.witnesses)):
            return
        seconds = record.seconds / max(record.nfev, 1)
        new.seconds_per_evaluation = max(new.seconds_per_evaluation, seconds)
        new.first = new.first or sorted(points, key=lambda point: point.witness.picked)
        value = points[0].witness.row.item(0) * (-1 if problem.maximize else 1)
        result = np.inf if record.violation is None else record.violation, value
        if result < new.best_result:
            new.best, new.best_result = points, result

    def check_early_points(self) -> None:
        """Check an early point of each problem that has one, unless that was done before."""
        due = {case: new for case, new in self._new.items() if new.first}
        self._check({case: new.first for case, new in due.items() if not new.is_first_checked})
        for new in due.values():
            new.is_first_checked = True

    def check_answers(self) -> None:
        """Check the best answer to each problem, and whether its failed runs also fail alone."""
        self.check_early_points()
        self._check({case: new.best for case, new in self._new.items() if new.best})
        for case, new in self._new.items():
            if self._pool.is_parallel and self._fail_only_in_company(new.failed):
                cause = f"they fail side by side, but not alone. Most likely, {_SHARED_STATE}."
                raise self._doubt([trial.key for trial in new.failed], [case], cause)

    def _check(self, points: dict[StudyProblem, list[RunPoint]]) -> None:
        checks = {
            case: PointCheck(
                points=each, count=1, objectives=len(case.info.objectives), of_workers=True
            )
            for case, each in points.items()
        }
        findings = self._in_caller({c: checks[c] for c in checks if c not in self._not_in_caller})
        for case in [case for case, finding in findings.items() if finding.mismatch]:
            if len(findings) > 1:  # another problem may have left its state in the shared fork
                findings |= self._in_caller({case: checks[case]})
            if findings[case].mismatch:
                break
        if failures := {case: found.failure for case, found in findings.items() if found.failure}:
            self._not_in_caller.update(failures)
            note(
                f"The calling process cannot evaluate problem "
                f"{first_of(case.info.name for case in failures)}: {[*failures.values()][0]}. Its "
                "points are checked on one worker instead, which shows only whether runs disturb "
                "each other."
            )
        for case in checks.keys() & self._not_in_caller:
            findings[case] = self._pool.ask(case, checks[case])
        if doubted := [case for case in checks if findings[case].mismatch]:
            keys = [key for case in doubted for key in self._new[case].keys]
            raise self._doubt(keys, doubted, self._cause(doubted[0], findings[doubted[0]]))

    def _in_caller(
        self, checks: dict[StudyProblem, PointCheck]
    ) -> dict[StudyProblem, PointFinding]:
        """Do these checks in a fork of this process, and in a new one after a crash."""
        findings: dict[StudyProblem, PointFinding] = {}
        cases = [*checks]
        slowest = max((self._new[case].seconds_per_evaluation for case in cases), default=0.0)
        evaluate = functools.partial(_evaluate_in_fork, cases, self._plan.folder, {})
        while len(findings) < len(cases) and not self._no_fork:
            try:
                caller = fork.ForkOfCaller(evaluate, _SPARE_SECONDS + _SLOWDOWN * slowest)
                with contextlib.closing(caller):
                    for number in range(len(findings), len(cases)):
                        findings[cases[number]] = checks[cases[number]].compare(
                            functools.partial(_ask_fork, caller, number)
                        )
            except WorkerError as death:
                findings[cases[len(findings)]] = PointFinding(failure=str(death))
            except OSError as error:  # also a timeout, which each further problem might cost again
                self._no_fork = str(error)
        return {case: findings.get(case, PointFinding(failure=self._no_fork)) for case in cases}

    def _fail_only_in_company(self, failed: dict[Trial, int]) -> bool:
        """Whether runs that fail in pairs succeed alone. Only early failures can show that.

        If runs fail within a tenth of their budget, one cannot get to its end by luck.
        """
        if len(failed) < 2 or 10 * np.median([*failed.values()]) > [*failed][0].case.info.budget:
            return False
        pair = [SeededRun(t.case, t.variant, self._plan.seed(t)) for t in [*failed][:2]]
        again = [run for run, end in zip(pair, self._pool.records(pair), strict=True) if end.error]
        return any(not record.error for record in self._pool.records(again[:1]))

    def _cause(self, case: StudyProblem, finding: PointFinding) -> str:
        mismatch, on_worker = finding.mismatch, case in self._not_in_caller
        assert mismatch is not None
        where = "alone on a worker" if on_worker else "in the calling process"
        values = f"at one point, {mismatch.what} was {mismatch.then:.10g} in a run, but is "
        values += f"{mismatch.now:.10g} {where}"
        if np.isnan(mismatch.then):
            values = f"a run had other constraints than the problem has {where}"
        if on_worker:
            return f"{values}. Most likely, {_SHARED_STATE}."
        return (
            f"{values}. Perhaps the function depends on something that a worker does not share, "
            "such as a cache, a changed library, the order of a set, or a file on another "
            f"machine. Or else {_SHARED_STATE}. If the difference does not matter, pass "
            "verify=False, or --no-verify."
        )

    def _doubt(self, keys: list[str], cases: list[StudyProblem], cause: str) -> WorkerError:
        self._kept.set_aside_for_good(keys)
        return WorkerError(
            f"{len(keys):,} runs of problem {first_of(case.info.name for case in cases)} cannot "
            f"be trusted, and are set aside: {cause}"
        )


def _ask_fork(caller: fork.ForkOfCaller, number: int, x: Floats, seed: int) -> Floats | str:
    row: Floats | str = caller((number, x, seed))
    return row


def _evaluate_in_fork(
    cases: list[StudyProblem],
    folder: Path,
    tasks: dict[int, Task],
    request: tuple[int, Floats, int],
) -> Floats | str:
    number, x, seed = request
    if number not in tasks:  # begin as the run did
        os.chdir(folder)
        seed_global_generators(seed)
        tasks[number] = task_of(cases[number].problem)
    return row_at(tasks[number], x)
