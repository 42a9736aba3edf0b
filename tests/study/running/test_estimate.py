"""Dry runs. Their pilots are timed, so bounds on seconds are those that no load can break."""

import sys
import time

import pytest

from diffolve import Problem
from diffolve.study import Study
from diffolve.study.running.estimate import _pilots
from support.commands import write
from support.studies import fill


def problem(objective, name="p"):
    return Problem(name=name, objective=objective, bounds=[(0, 1)] * 2)


@pytest.mark.parametrize(("design", "variants"), [("grid", 6), ("one-at-a-time", 4)])
def test_it_counts_the_runs_and_writes_nothing(tmp_path, design, variants):
    factors = {"preset": ["jde", "jade"], "repair": ["clip", "reflect", "midpoint"]}
    study = Study(
        problems=["camel", "spring"],
        factors=factors,
        design=design,
        baselines=["random"],
        budget=50,
    )
    estimate = study.estimate(tmp_path / "out")
    assert estimate.runs == estimate.missing == (variants + 1) * 2 * 15
    assert not (tmp_path / "out").exists()


def test_a_run_that_stops_at_its_target_counts_as_that_short():
    stopping = {"stopping": {"target": {"value": 0.5}}}
    study = Study(problems=[problem(sum)], algorithm=stopping, budget=1e12, seeds=1)
    estimate = study.estimate()
    assert 0 < estimate.seconds < 100 and not estimate.extrapolated


def test_a_long_run_is_cut_off_and_keeps_its_pace_without_its_set_up():
    data = []

    def loss(x):
        time.sleep(0.001 if data else 0.5)
        data.append(x)
        return x.sum()

    estimate = Study(problems=[problem(loss)], budget=1e9, seeds=6).estimate(workers=2)
    assert estimate.extrapolated
    assert 0.001 <= estimate.seconds / 3e9 < 0.25


def test_every_problem_is_tried_and_an_import_is_not_paid_by_each_run(tmp_path, monkeypatch):
    def importing(x):
        import slow_library  # noqa: F401

        return x.sum()

    def dear(x):
        time.sleep(0.01)
        return x.sum()

    write(tmp_path / "site-packages" / "slow_library.py", "import time\ntime.sleep(0.5)")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    assert Study(problems=[problem(importing)], budget=2, seeds=1).estimate().seconds < 1.5
    problems = [problem(sum, "a"), problem(sum, "b"), problem(dear)]
    study = Study(problems=problems, factors={"population": range(5, 35)}, budget=2, seeds=1)
    assert study.estimate().seconds >= 1 + 30 * 2 * 0.01


def test_stored_runs_cost_nothing(tmp_path):
    study = Study(problems=[problem(sum)], budget=10, seeds=2)
    fill(study, tmp_path)
    assert study.estimate(tmp_path).seconds == 0


def test_it_outlives_an_objective_that_exits():
    assert Study(problems=[problem(lambda x: sys.exit(0))], seeds=3).estimate().missing == 3


def test_a_problem_with_a_large_budget_is_tried_with_every_variant_before_small_ones_are():
    small = [{"objective": "sphere", "name": f"p{i}", "budget": 100} for i in range(30)]
    factors = {"population": [5, 6, 7]}
    plan = Study(problems=[*small, "step"], factors=factors, seeds=2)._plan
    pilots = _pilots([*plan.trials(plan.source.variants)])
    names = [trial.case.info.name for trial in pilots]
    assert len(set(names[:31])) == 31 and names[0] == names[31] == names[32] == "step"
    assert len({(trial.case, trial.variant) for trial in pilots}) == len(pilots) == 93
