"""Whether stored runs belong to a problem as it is now: a few of their points are evaluated again.

What a problem states does not settle its values, since it may read a file or the environment. So
it has editions: each is a set of runs whose points agreed with each other. The study goes on with
the edition that agrees now, or begins a new one. A point that merely fails disproves nothing.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import attrs
import numpy as np

from diffolve.authoring import Floats
from diffolve.errors import ConfigError
from diffolve.problems import Problem
from diffolve.space.values import NOTHING, table_of
from diffolve.storage.sources import digest, files_digest
from diffolve.storage.witnesses import Witness, disagreement
from diffolve.study.cases import StudyProblem, sorted_names, task_of
from diffolve.study.plan import Plan
from diffolve.study.running.job import fresh_problem, headline
from diffolve.study.store import Store

_MOST_EDITIONS_TRIED = 8
_RUNS_CHECKED_ALONE = 8


@attrs.frozen
class Verdict:
    difference: str | None = None
    failure: str | None = None
    """Why most of the points have no value now, if so."""


@attrs.frozen(eq=False)
class Check:
    """Work for a worker. In place of a point, a witness may have a batch, with its best value."""

    runs: list[tuple[int, list[Witness], list[Witness]]]
    """A run's seed, and its witnesses that were picked for their value and that were not."""

    def __call__(self, problem: bytes) -> Verdict:
        failures: list[str | None] = []
        for seed, picked, unpicked in self.runs:
            try:
                with fresh_problem(problem, seed) as copy:
                    probe = _Probe(copy, [row for _, row in [*picked, *unpicked]], failures)
                    if found := disagreement(picked, unpicked, probe):
                        return Verdict(difference=str(found))
            except ConfigError as error:  # its code cannot be loaded just now
                return Verdict(failure=headline(error))
        failed = [each for each in failures if each]
        return Verdict(failure=failed[0] if 2 * len(failed) > len(failures) else None)


Ask: TypeAlias = Callable[[StudyProblem, Check], Verdict]
"""Has the check done where runs take place."""


class _Probe:
    """Where it gets no finite number, it gives the stored one, and logs a failure."""

    def __init__(self, problem: Problem, stored: list[Floats], log: list[str | None]) -> None:
        self._task, self._stored, self._log = task_of(problem), stored, log
        self._sign = -1 if problem.maximize else 1

    def __call__(self, batches: Floats) -> list[Floats]:
        return list(map(self._best, batches, self._stored))

    def _best(self, batch: Floats, stored: Floats) -> Floats:
        rows, failure = [], "it gives no value"
        for point in np.atleast_2d(batch):
            values, error = self._task.evaluate(point[None].copy())
            if isinstance(error, KeyboardInterrupt):
                raise error
            if error is not None:
                failure = headline(error)
            elif values is not None:
                table = table_of(values, sorted_names((values[1] or NOTHING).names))
                rows.append(np.append(values[0], [] if table is None else table))
        row = min(rows, key=lambda r: (np.isnan(r[0]), self._sign * r[0]), default=stored * np.nan)
        self._log.append(None if np.isfinite(row[0]) else failure)
        if len(row) == len(stored):
            return np.where(np.isfinite(row), row, stored)
        return row if np.isfinite(row[0]) else stored  # a failed point may lack constraints


def recognize(plan: Plan, kept: Store, ask: Ask) -> tuple[Plan, dict[str, str]]:
    """The plan with each problem's edition, and why some problems could not be checked."""
    witnessed, layout = kept.witnessed(), kept.layout()
    in_use = {problem.identity for problem in layout.problems} if layout else set()
    cases, unchecked = [], {}
    for case in plan.cases:
        files = files_digest([case.problem.args], plan.folder)
        first = digest([case.info.identity, files]) if files else case.info.identity
        names = (f"{first}.{number}" if number else first for number in itertools.count())
        editions = [next(names)]
        while editions[-1] in witnessed:
            editions.append(next(names))
        *known, identity = editions
        current = next((each for each in editions if each in in_use), known and known[-1])
        known.reverse()
        for edition in sorted(known, key=lambda each: each != current)[:_MOST_EDITIONS_TRIED]:
            verdict = ask(case, _check(case, kept, _sample(case, witnessed[edition])))
            if not verdict.difference and (edition == current or not verdict.failure):
                identity = edition
                if verdict.failure:
                    unchecked[case.info.name] = verdict.failure
                break
        cases.append(attrs.evolve(case, info=attrs.evolve(case.info, identity=identity)))
    return attrs.evolve(plan, cases=cases), unchecked


def check_alone(
    done: dict[StudyProblem, list[str]], kept: Store, ask: Ask
) -> dict[StudyProblem, str]:
    """The problems whose runs with these keys had other values than they have alone, and how."""
    witnessed, found = kept.witnessed() if done else {}, {}
    for case, keys in done.items():
        new = set(keys)
        runs = [run for run in witnessed.get(case.info.identity, []) if run[0] in new]
        spread = [key for key, _ in runs[:: len(runs) // _RUNS_CHECKED_ALONE + 1]]
        if len(keys) > 1 and runs:
            check = _check(case, kept, [*_sample(case, runs), *spread])
            # All count as picked, so that noise never ends a study.
            lenient = Check([(seed, [*best, *others], []) for seed, best, others in check.runs])
            if difference := ask(case, lenient).difference:
                found[case] = difference
    return found


def _sample(case: StudyProblem, runs: Sequence[tuple[str, float | None]]) -> list[str]:
    """The first and the latest run show a change that came between them. And the best one."""
    sign = -1 if case.info.maximize else 1
    best = min(runs, key=lambda run: np.inf if run[1] is None else sign * run[1])
    return [key for key, _ in (runs[0], runs[-1], best)]


def _check(case: StudyProblem, kept: Store, keys: list[str]) -> Check:
    runs = []
    for seed, rows in map(kept.witnesses, dict.fromkeys(keys)):
        best, *others = ((row[: case.info.dim], row[case.info.dim :]) for row in rows)
        runs.append((seed, [best], others))
    return Check(runs)
