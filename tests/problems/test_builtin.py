from math import cos, e, exp, floor, pi, prod, sin, sqrt

import numpy as np
import pytest

from diffolve import ConfigError
from diffolve.problems.builtin import BUILTINS, builtin_problem


def ackley(x):
    squares, ripples = sum(v * v for v in x), sum(cos(2 * pi * v) for v in x)
    return -20 * exp(-0.2 * sqrt(squares / len(x))) - exp(ripples / len(x)) + 20 + e


def zakharov(x):
    weighted = sum(0.5 * i * v for i, v in enumerate(x, 1))
    return sum(v * v for v in x) + weighted**2 + weighted**4


def levy(x):
    w = [1 + (v - 1) / 4 for v in x]
    middle = sum((v - 1) ** 2 * (1 + 10 * sin(pi * v + 1) ** 2) for v in w[:-1])
    return sin(pi * w[0]) ** 2 + middle + (w[-1] - 1) ** 2 * (1 + sin(2 * pi * w[-1]) ** 2)


FORMULAS = {
    "sphere": lambda x: sum(v * v for v in x),
    "ellipsoid": lambda x: sum(10 ** (6 * i / (len(x) - 1)) * v * v for i, v in enumerate(x)),
    "ridge": lambda x: sum(sum(x[: i + 1]) ** 2 for i in range(len(x))),
    "step": lambda x: sum(floor(v + 0.5) ** 2 for v in x),
    "zakharov": zakharov,
    "rosenbrock": lambda x: sum(
        100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(len(x) - 1)
    ),
    "rastrigin": lambda x: 10 * len(x) + sum(v * v - 10 * cos(2 * pi * v) for v in x),
    "ackley": ackley,
    "griewank": lambda x: (
        1 + sum(v * v for v in x) / 4000 - prod(cos(v / sqrt(i)) for i, v in enumerate(x, 1))
    ),
    "schwefel": lambda x: 418.9828872724 * len(x) - sum(v * sin(sqrt(abs(v))) for v in x),
    "levy": levy,
}
BEST_POINTS = {
    "rosenbrock": 1.0,
    "levy": 1.0,
    "schwefel": 420.968746,
    "bowl": [1, -2],
    "camel": [0.08984201, -0.7126564],
    "himmelblau": [3, 2],
    "pressure-vessel": [0.778169, 0.384649, 40.319619, 200],
    "pressure-vessel-discrete": [13, 7, 42.0984455958549, 176.6365958424394],
    "spring": [0.051689, 0.356718, 11.28898],
}


def sample(problem):
    lower, upper = np.array(problem.bounds).T
    return np.random.default_rng(1).uniform(lower, upper, (7, problem.dim))


@pytest.mark.parametrize("dim", [2, 5])
@pytest.mark.parametrize("name", FORMULAS)
def test_functions_follow_their_formulas(name, dim):
    problem = builtin_problem(name, dim)
    points = sample(problem)
    assert problem.objective(points) == pytest.approx(list(map(FORMULAS[name], points.tolist())))


@pytest.mark.parametrize("name", BUILTINS)
def test_one_point_gives_what_a_batch_gives(name):
    problem = builtin_problem(name)
    points = sample(problem)
    for function in (problem.objective, *problem.constraints):
        np.testing.assert_allclose([function(point) for point in points], function(points))


@pytest.mark.parametrize("name", BUILTINS)
def test_the_optimum_is_the_value_at_the_published_point(name):
    problem = builtin_problem(name)
    point = np.broadcast_to(BEST_POINTS.get(name, 0.0), problem.dim).astype(float)
    assert problem.objective(point) == pytest.approx(problem.optimum, rel=1e-5, abs=1e-9)


@pytest.mark.parametrize("name", [name for name in BUILTINS if not BUILTINS[name].scalable])
def test_a_search_reaches_the_optimum_and_cannot_beat_it(name):
    problem = builtin_problem(name)
    result = problem.solve(config="lshade", seed=0, budget=5000 * problem.dim)
    assert result.feasible and result.fun == pytest.approx(problem.optimum, rel=1e-6, abs=1e-12)


@pytest.mark.parametrize(
    ("name", "dim", "message"),
    [("camel", 3, "exactly 2"), ("rosenbrock", 1, "at least 2"), ("rastrign", 2, "'rastrigin'\\?")],
)
def test_refusals(name, dim, message):
    with pytest.raises(ConfigError, match=message):
        builtin_problem(name, dim)
