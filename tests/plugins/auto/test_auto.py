"""The `auto` preset from end to end. Any RuntimeWarning fails a test."""

import math

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint, rosen

import diffolve
from support.runs import B2, Recorded, assert_same_run, finish, rastrigin, sph

LINE = LinearConstraint([1, 1], 1, 1)


def auto(function, bounds=B2, budget=1000, seed=1, **arguments):
    f = Recorded(function)
    result = diffolve.minimize(f, bounds, config="auto", budget=budget, seed=seed, **arguments)
    lower, upper = np.transpose(bounds)
    x = f.points
    assert ((lower <= x) & (x <= upper)).all()
    assert len(x) == result.nfev == budget
    assert result.nfailed == np.isnan(f.values).sum()
    return result


def reaches(value, function, bounds, budget, seed=1, **arguments):
    config = {"preset": "auto", "stopping": {"target": {"value": value}}}
    result = diffolve.minimize(
        function, bounds, config=config, budget=budget, seed=seed, vectorized=True, **arguments
    )
    return result.fun <= value


@pytest.mark.parametrize("constraints", [(), LINE])
def test_every_budget_is_spent_exactly(constraints):
    for budget in [*range(1, 30), 41, 67, 101, 257]:
        assert auto(sph, budget=budget, constraints=constraints).stop_reason == "budget"


@pytest.mark.parametrize(
    ("function", "dim"),
    [
        (lambda x: rosen(x.T), 5),
        (lambda x: rastrigin(x - 1), 3),
        (lambda x: np.cumsum(x - 1, axis=1) ** 2 @ np.logspace(0, 6, 6), 6),
        (lambda x: abs(x - 1).max(axis=1), 4),
        (lambda x: sph(x - 1), 1),
    ],
)
def test_small_problems(function, dim):
    assert reaches(1e-10, function, [(-5, 5)] * dim, 4000 * dim)


AWKWARD = {  # objective, and where its minimum is
    "NaN on half": (lambda x: np.nan if x[0] < 0 else sph(x - 1), 1),
    "NaN beside the minimum": (lambda x: np.nan if x[0] < 1 else sph(x - 1), 1),
    "inf on 99%": (lambda x: sph(x - 4.5) if x.min() > 4 else np.inf, 4.5),
    "flat on 99%": (lambda x: sph(x - 4.5) if x.min() > 4 else 1e10, 4.5),
    "plateau": (lambda x: min(1, 4 * sph(x - 3)), 3),
    "tiny": (lambda x: 1e-200 * sph(x - 1), 1),
    "huge": (lambda x: 1e306 * sph(x - 1), 1),
    "raised": (lambda x: rastrigin(x - 1) + 1e4, 1),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_objectives(name):
    function, x = AWKWARD[name]
    assert auto(function, budget=2000, verify=False).x == pytest.approx([x, x], abs=1e-5)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e10])
@pytest.mark.parametrize("whole", [False, True])
def test_a_basin_on_a_hundredth_of_the_box_is_found_about_as_soon_as_by_chance(value, whole):
    def f(x):
        return np.where(x.min(axis=1) > 4, sph(x - 4.5), value)

    bounds = [(-4, 5)] * 2 if whole else B2
    assert all(reaches(0.9, f, bounds, 1000, seed, integrality=[whole] * 2) for seed in range(8))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("constraints", [(), LINE])
def test_no_value_anywhere(value, constraints):
    result = auto(lambda x: value, constraints=constraints)
    assert result.fun == np.inf and not result.feasible


def test_a_minimum_on_a_tiny_bound():
    assert auto(lambda x: math.log(x[0]), [(1e-20, 1)], 500).x[0] == 1e-20


@pytest.mark.parametrize(
    ("low", "high", "x", "unit"),
    [
        (1e9 - 5, 1e9 + 5, 1e9 + 1, 1),
        (-1e300, 1e300, 3e299, 1e299),
        (0, 1e-300, 3e-301, 1e-301),
    ],
)
def test_awkward_boxes(low, high, x, unit):
    result = auto(lambda at: sph((at - x) / unit), [(low, high)] * 2, 2000, vectorized=True)
    assert result.fun < 1e-10


@pytest.mark.parametrize("reach", [1e12, 1e30])
def test_a_far_too_wide_box(reach):
    assert reaches(1e-10, lambda x: sph(x - 1), [(-reach, reach)] * 2, 40_000)


def test_fixed_and_integer_variables():
    bounds, integrality = [(2, 2), (0.2, 3.7), (-5, 5)], [False, True, False]
    result = auto(lambda x: sph(x - 1.3), bounds, integrality=integrality)
    assert result.x == pytest.approx([2, 1, 1.3])
    assert auto(lambda x: sph(x - 1.3), integrality=[True, True]).x.tolist() == [1, 1]
    assert auto(sph, [(2, 2)]).fun == 4


@pytest.mark.parametrize("scale", [1, 1e4])
def test_an_equality(scale):
    result = auto(sph, constraints=LinearConstraint([scale, scale], scale, scale))
    assert result.feasible and result.fun == pytest.approx(0.5, abs=1e-5)


def test_a_curved_equality_beside_an_inequality():
    constraints = [NonlinearConstraint(sph, 3, 3), lambda x: -x[0]]
    result = auto(np.sum, [(-5, 5)] * 3, constraints=constraints)
    assert result.feasible and result.fun == pytest.approx(-math.sqrt(6), abs=1e-5)


def test_an_undefined_constraint_is_violated():
    def root(x):
        return 1 - math.sqrt(x[0]) if x[0] >= 0 else math.nan

    assert auto(lambda x: x[0], [(-5, 5)], constraints=[root]).fun == pytest.approx(1)


def test_without_a_feasible_point_the_least_violation_wins():
    result = auto(sph, constraints=[lambda x: 1 + sph(x - 2)])
    assert not result.feasible
    assert result.x == pytest.approx([2, 2], abs=1e-4)


def test_maximize_mirrors_minimize():
    result = diffolve.maximize(lambda x: -rosen(x), B2, config="auto", budget=1000, seed=1)
    mirror = auto(rosen)
    assert np.array_equal(result.x, mirror.x) and result.fun == -mirror.fun > -1e-12


def test_named_variables():
    space = {
        "rate": diffolve.Real(1e-8, 1, log=True),
        "layers": diffolve.Integer(1, 9),
        "kind": diffolve.Choice(["a", "b", "c"]),
    }

    def loss(p):
        return (math.log10(p["rate"]) + 5) ** 2 + (p["layers"] - 7) ** 2 + (p["kind"] != "b")

    result = diffolve.minimize(loss, space, config="auto", budget=2000, seed=1)
    assert result.params == {"rate": pytest.approx(1e-5), "layers": 7, "kind": "b"}


def test_noise():
    rng = np.random.default_rng(1)
    result = auto(lambda x: sph(x - 1) + rng.normal(0, 0.1), [(-5, 5)] * 4, 4000)
    assert sph(result.x - 1) < 0.2


def test_a_good_guess_is_used_on_a_small_budget():
    assert auto(rosen, [(-5, 5)] * 10, 300, x0=[0.9] * 10).fun < 1e-6


@pytest.mark.parametrize("rounded", [lambda f: float(f"{f:.6g}"), np.float32])
def test_rounded_values_need_no_option(rounded):
    assert auto(lambda x: rounded(rosen(x) + 1), [(-5, 5)] * 10, 3000).fun < 1.001


def test_a_target_ends_the_run_within_a_side_search():
    config = {"preset": "auto", "stopping": {"target": {"value": 1e-3}}}
    f = Recorded(lambda x: rosen(x.T))
    result = diffolve.minimize(f, B2, config=config, seed=1, vectorized=True)
    assert result.stop_reason == "target" and result.nit == 0
    assert [values.min() <= 1e-3 for values in f.answers].index(True) == len(f.answers) - 1


def test_saving_and_loading_at_any_stage_changes_nothing(tmp_path):
    whole, broken = (diffolve.Optimizer(B2, config="auto", budget=4500, seed=1) for _ in range(2))
    batches = finish(whole, rastrigin)
    for number in range(len(batches)):
        if number % 53 == 0:
            broken.save(tmp_path / "run")
            broken = diffolve.Optimizer.load(tmp_path / "run")
        broken.tell(rastrigin(broken.ask()))
    assert_same_run(whole.result(), broken.result())
