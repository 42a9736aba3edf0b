import tomllib

import numpy as np
import pytest

from diffolve import ConfigError, Problem
from diffolve.study import Study
from diffolve.study.report.figures.curves import ecdf
from diffolve.tune import Tuning
from support.studies import fill, really, stored

SPHERE = {"objective": "sphere", "dim": 2}
STEP = {"objective": "step", "dim": 4}
PLAIN = {"algorithm": "DE/rand/1/bin", "seeds": 2}


def with_a_budget(budget: int = 1):
    return []


def test_each_problem_runs_to_its_own_budget_or_else_to_the_studys(tmp_path):
    official = {"objective": "ridge", "dim": 2, "official_budget": 350, "budget": "official"}
    problems = [SPHERE | {"budget": 2e2}, STEP, official]
    results = fill(Study(problems=problems, budget_per_variable=125, **PLAIN), tmp_path)
    budgets = {"sphere": 200, "step": 500, "ridge": 350}
    assert dict(results.runs.groupby("problem").nfev.max()) == budgets
    assert dict(results.traces.groupby("problem").nfev.max()) == budgets
    assert list(results.problems.budget) == [*budgets.values()]
    assert "200 to 500 evaluations" in " ".join(str(results).split())


def test_stored_runs_stay_in_use_however_their_budget_is_stated(tmp_path):
    fill(Study(problems=[SPHERE], budget=200, **PLAIN), tmp_path)
    for same in (
        Study(problems=[SPHERE | {"budget": 200}], budget=900, **PLAIN),
        Study(problems=[SPHERE | {"official_budget": 200}], budget="official", **PLAIN),
    ):
        assert same.estimate(tmp_path).missing == 0
    fill(Study(problems=[SPHERE | {"budget": 201}], **PLAIN), tmp_path, really)
    assert sorted(stored(tmp_path, "nfev")) == [(200,), (200,), (201,), (201,)]


@pytest.mark.parametrize(
    ("budgets", "label", "end"),
    [
        ((200, 200), "Evaluations", 200),
        ((200, 400), "Evaluations per variable", 100),
        ((200, 300), "Percent of each problem's budget", 100),
    ],
)
def test_the_joint_curve_has_an_axis_that_is_true_of_every_problem(tmp_path, budgets, label, end):
    problems = [SPHERE | {"budget": budgets[0]}, STEP | {"budget": budgets[1]}]
    results = fill(Study(problems=problems, **PLAIN), tmp_path)
    (axes,) = next(ecdf(results._analysis)).figure.axes
    assert (axes.get_xlabel(), axes.get_xlim()[1]) == (label, end)


@pytest.mark.parametrize(
    ("problem", "budget", "message"),
    [
        (SPHERE, "official", "problem 'sphere': it has no official budget"),
        ({"suite": "bbob", "budget": "official"}, None, "'f1 Sphere i1 10D': it has no official"),
        (SPHERE, "offical", "budget must be a number or \"official\", got 'offical'"),
        (SPHERE | {"budget": 0}, 100, "problem 1: budget"),
        (SPHERE | {"budget": True}, 100, "problem 1: budget"),
        (
            Problem(name="p", objective=np.sum, bounds=[(0, 1)], official_budget=-1),
            "official",
            "problem 'p': budget",
        ),
        ({"suite": f"{__file__}:with_a_budget", "budget": 9}, None, "rename it"),
    ],
)
def test_a_budget_that_cannot_be_served_is_refused(problem, budget, message):
    with pytest.raises(ConfigError, match=message):
        Study(problems=[problem], budget=budget)


@pytest.mark.parametrize(
    ("problem", "budget"),
    [
        (SPHERE | {"budget": 150}, 900),
        (SPHERE | {"official_budget": 150}, "official"),
        ({"suite": "bbob", "functions": [1], "dim": 2, "budget": 150}, 900),
    ],
)
def test_a_tuning_writes_the_budget_of_the_problem_that_it_names(tmp_path, problem, budget):
    space = {"control.F": [0.5, 0.9]}
    settings = {"algorithm": "DE/rand/1/bin", "runs": 10, "test_seeds": 1}
    Tuning(problems=[problem], space=space, budget=budget, **settings).run(tmp_path)
    best = tomllib.loads((tmp_path / "best.toml").read_text())
    assert best["budget"] == 150 and "budget" not in best["problem"]
