"""Studies of an objective that returns its constraints with its value."""

from pathlib import Path

import numpy as np
import pytest

from diffolve import Config, Evaluation, Problem
from diffolve.study import Study
from diffolve.study.baselines import BASELINES
from diffolve.study.running.job import solve
from support.studies import fill

BOX = [(-5, 5)] * 2
every_method = pytest.mark.parametrize("method", [Config(), Config("lshade"), *BASELINES.values()])


def limits(x):
    return [3 - x[0], 1 - x[1]]


def named(x, least=3):
    """In either order, and absent where it fails."""
    if x[0] < -2:
        return np.nan
    found = [("left", least - x[0]), ("below", 1 - x[1])]
    return Evaluation(x @ x, dict(found[:: 1 if np.sin(1e3 * x[1]) > 0 else -1]))


@every_method
def test_a_run_is_the_same_as_with_constraints_of_their_own(method):
    one = Problem(name="p", objective=lambda x: Evaluation(x @ x, limits(x)), bounds=BOX)
    two = Problem(name="p", objective=lambda x: x @ x, constraints=[limits], bounds=BOX)
    ours, theirs = (solve(each, method, 300, seed=1) for each in (one, two))
    assert ours.feasible and ours.trace[:, 1].min() == ours.fun >= 10
    np.testing.assert_array_equal(ours.trace, theirs.trace)


@every_method
@pytest.mark.parametrize("outage", [0, 60])
def test_constraints_may_come_late_and_in_any_order(method, outage):
    seen = []

    def objective(x):
        seen.append(x.copy())
        return named(x) if len(seen) > outage else np.nan

    run = solve(Problem(name="p", objective=objective, bounds=BOX), method, 500, seed=2)
    first = next(n for n, x in enumerate(seen) if n >= outage and max(limits(x)) <= 0)
    assert len(seen) == run.nfev == 500 and run.feasible
    assert run.trace[0].tolist() == [first + 1, seen[first] @ seen[first]]
    assert 10 <= run.fun < (14 if method is BASELINES["random"] else 11)
    for x0, x1, *row in run.witnesses:
        assert row == pytest.approx([x0**2 + x1**2, 1 - x1, 3 - x0])


def from_a_file(x):
    return named(x, float(Path("least").read_text()))


def test_stored_runs_are_kept_until_a_constraint_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    problem = Problem(name="p", objective=from_a_file, bounds=BOX)
    study = Study(problems=[problem], budget=60, seeds=3, baselines=["random"])
    Path("least").write_text("3")
    fill(study, tmp_path)
    assert study.estimate(tmp_path).missing == 0
    Path("least").write_text("2")
    assert study.estimate(tmp_path).missing == 6
