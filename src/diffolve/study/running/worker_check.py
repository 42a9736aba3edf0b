"""Whether a study's workers compute the caller's function: the caller evaluates their points.

For each problem with new runs, an early point is checked after the first runs, and the best answer
at the end. The workers are idle meanwhile. The caller evaluates in a fork of itself, so that a
crash or a hang cannot end the study, and all problems share that fork, so that it costs little.
"""

import contextlib
import os
from collections.abc import Iterable, Sequence

import numpy as np

from diffolve.config.config import Config
from diffolve.errors import WorkerError
from diffolve.run.worker_check import SHARED_STATE, explained, row_or_failure
from diffolve.study.cases import StudyProblem, sorted_names, task_of
from diffolve.study.plan import Plan, Trial
from diffolve.study.running.job import seed_global_generators
from diffolve.study.running.notes import first_of, note
from diffolve.study.running.points import PointCheck, PointFinding, RunPoint, best_of, points_of
from diffolve.study.running.study_pool import StudyPool
from diffolve.study.store import Store, StoredRun
from diffolve.workers import fork

# A check in the fork may take these seconds, and as long as so many evaluations took on a worker.
_SPARE_SECONDS, _EVALUATIONS = 10.0, 40


class StudyWorkerCheck:
    """Raises `WorkerError` for runs that cannot be trusted, after it has set them aside."""

    def __init__(self, plan: Plan, kept: Store, pool: StudyPool) -> None:
        self._folder, self._kept, self._pool = plan.folder, kept, pool
        self._new: dict[StudyProblem, dict[str, Trial]] = {}
        """The runs that this start has done on each problem, by key."""
        self._checked_early: set[StudyProblem] = set()
        self._not_in_caller: set[StudyProblem] = set()
        self._no_fork = None if fork.CAN_FORK else "processes cannot fork on this system"
        """Why no fork is tried, if none is."""

    def first_runs(self, trials: Sequence[Trial]) -> list[Trial]:
        """One run of each problem that has had none yet, and others that keep all workers busy."""
        firsts = {t.case: t for t in reversed(trials) if t.case not in self._new}
        chosen = set(firsts.values())
        spare = -len(chosen) % max(self._pool.width, 1)
        chosen.update([trial for trial in trials if trial not in chosen][:spare])
        return [trial for trial in trials if trial in chosen]

    def add(self, trials: Iterable[Trial]) -> None:
        """Take note of runs that the workers have done, and that are stored."""
        for trial in trials:
            self._new.setdefault(trial.case, {})[trial.key] = trial

    def check_early_points(self) -> None:
        """Check an early point of each problem that has one, unless that was done before."""
        points = self._best_points(case for case in self._new if case not in self._checked_early)
        self._check({c: sorted(each, key=lambda p: p.witness.picked) for c, each in points.items()})
        self._checked_early.update(points)

    def check_answers(self) -> None:
        """Check the best answer to each problem, and whether its failed runs also fail alone."""
        self.check_early_points()
        self._check(self._best_points(self._new))
        for case in self._new if self._pool.is_parallel else ():
            self._check_failures(case)

    def _new_runs(self, case: StudyProblem) -> list[StoredRun]:
        runs = self._kept.runs_of_problem(case.info.identity)
        return [run for run in runs if run.key in self._new[case]]

    def _best_points(self, cases: Iterable[StudyProblem]) -> dict[StudyProblem, list[RunPoint]]:
        """The points of each problem's best new run. A problem without any is left out."""
        return {
            case: points
            for case in cases
            if (runs := [run for run in self._new_runs(case) if run.has_witnesses])
            and (points := points_of(best_of(runs, case.info), case.info, self._kept))
        }

    def _check(self, points: dict[StudyProblem, list[RunPoint]]) -> None:
        """Check the first of each problem's points."""
        checks = {
            case: PointCheck(
                points=each,
                count=1,
                objectives=len(case.info.objectives),
                of_workers=True,
                vectorized=bool(case.problem.vectorized),
            )
            for case, each in points.items()
        }
        findings = self._in_fork({c: checks[c] for c in checks if c not in self._not_in_caller})
        for case, found in findings.items():
            # Another problem may have left its state in the shared fork, or crashed it.
            if len(findings) > 1 and (found.mismatch or found.failure):
                findings[case] = self._in_fork({case: checks[case]})[case]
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
        if doubted := {case: found.mismatch for case, found in findings.items() if found.mismatch}:
            case, mismatch = next(iter(doubted.items()))
            raise self._doubt(
                [trial for each in doubted for trial in self._new[each].values()],
                f"at one point, {explained(mismatch, case not in self._not_in_caller)}. If the "
                "difference does not matter, pass verify=False, or --no-verify.",
            )

    def _in_fork(self, checks: dict[StudyProblem, PointCheck]) -> dict[StudyProblem, PointFinding]:
        """Do these checks in one fork of this process. If it dies, the remaining ones fail."""
        cases, findings, failure = [*checks], {}, self._no_fork

        def check(number: int) -> PointFinding:
            case = cases[number]
            os.chdir(self._folder)  # begin as the run did
            seed_global_generators(checks[case].points[0].seed)
            task = task_of(case.problem)
            return checks[case].compare(lambda x, _: row_or_failure(task, sorted_names, x))

        if cases and not failure:
            pace = max(r.seconds / max(r.nfev, 1) for case in cases for r in self._new_runs(case))
            try:
                caller = fork.ForkOfCaller(check, _SPARE_SECONDS + _EVALUATIONS * pace)
                with contextlib.closing(caller):
                    for number, case in enumerate(cases):
                        findings[case] = caller(number)
            except WorkerError as death:
                failure = str(death)
            except OSError as error:  # also a timeout, which each further problem might cost again
                failure = self._no_fork = str(error)
        return {case: findings.get(case, PointFinding(failure=failure)) for case in cases}

    def _check_failures(self, case: StudyProblem) -> None:
        """Refuse runs that raise in pairs, but succeed alone. Only early failures can show that.

        If runs raise within a tenth of their budget, one cannot get to its end by luck.
        """
        spent = {self._new[case][r.key]: r.nfev for r in self._new_runs(case) if r.fun is None}
        failed = [t for t in spent if isinstance(t.variant.method, Config)]  # rivals lack nfev
        if len(failed) < 2 or 10 * np.median([spent[t] for t in failed]) > case.info.budget:
            return
        pair = failed[:2]
        again = [run for run, end in zip(pair, self._pool.records(pair), strict=True) if end.error]
        if any(not record.error for record in self._pool.records(again[:1])):
            cause = f"they fail side by side, but not alone. Most likely, {SHARED_STATE}."
            raise self._doubt(failed, cause)

    def _doubt(self, trials: list[Trial], cause: str) -> WorkerError:
        self._kept.set_aside([trial.key for trial in trials], for_good=True)
        return WorkerError(
            f"{len(trials):,} runs of problem {first_of(t.case.info.name for t in trials)} cannot "
            f"be trusted, and are set aside: {cause}"
        )
