"""Polish, multistart and CMA-ES within real runs: what they find and what they spend."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, rosen

import diffolve
from diffolve_auto.account import SideSearch
from diffolve_auto.starts import centre_of_better_half, of_any_magnitude
from support.runs import B2, Recorded, rastrigin, sph
from support.scenes import points, scene

SIZE = 10
EARLY = {"generations": {"limit": 2}}
BEFORE = 3 * SIZE  # evaluations until that stop


def solved(function, bounds, extra="polish", stopping=EARLY, budget=20_000, **arguments):
    config = {"population": SIZE, "extras": [extra], "stopping": stopping}
    f = Recorded(function)
    result = diffolve.minimize(f, bounds, config=config, budget=budget, seed=1, **arguments)
    lower, upper = np.transpose(bounds)
    assert ((lower <= f.points) & (f.points <= upper)).all()
    assert len(f.points) == result.nfev <= budget
    return result, f.points


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_polish_follows_a_curved_valley(scale):
    result, _ = solved(lambda x: scale * rosen(x), B2)
    assert result.x == pytest.approx([1, 1], abs=1e-6)
    assert result.stop_reason == "generations"
    assert result.population_values.min() == result.fun


@pytest.mark.parametrize(
    "rounded",
    [
        lambda f: float(f"{f:.6g}"),
        lambda f: round(f, 5) / 3,
        np.float32,
        lambda f: f + 1e10,
        lambda f: f + 1e-6 * np.sin(1e12 * f),
    ],
)
@pytest.mark.parametrize("constraints", [(), LinearConstraint([1, 1, 1], 3, 3)])
def test_a_descent_follows_the_resolution_of_the_values(rounded, constraints):
    x0, bounds = [0.4, 0.8, 1.8], [(-5, 5)] * 3
    result, _ = solved(
        lambda x: rounded(sph(np.cumsum(x - 1) * [1, 3, 9]) + 1),
        bounds,
        "multistart",
        budget=400,
        x0=x0,
        constraints=constraints,
    )
    assert result.x == pytest.approx([1, 1, 1], abs=0.01)


def test_polish_ends_on_the_bounds():
    result, _ = solved(lambda x: sph(x - [9, 1, -9]), [(-5, 5)] * 3)
    assert result.x == pytest.approx([5, 1, -5], abs=1e-6)


@pytest.mark.parametrize(
    ("constraint", "x"),
    [
        (lambda x: sph(x) - 2, [1, 1]),
        (lambda x: sph(x) - 20, [2, 2]),
        (LinearConstraint([1, 2], 1, 1), [1, 0]),
    ],
)
def test_polish_meets_constraints(constraint, x):
    result, _ = solved(lambda x: sph(x - 2), B2, constraints=[constraint])
    assert result.feasible
    assert result.x == pytest.approx(x, abs=1e-5)


def test_polish_leaves_fixed_and_integer_variables():
    bounds = [(2, 2), (0.2, 3.7), (-5, 5)]
    result, x = solved(lambda x: sph(x - 1.3), bounds, integrality=[False, True, False])
    assert len(x) > BEFORE
    assert (x[BEFORE:, :2] == [2, result.x[1]]).all()
    assert set(x[:, 1]) <= {1, 2, 3}
    assert result.x[2] == pytest.approx(1.3, abs=1e-6)


@pytest.mark.parametrize("allowance", [2, 3, 10, 25])
def test_polish_keeps_to_its_share(allowance):
    result, _ = solved(rosen, B2, {"name": "polish", "share": allowance / 1024}, budget=1024)
    assert allowance - 4 < result.nfev - BEFORE <= allowance


def test_polish_comes_before_the_end_of_the_budget_and_returns_the_rest():
    plain, _ = solved(sph, B2, {"name": "polish", "share": 1e-9}, "budget", 200)
    result, _ = solved(sph, B2, {"name": "polish", "share": 0.5}, "budget", 200)
    assert result.nfev == 200 and result.nit > 10
    assert result.fun < 1e-14 < plain.fun


@pytest.mark.parametrize(
    ("reason", "arguments"),
    [
        ("callback", {"callback": lambda result: True}),
        ("target", {"stopping": {"target": {"value": 1e9}}}),
        ("time", {"stopping": {"time": {"seconds": 1e-12}}}),
    ],
)
@pytest.mark.parametrize("share", [0.05, 0.9])
def test_a_stop_means_no_polish(reason, arguments, share):
    result, _ = solved(rosen, B2, {"name": "polish", "share": share}, **arguments)
    assert result.stop_reason == reason
    assert result.nfev == SIZE * (1 + result.nit)


@pytest.mark.parametrize("name", ["polish", "multistart", "cma", "coordinates"])
def test_an_extra_is_idle_with_too_many_variables_or_none_free(name):
    assert solved(sph, B2, {"name": name, "max_variables": 1})[0].nfev == BEFORE
    assert solved(sph, [(1, 1)] * 2, name)[0].nfev == BEFORE


@pytest.mark.parametrize("name", ["multistart", "cma"])
def test_a_side_search_finds_the_minimum_and_leaves_the_population_alone(name):
    bounds = [(0, 5), (1, 1), (-5, 5)]
    stopping = {"name": "generations", "limit": 20}
    alone, _ = solved(rosen, bounds, {"name": name, "max_variables": 1}, stopping)
    result, _ = solved(rosen, bounds, name, stopping)
    assert result.fun < 1e-10 < alone.fun
    assert np.array_equal(result.population, alone.population)


@pytest.mark.parametrize("name", ["multistart", "cma"])
@pytest.mark.parametrize("share", [0.1, 0.4])
def test_shares_of_the_budget(name, share):
    extra = {"name": name, "share": share, "leading_share": share}
    result, _ = solved(rastrigin, B2, extra, "budget", 10_000, vectorized=True)
    spent = 1 - SIZE * (1 + result.nit) / 10_000
    assert share - 0.01 < spent < share + 0.15  # a search that has begun is finished


def test_the_leading_share_holds_while_the_best_point_is_its_own():
    search, run = SideSearch(), scene(nfev=10)
    account = search.account
    search.settle(run, points(np.zeros((2, 4)), [5, 6]))
    assert account.has_credit(run, 0.2, 0.5) and not account.has_credit(run, 0.1, 0.5)
    search.settle(run, points(np.zeros((2, 4)), [run.best.f, 6]))
    assert account.has_credit(run, 0.1, 0.4) and not account.has_credit(run, 0.1, 0.3)


@pytest.mark.parametrize("how", ["x0", "known"])
def test_the_first_start_is_the_best_given_point_even_if_a_member_is_better(how):
    def trap(x):
        return 5 + sph(x + 3) if x[0] < 3 else 1000 * sph(x - 4)

    starts = np.array([[4.9, 0.0], [4.5, 4.5]])
    given = starts if how == "x0" else (starts, [*map(trap, starts)])
    result, _ = solved(trap, B2, "multistart", budget=45, **{how: given})
    assert result.fun < 1e-6


def test_descents_start_from_neighbouring_integers():
    def valley(x):
        return 1e6 * (x[:4].sum() - 100 * x[4]) ** 2 + sph(x[:4] - 7)

    whole = np.arange(5) < 4
    bounds = [(0, 15)] * 4 + [(0, 1)]
    result, _ = solved(
        valley,
        bounds,
        {"name": "multistart", "share": 1, "leading_share": 1},
        "budget",
        4000,
        integrality=whole,
    )
    assert result.x == pytest.approx([7, 7, 7, 7, 0.28])


def test_the_first_start_is_the_centre_of_the_better_half():
    members = points([[1, 0], [9, 9], [2, 3], [-9, 9], [6, -6]], [0, 8, 1, 9, 2])
    assert centre_of_better_half(scene(members)) == pytest.approx([3, -1])


def test_long_side_searches_leave_room_for_generations():
    seen = {0: 0}
    result = diffolve.minimize(
        rosen,
        [(-5, 5)] * 10,
        config="auto",
        budget=3000,
        seed=1,
        callback=lambda snapshot: seen.setdefault(snapshot.nit, snapshot.nfev),
    )
    assert len(seen) - 1 == result.nit
    assert np.diff([*seen.values(), 3000]).max() <= 12 * len(result.population)


def test_starts_pull_no_choice_to_the_centre_or_to_zero(rng):
    flags = np.array([True, False])
    box = diffolve.Box(np.array([-0.5, 0]), np.array([9.5, 10]), flags, flags)
    members = points([[9, 9], [1, 1], [5, 5], [5, 5]])
    assert centre_of_better_half(scene(members, box=box)) == pytest.approx([9, 5])
    pulled = of_any_magnitude(box, members.x, rng)
    assert (pulled[:, 0] == members.x[:, 0]).all() and (pulled[:, 1] < members.x[:, 1]).all()
