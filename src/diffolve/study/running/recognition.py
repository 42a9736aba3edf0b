"""Whether stored runs belong to a problem as it is now: a sample of their points is evaluated.

A problem's settings and source do not settle its values, since it may read a file or a global. So
it has editions, each of which is a set of runs whose points agreed with each other. The study goes
on with the edition that agrees now, or begins a new one.
"""

import itertools
from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np

from diffolve.storage.sources import digest, files_digest
from diffolve.study.cases import StudyProblem
from diffolve.study.plan import Plan
from diffolve.study.running.points import PointCheck, PointFinding, best_of, points_of
from diffolve.study.store import Store
from diffolve.verification.comparison import sample_size

_MOST_EDITIONS_TRIED = 8
_RUNS_SAMPLED = 12

Ask: TypeAlias = Callable[[StudyProblem, PointCheck], PointFinding]
"""Has a check done on a problem, with nothing else running beside it."""


def recognize(plan: Plan, kept: Store, ask: Ask | None) -> tuple[Plan, dict[str, PointFinding]]:
    """The plan with each problem's edition, and by the problem's name, what its check found.

    Without `ask`, nothing is evaluated, and each problem keeps the edition that it last had.
    """
    stored, layout = kept.witnessed_problems(), kept.layout()
    last_used = {problem.identity for problem in layout.problems} if layout else set()
    cases, findings = [], {}
    for case in plan.cases:
        files = files_digest([case.problem.args], plan.folder)
        first = digest([case.info.identity, files]) if files else case.info.identity
        names = (f"{first}.{number}" if number else first for number in itertools.count())
        identity = next(name for name in names if name not in stored)
        editions = [name for name in reversed(stored) if name.partition(".")[0] == first]
        editions.sort(key=lambda name: name not in last_used)
        for edition in editions[:_MOST_EDITIONS_TRIED]:
            check = _check_of(case, edition, kept)
            finding = ask(case, check) if ask and check.points else PointFinding()
            if not finding.mismatch and (edition == editions[0] or not finding.failure):
                identity, findings[case.info.name] = edition, finding
                break
        cases.append(attrs.evolve(case, info=attrs.evolve(case.info, identity=identity)))
    return attrs.evolve(plan, cases=cases), findings


def _check_of(case: StudyProblem, edition: str, kept: Store) -> PointCheck:
    """The points of the best, the first and the latest run, and then those of runs in between."""
    runs = [run for run in kept.runs_of_problem(edition) if run.has_witnesses]
    always = dict.fromkeys([best_of(runs, case.info), runs[0], runs[-1]])
    spread = [runs[i] for i in np.linspace(0, len(runs) - 1, _RUNS_SAMPLED).round().astype(int)]
    by_run = {run: points_of(run, case.info, kept) for run in [*always, *spread]}
    points = [point for each in by_run.values() for point in each]
    # A run that failed early may not have met all constraints yet.
    points = [point for point in points if len(point.witness.row) == len(points[0].witness.row)]
    count = max(sum(len(by_run[run]) for run in always), sample_size(sum(r.nfev for r in runs)))
    return PointCheck(
        points=points, count=min(count, len(points)), objectives=len(case.info.objectives)
    )
