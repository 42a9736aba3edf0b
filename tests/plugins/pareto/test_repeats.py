"""A front with discrete variables does not pay twice for a point."""

import moocore
import numpy as np
import pytest

import diffolve
from diffolve import Choice, Evaluation, Integer, Optimizer, Permutation, Real
from diffolve_pareto import repeats

WEIGHTS, *WORTHS = np.random.default_rng(32).integers(10, 100, (3, 20))
BITS, AIMS = [Integer(0, 1)] * 20, {"objectives": ["max", "max"], "vectorized": True}


def knapsack(x):
    return Evaluation(x @ np.transpose(WORTHS), inequalities=x @ WEIGHTS[:, None] - 656)


@pytest.fixture(scope="module")
def true_front():
    totals = np.zeros((1, 3))
    for item in zip(WEIGHTS, *WORTHS, strict=True):
        totals = np.vstack([totals, totals + item])
        totals = moocore.filter_dominated(totals[totals[:, 0] <= 656], maximise=[False, True, True])
    return {*map(tuple, moocore.filter_dominated(totals[:, 1:], maximise=True))}


@pytest.mark.parametrize("seed", range(4))
def test_nearly_all_of_a_knapsacks_front_is_found(true_front, seed):
    front = diffolve.pareto(knapsack, BITS, budget=5000, seed=seed, **AIMS)
    assert len(true_front) == 14 and len(true_front & {*map(tuple, front.fun)}) >= 12


def count_repeats(space, **settings):
    """The repeats among 400 evaluations, after the first members, which are drawn blindly."""
    seen = []

    def aims(p):
        seen.append(repr(p))
        total = sum(np.cumsum(value).sum() for value in p.values())
        return (total - 3) ** 2, (total - 9) ** 2

    diffolve.pareto(aims, space, objectives=2, budget=400, seed=1, **settings)
    return sum(seen[at] in seen[:at] for at in range(20, len(seen)))


WHOLE = {name: Integer(0, 7) for name in "abcd"}


@pytest.mark.parametrize(
    ("space", "settings"),
    [
        (WHOLE, {}),
        (WHOLE, {"asynchronous": 8}),
        (WHOLE, {"config": {"update": "immediate"}}),
        ({"order": Permutation(range(8))}, {}),
        ({"a": Choice([1, 5, 2]), "b": Real(0, 9, step=0.25), "c": Integer(0, 99)}, {}),
    ],
)
def test_no_trial_is_a_repeat(space, settings):
    assert count_repeats(space, **settings) == 0


def test_gde3_repeats_points_as_in_its_paper():
    assert count_repeats(WHOLE, config={"preset": "gde3", "population": 10}) > 100


def test_a_space_smaller_than_the_budget_is_found_whole():
    def aims(x):
        return x @ [1, 4], -x @ [1, 4]

    assert len(diffolve.pareto(aims, [Integer(0, 3)] * 2, objectives=2, budget=200, seed=1)) == 16


def test_a_front_on_a_grid_has_no_hole():
    def aims(x):
        return np.hstack([x**2, (x - 1000) ** 2])

    given = {"objectives": 2, "budget": 2000, "seed": 1, "vectorized": True}
    assert np.diff(diffolve.pareto(aims, [Integer(0, 1000)], **given).x[:, 0]).max() < 50


def test_the_memory_is_bounded():
    runs, tried = [], repeats.TriedPoints()

    def on_start(run):
        runs.append(run)

    Optimizer([Integer(0, 10**6)], config={"extras": [on_start]}).ask()
    for x in np.arange(150_000.0).reshape(15, -1, 1):
        tried.add(runs[0], x)
        assert 0 < len(tried.digests) <= 110_000


def test_a_resumed_run_remembers_its_points(tmp_path):
    given = {"budget": 600, "seed": 1, **AIMS}
    path, whole = tmp_path / "run", diffolve.pareto(knapsack, BITS, **given)
    diffolve.pareto(knapsack, BITS, checkpoint=path, callback=lambda f: f.nfev > 300, **given)
    assert np.array_equal(diffolve.pareto(knapsack, BITS, checkpoint=path, **given).x, whole.x)
