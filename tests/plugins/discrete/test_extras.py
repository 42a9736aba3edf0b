"""The local search for discrete variables."""

import csv
import itertools

import numpy as np
import pytest

from diffolve import Choice, Integer, Optimizer, Permutation, Real, Simplex, minimize
from support.runs import B2, assert_same_run, sph
from support.spaces import SPACE, loss

ALONE = {"preset": "DE/rand/1/bin", "extras": ["anneal"]}


def neighbours(kind, start):
    """All that is proposed around `start`, where every other point fails."""
    config = {**ALONE, "population": 100}
    optimizer, seen = Optimizer({"v": kind}, x0=[start], config=config, seed=1), set()
    while optimizer.nfev < 200:
        x = optimizer.ask()
        if len(x) <= 16:  # or it is a generation
            seen |= {*map(tuple, x.tolist())}
        optimizer.tell(np.where((x == start).all(axis=1), 0.0, np.nan))
    return seen


def test_an_order_has_a_stretch_reversed_or_rotated_or_two_items_swapped():
    start, allowed = [3, 0, 7, 5, 1, 6, 2, 4], set()
    for i, j in itertools.combinations(range(8), 2):
        inner = start[i : j + 1]
        forms = [inner[::-1], [inner[-1], *inner[1:-1], inner[0]]]
        forms += [inner[k:] + inner[:k] for k in range(1, len(inner))]
        allowed |= {(*start[:i], *form, *start[j + 1 :]) for form in forms}
    seen = neighbours(Permutation(8), start)
    assert seen <= allowed and len(seen) > 0.4 * len(allowed)


@pytest.mark.parametrize("kind", [Choice(range(4), shape=10), Integer(0, 1, shape=10)])
def test_one_value_changes_or_two_are_exchanged(kind):
    start = np.array([0, 1, 1, 0, 1, 0, 0, 1, 1, 0])
    changes = [(np.count_nonzero(x - start), sorted(x)) for x in neighbours(kind, start)]
    assert {count for count, _ in changes} == {1, 2}
    assert all(values == sorted(start) for count, values in changes if count == 2)


def test_a_tour_of_points_on_a_circle_goes_round_it():
    points = np.exp(2j * np.pi * np.random.default_rng(0).permutation(20) / 20)

    def length(p):
        return abs(points[p["v"]] - points[np.roll(p["v"], 1, axis=1)]).sum(axis=1)

    space = {"v": Permutation(20)}
    result = minimize(length, space, config="auto", vectorized=True, budget=4000, seed=1)
    assert result.fun == pytest.approx(40 * np.sin(np.pi / 20))


@pytest.mark.parametrize("asynchronous", [False, 4])
def test_a_knapsack_is_filled_as_dynamic_programming_does(asynchronous):
    weights, values = np.random.default_rng(0).integers(10, 100, (2, 22))
    best = np.zeros(501)
    for weight, value in zip(weights, values, strict=True):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + value)
    result = minimize(
        lambda x: -(x @ values),
        Integer(0, 1, shape=22),
        constraints=lambda x: x @ weights - 500,
        config=ALONE,
        asynchronous=asynchronous,
        budget=4000,
        seed=1,
    )
    assert result.feasible and result.fun == -best[-1]


def test_a_sparse_simplex_holds_the_best_entries_in_the_best_shares():
    risks = np.random.default_rng(0).uniform(1, 9, 25)
    held = np.where(risks <= np.sort(risks)[2], 1 / risks, 0)
    space = Simplex(25, at_most=3)
    result = minimize(lambda w: w**2 @ risks, space, config="auto", budget=4000, seed=1)
    assert result.x == pytest.approx(held / held.sum(), abs=1e-4)


def test_no_scale_of_the_objective_or_a_constraint_changes_its_course():
    def run(scale):
        call = {"constraints": lambda p: (p["plate"] - 0.45) / scale, "budget": 1000, "seed": 1}
        return minimize(lambda p: scale * loss(p), SPACE, config=ALONE, **call)

    np.testing.assert_array_equal(run(1).population, run(2.0**-200).population)


@pytest.mark.parametrize("bounds", [B2, [Simplex(3), Integer(2, 2)]])
def test_it_is_idle_without_discrete_variables(bounds):
    runs = [minimize(sph, bounds, config=c, budget=500, seed=1) for c in (ALONE, ALONE["preset"])]
    assert_same_run(*runs)


@pytest.mark.parametrize(
    "space, least, most",
    [
        ({"v": Permutation(40)}, 0.7, 0.86),
        ({"v": Choice([0, 1]), "x": Real(0, 1, shape=5)}, 0, 0.03),
    ],
)
def test_its_share_goes_by_how_discrete_the_problem_is(tmp_path, space, least, most):
    def objective(p):
        return np.sum(np.diff(np.hstack([*p.values()])) ** 2)

    minimize(objective, space, config=ALONE, budget=2000, seed=1, record=tmp_path / "r.csv")
    with open(tmp_path / "r.csv") as stream:
        sources = [row["source"] for row in csv.DictReader(stream)]
    assert least < sources.count("anneal") / 2000 < most


@pytest.mark.parametrize("value", [0.0, np.nan, np.inf, -np.inf, 1.7e308])
def test_plateaus_and_failures_end_with_the_budget(value):
    def objective(p):
        return value if p["v"][0] else -1e308 * p["n"]

    space = {"v": Permutation(3), "n": Integer(0, 1)}
    call = {"constraints": lambda p: value if p["n"] else -1, "budget": 600, "seed": 1}
    assert minimize(objective, space, config=ALONE, **call).nfev == 600


@pytest.mark.parametrize("asynchronous", [False, 3])
def test_a_run_that_is_loaded_at_every_step_is_the_same(tmp_path, asynchronous):
    def run(reload):
        optimizer = Optimizer(SPACE, config=ALONE, budget=200, seed=1, asynchronous=asynchronous)
        while not optimizer.done:
            points = [*map(optimizer.params, optimizer.ask())]
            optimizer.tell([*map(loss, points)], [[p["plate"] - 0.45] for p in points])
            if reload and (not asynchronous or optimizer.nfev % 10 == 0):
                optimizer.save(tmp_path / "run")
                optimizer = Optimizer.load(tmp_path / "run")
        return optimizer.result()

    assert_same_run(run(True), run(False))


def test_revive_finds_a_share_that_no_small_step_in_its_coordinate_would():
    def proposed(at_most):
        config = {**ALONE, "extras": ["revive"], "population": 4}
        optimizer = Optimizer(
            Simplex(4, at_most=at_most), x0=[0.5, 0, 0.5, 0], config=config, seed=1
        )
        optimizer.tell(np.arange(len(optimizer.ask())))
        return optimizer.ask()

    assert sorted((proposed(3) > 0).tolist()) == [[1, 0, 1, 1], [1, 1, 1, 0]]
    assert proposed(3)[:, [0, 2]] == pytest.approx(0.5, rel=0.01)
    assert len(proposed(2)) == 4  # there is no room, so this is a generation
