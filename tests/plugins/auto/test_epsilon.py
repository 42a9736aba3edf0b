"""The level of the epsilon method, its order, and gradient repair."""

import functools
import itertools

import numpy as np
import pytest
from scipy.optimize import LinearConstraint

import diffolve
from diffolve_auto.epsilon import EpsilonLevel
from support.runs import B2, Recorded, sph
from support.scenes import points, scene


def begun(violations, **options):
    members = points(np.zeros((len(violations), 2)), violation=violations)
    epsilon = EpsilonLevel(**options)
    epsilon.on_start()
    epsilon.sort_key(scene(members), members)
    return epsilon, members


@pytest.mark.parametrize(
    ("violations", "quantile", "level"),
    [
        (range(10, 0, -1), 0.2, 2),
        (range(10, 0, -1), 0.0, 1),
        (range(10, 0, -1), 1.0, 10),
        ([np.inf, 3, np.inf, 1], 1.0, 3),
        ([np.inf] * 4, 0.2, 0),
    ],
)
def test_the_first_level_is_a_quantile_of_the_first_batch(violations, quantile, level):
    epsilon, _ = begun(violations, quantile=quantile)
    later = points([[0, 0]], violation=[99])
    epsilon.sort_key(scene(later), later)
    assert epsilon.level == level


@pytest.mark.parametrize(("generations", "last"), [(None, 40), (10, 10), (80, 40)])
def test_schedule(generations, last):
    epsilon, members = begun([7] * 5, power=3.0, until=0.4, generations=generations)
    for G in range(1, 60):
        for nfev in (10 * G, 10 * G + 5):  # it holds until the next generation has ended
            epsilon.sort_key(scene(members, generation=G, nfev=nfev), members)
            assert epsilon.level == pytest.approx(7 * max(1 - G / last, 0) ** 3)


def test_a_restart_measures_the_level_again():
    epsilon, _ = begun([7] * 5)
    epsilon.on_start()
    members = points([[0, 0]], violation=[99])
    epsilon.sort_key(scene(members), members)
    assert epsilon.level == 99


def test_equalities_only_leaves_inequalities_strict():
    assert begun([7] * 5, equalities_only=True)[0].level == 0


def test_order():
    epsilon, _ = begun([2] * 5)
    violation, f = np.transpose(list(itertools.product([0, 1, 2, 3, 4, np.inf], [-1, 0, 5])))
    some = points(np.zeros((18, 1)), f, violation)
    keys = list(zip(*epsilon.sort_key(scene(some), some), strict=True))
    for a, b in itertools.product(range(18), repeat=2):
        by_value = max(violation[a], violation[b]) <= 2 or violation[a] == violation[b]
        assert (keys[a] < keys[b]) == (f[a] < f[b] if by_value else violation[a] < violation[b])


@pytest.fixture(params=["epsilon", "gradient-repair"])
def repaired(request):
    return functools.partial(first_repairs, request.param)


def first_repairs(name, constraints, bounds, repair_steps=3):
    """The members before the first repairs and after them, and the evaluations between."""
    seen = []

    def after_generation(run):
        seen.append((run.population.x.copy(), run.nfev))

    def should_restart(run):
        after_generation(run)

    config = {"population": 6, "extras": [after_generation, should_restart]}
    if name == "epsilon":
        options = {"repair_chance": 1.0, "repair_steps": repair_steps, "generations": 1}
        config["constraint_handling"] = {"name": name, **options}
    else:
        config["extras"].append({"name": name, "chance": 1.0, "steps": repair_steps})
    diffolve.minimize(sph, bounds, constraints=constraints, config=config, budget=200, seed=1)
    (before, start), (after, end) = seen[1:3]
    return before, after, end - start


def test_repair_projects_onto_a_plane_and_ignores_inequalities_that_hold(repaired):
    normal = np.array([1.0, 0.1, -0.2])
    constraints = [LinearConstraint(normal, 1, 1), lambda x: x[1] - 100]
    before, after, cost = repaired(constraints, [(-5, 5)] * 3, repair_steps=1)
    expected = [x - normal * (normal @ x - 1) / (normal @ normal) for x in before]
    assert after == pytest.approx(np.clip(expected, -5, 5), abs=1e-5)
    assert cost == 6 * (3 + 1)


@pytest.mark.parametrize("steps", [1, 3])
def test_repair_takes_newton_steps(repaired, steps):
    x, after, cost = repaired([lambda x: x[0] ** 2 - 1], [(3, 900)], repair_steps=steps)
    for _ in range(steps):
        x = np.maximum(x - (x**2 - 1) / (2 * x), 3)
    assert after == pytest.approx(x, rel=1e-5)
    assert cost == 6 * 2 * steps


def test_feasible_members_are_not_repaired(repaired):
    before, after, cost = repaired([lambda x: x[0] - 9], B2)
    assert np.array_equal(before, after) and cost == 0


def test_a_repair_that_makes_things_worse_is_dropped(repaired):
    # Newton's method overshoots the root of a cube root, twofold.
    constraint = [lambda x: np.cbrt(abs(x[0]))]
    before, after, cost = repaired(constraint, [(-5, 5)], repair_steps=1)
    assert np.array_equal(before, after) and cost > 0


def test_the_budget_may_end_anywhere_in_a_repair():
    handling = {"name": "epsilon", "repair_chance": 1.0}
    config = {"population": 4, "constraint_handling": handling}
    for budget in range(8, 30):
        f, line = Recorded(), LinearConstraint([1, 1], 1, 1)
        diffolve.minimize(f, B2, constraints=line, config=config, budget=budget, seed=1)
        assert len(f.calls) == budget


def test_epsilon_without_repairs_is_its_level():
    def evaluated(handling):
        f, config = Recorded(), {"constraint_handling": handling, "extras": []}
        line = LinearConstraint([1, 1], 1, 1)
        diffolve.minimize(f, B2, constraints=line, config=config, budget=2000, seed=1)
        return f.points.tolist()

    level = evaluated("epsilon-level")
    assert evaluated({"name": "epsilon", "repair_chance": 0}) == level != evaluated("epsilon")


@pytest.mark.parametrize("repair", ["midpoint", "reflect", "reinitialize"])
def test_the_repairs_that_the_manual_advises_do_not_stick_to_a_bound(repair):
    """CEC 2006's g06, whose least value without its constraints is in a corner of the box."""
    result = diffolve.minimize(
        lambda x: ((x - [10, 20]) ** 3).sum(axis=1),
        [(13, 100), (0, 100)],
        constraints=[
            lambda x: 100 - ((x - 5) ** 2).sum(axis=1),
            lambda x: ((x - [6, 5]) ** 2).sum(axis=1) - 82.81,
        ],
        config={
            "preset": "DE/rand/1/bin",
            "constraint_handling": "epsilon-level",
            "repair": repair,
        },
        vectorized=True,
        budget=20_000,
        seed=1,
    )
    assert result.feasible
    assert result.fun == pytest.approx(-6961.814, abs=1e-3)
