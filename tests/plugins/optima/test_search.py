"""The preset `optima` on problems whose minima are known."""

import itertools

import numpy as np
import pytest
from scipy.optimize import NonlinearConstraint
from scipy.spatial.distance import cdist

import diffolve
from diffolve import Choice, ConfigError, Integer, Permutation, Real, Simplex

HIMMELBLAU = [(3, 2), (-2.805118, 3.131313), (-3.779310, -3.283186), (3.584428, -1.848127)]
SQUARE = [(-5, 5)] * 2


def himmelblau(x):
    return (x[:, 0] ** 2 + x[:, 1] - 11) ** 2 + (x[:, 0] + x[:, 1] ** 2 - 7) ** 2


def radius(x):
    return np.sqrt((x**2).sum(axis=1))


def rastrigin(x):
    return (x * x + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)


def turned(x):
    d = x.shape[1]
    return (x - 0.3) @ np.linalg.qr(np.random.default_rng(d).normal(size=(d, d)))[0]


def ellipsoid(x):
    return turned(x) ** 2 @ np.geomspace(1, 1e6, x.shape[1])


def search(f, bounds=SQUARE, budget=3000, seed=0, **settings):
    return diffolve.optima(f, bounds, budget=budget, seed=seed, vectorized=True, **settings)


def assert_are(x, minima, tolerance=1e-5):
    assert len(x) == len(minima)
    assert cdist(minima, x).min(axis=1).max() < tolerance


@pytest.mark.parametrize("budget", [600, 5000])
def test_each_minimum_is_reported_once(budget):
    found = search(himmelblau, budget=budget)
    assert_are(found.x, HIMMELBLAU)
    assert found.fun.max() < 1e-12
    assert not found.valley.any()


@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e30, 0), (1, 1e6)])
def test_the_units_of_the_objective_do_not_matter(scale, shift):
    assert_are(search(lambda x: scale * himmelblau(x) + shift).x, HIMMELBLAU, 1e-4)


@pytest.mark.parametrize(("scale", "shift"), [((1e-12, 1e9), 0), ((1, 1), 1e7)])
def test_the_units_of_the_variables_do_not_matter(scale, shift):
    bounds = [(shift - 5 * each, shift + 5 * each) for each in scale]
    found = search(lambda x: himmelblau((x - shift) / scale), bounds)
    assert_are((found.x - shift) / scale, HIMMELBLAU)


BOWLS = {
    "ill-conditioned": ellipsoid,
    "with an offset": lambda x: ellipsoid(x) + 1e8,
    "very flat": lambda x: ((x - 0.3) ** 8).sum(axis=1),
    "flat to the last bit": lambda x: ((x - 0.3) ** 8).sum(axis=1) + 1,
    "with kinks": lambda x: abs(turned(x)).sum(axis=1),
    "with a cusp": lambda x: np.sqrt(radius(x - 0.3)),
    "in single precision": lambda x: (ellipsoid(x) + 1).astype(np.float32),
    "rounded": lambda x: (radius(x - 0.3) ** 2).round(4),
}


@pytest.mark.parametrize("name", BOWLS)
def test_one_bowl_gives_one_optimum(name):
    found = search(BOWLS[name], budget=6000)
    assert_are(found.x, [(0.3, 0.3)], 0.02)
    assert not found.valley.any()


def test_close_minima_are_both_found():
    found = search(lambda x: np.minimum(radius(x - 1), radius(x - 1.001)) ** 2, budget=10_000)
    assert_are(found.x, [(1, 1), (1.001, 1.001)])


def test_a_regular_grid_is_not_merged():
    found = search(lambda x: (np.sin(np.pi * x) ** 2).sum(axis=1), [(-2.4, 2.4)] * 2, 4000)
    assert_are(found.x, list(itertools.product(range(-2, 3), repeat=2)))
    assert not found.valley.any()


VALLEYS = {
    "a line": (lambda x: (x.sum(axis=1) - 1) ** 2, 2, 1),
    "a ring": (lambda x: (radius(x) - 2) ** 2, 2, 1),
    "a shell": (lambda x: (radius(x) - 2) ** 2 + 3, 4, 1),
    "two branches": (lambda x: (x[:, 0] * x[:, 1] - 1) ** 2, 2, 2),
    "a plateau": (lambda x: np.maximum(radius(x), 2), 2, 1),
    "a constant": (lambda x: np.zeros(len(x)), 2, 1),
    "a variable with no effect": (himmelblau, 3, 4),
}


@pytest.mark.parametrize("name", VALLEYS)
def test_a_valley_is_one_marked_point(name):
    f, d, count = VALLEYS[name]
    assert search(f, [(-5, 5)] * d, 8000).valley.tolist() == [True] * count


@pytest.mark.parametrize("other", [Real(0, 5), Real(0, 5, step=0.01)])
def test_a_valley_that_steps_cut_into_many_minima_is_pointed_out(other):
    found = search(lambda x: (x.prod(axis=1) - 2) ** 2, [Real(0, 5, step=0.01), other], 8000)
    assert found.conclusions["near_copies"] > len(found) / 2
    assert f"near copies: {found.conclusions['near_copies']} of them" in repr(found)


def test_minima_far_apart_or_on_one_step_are_no_near_copies():
    def close_wells(x):
        return (x[:, 0] ** 2 - 0.01) ** 2 + x[:, 1] ** 2

    for f, step, count in (himmelblau, 0.01, 4), (close_wells, 1, 2):
        found = search(f, [Real(-5, 5), Real(-5, 5, step=step)], 8000)
        assert (len(found), found.conclusions) == (count, {})


def test_a_high_plateau_is_no_minimum_and_joins_no_wells():
    found = search(lambda x: np.minimum(radius(x - 2), radius(x + 2)).clip(max=1) ** 2, budget=8000)
    assert_are(found.x, [(2, 2), (-2, -2)])


def test_a_start_on_a_saddle_is_not_reported():
    found = search(lambda x: x[:, 0] * x[:, 1] + (x**4).sum(axis=1), [(-1, 1)] * 2, x0=[0, 0])
    assert_are(found.x, [(0.5, -0.5), (-0.5, 0.5)])


def test_a_point_of_inflection_is_not_reported():
    assert_are(search(lambda x: x[:, 0] ** 3 + x[:, 1] ** 2, [(-1, 1)] * 2).x, [(-1, 0)])


def test_size_keeps_the_best_local_minima():
    found = search(rastrigin, [(-3.4, 3.4)] * 2, 6000, size=5)
    assert_are(found.x, [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)], 0.01)
    assert (np.diff(found.fun) >= 0).all()


@pytest.mark.parametrize(("within", "count"), [(0.5, 1), (1.5, 5), (2.5, 9)])
def test_within_keeps_those_near_the_best(within, count):
    assert len(search(rastrigin, [(-3.4, 3.4)] * 2, 6000, within=within).x) == count


def test_the_floors_of_rugged_funnels_are_found():
    def f(x):
        return np.minimum(rastrigin(2 * turned(x - 2)), rastrigin(2 * turned(x + 2)))

    found = search(f, budget=30_000, within=1e-6)
    assert_are(found.x, [(2.3, 2.3), (-1.7, -1.7)])


def test_minima_on_bounds_count():
    corners = list(itertools.product((-5, 5), repeat=2))
    assert_are(search(lambda x: -(radius(x - 0.1) ** 2)).x, corners)


def test_minima_on_a_constraint_count():
    found = search(lambda x: x**2 @ [1, 2], constraints=lambda x: 1 - radius(x) ** 2)
    assert_are(found.x, [(1, 0), (-1, 0)])
    assert (radius(found.x) >= 1).all()


def test_maxima_along_an_equality_are_not_reported():
    circle = NonlinearConstraint(lambda x: radius(x) ** 2, 2, 2)
    found = search(lambda x: x[:, 0] * x[:, 1], constraints=circle)
    assert_are(found.x, [(1, -1), (-1, 1)])


def test_failed_regions_hide_no_other_minima():
    found = search(lambda x: np.where(abs(x[:, 0]) < 1, np.nan, himmelblau(x)), within=1e-6)
    assert_are(found.x, HIMMELBLAU)


def test_a_minimum_at_the_seam_of_a_periodic_variable_is_one():
    found = search(lambda x: -np.cos(3 * x[:, 0]), [Real(0, 2 * np.pi, periodic=True)], 1000)
    assert sorted((found.x[:, 0] * 1.5 / np.pi).round(5) % 3) == [0, 1, 2]


def test_a_log_scale_gives_each_decade_its_minimum():
    found = search(lambda x: np.sin(np.pi * np.log10(x[:, 0])) ** 2, [Real(5e-4, 2e3, log=True)])
    assert_are(np.log10(found.x), np.arange(-3, 4)[:, None])


def test_whole_minima_match_a_plain_loop():
    table = np.random.default_rng(0).random(40)
    minima = []
    for n in range(40):
        if all(table[n] < table[m] for m in (n - 1, n + 1) if 0 <= m < 40):
            minima.append([n])
    assert_are(search(lambda x: table[x[:, 0].astype(int)], [Integer(0, 39)]).x, minima)


def test_a_wide_whole_range_is_crossed():
    found = search(lambda x: radius(x - 777), [Integer(-(10**6), 10**6)] * 2)
    assert_are(found.x, [(777, 777)])


def test_a_whole_step_is_judged_after_the_real_variables_have_followed():
    def f(x):
        return 100 * (x[:, 0] - x[:, 1]) ** 2 + (x[:, 1] ** 2 - 9) ** 2

    assert_are(search(f, [(-6, 6), Integer(-5, 5)]).x, [(3, 3), (-3, -3)])


def test_x0_leads_to_a_needle_that_no_sample_hits():
    def f(x):
        return radius(x) ** 2 / 50 - 0.1 * np.exp(-((radius(x - 4) / 0.002) ** 2))

    assert_are(search(f, x0=[4.001, 4]).x, [(0, 0), (4, 4)])


@pytest.mark.parametrize(("budget", "least"), [(2000, 25), (9000, 100)])
def test_many_starts_are_finished_in_turn(budget, least):
    minima = [*itertools.product((np.arange(-4, 6) - 0.25) * 0.4 * np.pi, repeat=2)]
    found = search(lambda x: np.sin(5 * x).sum(axis=1), [(-6, 6.5)] * 2, budget, x0=minima)
    assert len(found) >= least
    assert cdist(minima[:20], found.x).min(axis=1).max() < 1e-5


def test_a_budget_that_finishes_no_descent_gives_the_best_point_unpolished():
    result = diffolve.minimize(himmelblau, SQUARE, config="optima", budget=40, vectorized=True)
    table = result.conclusions["optima"]
    assert np.array_equal(table["x"], [result.x])
    assert list(table["polished"]) == [False]


def test_batches_are_wide():
    sizes = []
    search(lambda x: sizes.append(len(x)) or himmelblau(x), budget=20_000)
    assert np.mean(sizes) > 20


def test_a_run_that_is_often_saved_and_loaded_ends_alike(tmp_path):
    def finish(saves):
        optimizer = diffolve.Optimizer([*SQUARE, Integer(0, 1)], optima=True, budget=2000, seed=0)
        steps = itertools.count()
        while not optimizer.done:
            x = optimizer.ask()
            optimizer.tell((radius(x[:, :2]) - 2) ** 2 + x[:, 2])
            if saves and next(steps) % 5 == 0:
                optimizer.save(tmp_path / "run")
                optimizer = diffolve.Optimizer.load(tmp_path / "run")
        return optimizer.result()

    assert finish(True).x.tobytes() == finish(False).x.tobytes()


@pytest.mark.parametrize("variable", [Choice(["a", "b"]), Permutation(3), Simplex(3)])
def test_variables_without_neighbours_are_refused_by_name(variable):
    with pytest.raises(ConfigError, match=f"hill-valley.*{type(variable).__name__}"):
        diffolve.optima(lambda params: 0.0, {"a": (0, 1), "b": variable})


def test_noise_is_refused():
    with pytest.raises(ConfigError, match="hill-valley.*noisy"):
        diffolve.minimize(sum, SQUARE, config="optima", noisy=True)


@pytest.mark.parametrize("within", [None, 1e-3])
def test_a_region_of_minus_infinity_is_one_valley(within):
    def pit(x):
        return -np.inf if x @ x < 1 else x @ x

    found = diffolve.optima(pit, [(-5, 5)] * 2, within=within, budget=4000, seed=0)
    assert found.fun.tolist() == [-np.inf] and found.valley.tolist() == [True]
