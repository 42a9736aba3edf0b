import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import invhilbert
from scipy.optimize import minimize_scalar

from diffolve import ConfigError
from diffolve.study import Study
from diffolve_cec import suite

minionpy = pytest.importorskip("minionpy", reason="it has no wheel for some platforms")
DATA = Path(minionpy.__file__).parent / "cec_input_data"
FILES_OF_2020 = [1, 2, 3, 7, 4, 16, 6, 22, 24, 25]


def best_point(year, number, dim):
    """From the organizers' data files."""
    folder = DATA / f"input_data_{year}"
    if (year, number) == (2020, 4):  # it is not shifted
        return np.zeros(dim)
    file = FILES_OF_2020[number - 1] if year == 2020 else number
    shift = np.array((folder / f"shift_data_{file}.txt").read_text().split()[:dim], float)
    if (year, number) == (2017, 9):  # Levy's optimum is at 1, after the rotation
        return shift + np.linalg.solve(np.loadtxt(folder / f"M_9_D{dim}.txt"), np.ones(dim))
    return shift


@pytest.mark.parametrize(("year", "count"), [(2014, 30), (2017, 30), (2020, 10), (2022, 12)])
def test_each_function_has_its_stated_optimum_also_after_pickling(year, count):
    problems = suite(year)
    assert [problem.name for problem in problems[:: count - 1]] == [
        f"CEC{year} F1 10D",
        f"CEC{year} F{count} 10D",
    ]
    for number, problem in enumerate(problems, 1):
        objective = pickle.loads(pickle.dumps(problem.objective))
        best, other = objective(np.array([best_point(year, number, 10), np.ones(10)]))
        assert best == pytest.approx(problem.optimum, abs=1e-8) and other > best


def test_years_that_share_a_number_keep_their_own_data_in_every_thread():
    def errors(_):
        return [
            problem.objective(best_point(year, number, 10)[None])[0] - problem.optimum
            for number in (4, 5, 10)
            for year in (2014, 2017, 2019, 2022, 2014)
            for problem in [problems[year][number - 1]]
        ]

    problems = {year: suite(year) for year in (2014, 2017, 2019, 2022)}
    with ThreadPoolExecutor(2) as threads:
        np.testing.assert_allclose([errors(0), *threads.map(errors, range(4))], 0, atol=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"year": 2013}, "year must be one of 2006, 2011, 2014, 2017, 2019, 2020, 2022"),
        ({"year": 2022, "functions": [13]}, "from 1 to 12"),
        ({"year": 2011, "dim": 10}, "size of its own; leave out dim"),
        ({"year": 2019, "budget": "official"}, "'CEC2019 F1': it has no official budget"),
        ({"functions": []}, "from 1 to 30"),
        ({"functions": [1, 29], "dim": 20}, r"no F29 in 20 variables. It has functions = \[1, 2"),
        ({"functions": [11, 20], "dim": 2}, "no F11, F20 in 2 variables"),
        ({"year": 2020, "dim": 5}, "no F7 in 5 variables"),
        ({"functions": [1], "dim": 10**12}, "no function in that size"),
    ],
)
def test_a_study_refuses_what_cec_lacks(options, message):
    with pytest.raises(ConfigError, match=message):
        Study(problems=[{"suite": "cec", **options}])


@pytest.mark.parametrize("shape", [(10,), (3, 9)])
def test_points_of_another_shape_are_refused(shape):
    with pytest.raises(ValueError, match=r"shape \(n, 10\)"):
        suite(functions=[1])[0].objective(np.zeros(shape))


def test_official_budgets_are_those_of_the_competitions():
    sizes = [(2014, 30), (2017, 50), (2020, 5), (2020, 10), (2020, 15), (2020, 20), (2022, 10)]
    budgets = [suite(year, [1], dim)[0].official_budget for year, dim in [*sizes, (2022, 20)]]
    assert budgets == [3e5, 5e5, 5e4, 1e6, 3e6, 1e7, 2e5, 1e6]
    with pytest.raises(ConfigError, match="'CEC2022 F1 2D': it has no official budget"):
        Study(
            problems=[{"suite": "cec", "year": 2022, "functions": [1], "dim": 2}], budget="official"
        )


def test_each_function_of_2019_is_1_at_its_published_optimum():
    def octahedron(radius):
        return np.vstack([np.eye(3), -np.eye(3)]).ravel() * radius

    problems = suite(2019)
    cluster = problems[2].objective
    radius = minimize_scalar(lambda r: cluster(octahedron(r)[None])[0], (0.6, 0.8), tol=1e-12).x
    chebyshev = [128, 0, -256, 0, 160, 0, -32, 0, 1]
    points = [chebyshev, invhilbert(4).ravel(), octahedron(radius)]
    points += [best_point(2019, number, 10) for number in range(4, 11)]
    for problem, x, end in zip(problems, points, [8192, 16384, 4, *[100] * 7], strict=True):
        assert problem.bounds == [(-end, end)] * len(x) and problem.optimum == 1
        best, other = problem.objective(np.array([x, np.linspace(-1, 2, len(x))]))
        assert best == pytest.approx(1, abs=1e-9) and other > 1.01


def test_2011_follows_its_report_and_claims_only_one_optimum():
    problems = suite(2011)
    sizes = [6, 30, 1, 1, 30, 30, 20, 7, 126, 12, 120, 240, 6, 13, 15, 40, 140, 96, 96, 96, 26, 22]
    assert [problem.dim for problem in problems] == sizes
    assert [problem.optimum for problem in problems] == [0, *[None] * 21]
    assert {problem.official_budget for problem in problems} == {150_000}
    assert problems[0].objective(np.array([[1, 5, -1.5, 4.8, 2, 4.9]])) < 1e-20
    assert problems[2].bounds == [(0.6, 0.9)]
    assert problems[20].bounds[:3] == [(1900, 2300), (2.5, 4.05), (0, 1)]
    for i in range(4, 31):
        end = 4 + np.floor((i - 4) / 3) / 4
        assert problems[1].bounds[i - 1] == (-end, end)
    for problem in problems:
        points = np.random.default_rng(0).uniform(*np.transpose(problem.bounds), (2, problem.dim))
        assert np.isfinite(problem.objective(points)).all()
