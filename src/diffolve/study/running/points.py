"""Evaluates the points of a study's runs again, for `verification.comparison` to judge.

If none of the points has a value now, that disproves nothing, since a licence server or a disk may
be down. The finding then says that nothing was checked. If only some have lost theirs, that counts
as a difference like any other.
"""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import attrs
import numpy as np

from diffolve.authoring import Floats
from diffolve.errors import ConfigError
from diffolve.run.worker_check import NoValueError, row_or_failure
from diffolve.space.task import Task
from diffolve.study.cases import sorted_names, task_of
from diffolve.study.layout import ProblemInfo
from diffolve.study.running.job import fresh_problem
from diffolve.study.store import Store, StoredRun
from diffolve.verification.comparison import (
    Mismatch,
    Witness,
    mismatch_with_stored,
    mismatch_with_worker,
    typical_sizes,
)

_FEWEST_FOR_NOISE = 12
"""With fewer unpicked witnesses, the test for noisy values would pass even a gross change."""

Evaluate: TypeAlias = Callable[[Floats, int], Floats | str]
"""Gives the row of a point from the run with this seed, or the reason why it has none."""


class RunPoint(NamedTuple):
    """A point that a run stored, with the run's seed."""

    witness: Witness
    seed: int


@attrs.frozen
class PointFinding:
    """What came of evaluating some stored points again."""

    mismatch: Mismatch | None = None
    failure: str | None = None
    """Why none of the points has a value now, if that is so."""
    varies: bool = False
    """True if some values differed from the stored ones, as noise makes them."""


def best_of(runs: Sequence[StoredRun], problem: ProblemInfo) -> StoredRun:
    """The run with the least violation, and then the best value. Runs that raised come last."""
    sign = -1 if problem.maximize else 1
    return min(runs, key=lambda r: (r.fun is None, r.violation or 0, sign * (r.fun or 0)))


def points_of(run: StoredRun, problem: ProblemInfo, kept: Store) -> list[RunPoint]:
    """Those of a run's `RunRecord.witnesses` that have a value, the best point first."""
    dim, first_two = problem.dim, (1, 2)
    return [
        RunPoint(Witness(row[:dim], row[dim:], picked=number not in first_two), run.seed)
        for number, row in enumerate(kept.witnesses(run.key))
        if np.isfinite(row[dim])
    ]


@attrs.frozen(eq=False, kw_only=True)
class PointCheck:
    """Points of one problem to evaluate again. As work for a worker, it is called."""

    points: list[RunPoint]
    count: int
    """So many of the first points are evaluated. The others serve if the values are noisy."""
    objectives: int
    of_workers: bool = False
    """True to ask whether workers gave the first point its right value, which any noise excuses."""
    vectorized: bool = False

    def __call__(self, problem: bytes) -> PointFinding:
        # One copy of the problem is cheap, but a run may have built its data from its own seed.
        finding = self._on_copies(problem, lambda seed: self.points[0].seed)
        if finding.mismatch and not self.of_workers:
            return self._on_copies(problem, lambda seed: seed)
        return finding

    def _on_copies(self, problem: bytes, seed_of_copy: Callable[[int], int]) -> PointFinding:
        tasks: dict[int, Task] = {}

        def evaluate(x: Floats, seed: int) -> Floats | str:
            if (seed := seed_of_copy(seed)) not in tasks:
                tasks[seed] = task_of(copies.enter_context(fresh_problem(problem, seed)))
            return row_or_failure(tasks[seed], sorted_names, x)

        try:
            with contextlib.ExitStack() as copies:
                return self.compare(evaluate)
        except ConfigError as error:  # the problem's code cannot be loaded just now
            return PointFinding(failure=str(error))

    def compare(self, evaluate: Evaluate) -> PointFinding:
        unpicked = [point for point in self.points if not point.witness.picked]
        lacking = max(_FEWEST_FOR_NOISE - len(unpicked), 0)
        points = [*self.points, *itertools.islice(itertools.cycle(unpicked), lacking)]
        found: list[Floats | str] = []

        def probe(numbers: Floats) -> Sequence[Floats | BaseException]:
            rows = [_fresh_row(points[int(number)], evaluate) for (number,) in numbers]
            found.extend(rows)
            if all(isinstance(row, str) for row in found):
                raise NoValueError(found[0])
            return [NoValueError(row) if isinstance(row, str) else row for row in rows]

        # Two runs may have stored the same point, so each witness goes by its number.
        witnesses = [p.witness._replace(x=np.array([number])) for number, p in enumerate(points)]
        sizes = typical_sizes(np.array([p.witness.row for p in unpicked or points]))
        try:
            if self.of_workers:
                mismatch = mismatch_with_worker(
                    witnesses[0], probe, sizes, self.objectives, self.vectorized
                )
            else:
                mismatch = mismatch_with_stored(
                    witnesses, self.count, probe, sizes, self.objectives
                )
        except NoValueError as error:
            return PointFinding(failure=str(error))
        return PointFinding(mismatch, varies=len(found) > self.count)


def _fresh_row(point: RunPoint, evaluate: Evaluate) -> Floats | str:
    """A point's row now, or the reason why it lacks some of the numbers that it had."""
    stored, fresh = point.witness.row, evaluate(point.witness.x, point.seed)
    if isinstance(fresh, str):
        return fresh
    lost = len(fresh) == len(stored) and (np.isnan(fresh) & ~np.isnan(stored)).any()
    return "it gives no value" if lost or not np.isfinite(fresh[0]) else fresh
