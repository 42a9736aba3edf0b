"""The slot `neighbourhood`, and the donors that it gives to a mutation."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import diffolve
from diffolve import Box, ConfigError, Donors, Optimizer, PluginError, hookimpl
from diffolve.authoring.donors import GroupedDonors, ListedDonors
from support.scenes import assert_chances, points, scene

BOUNDS = [(-5, 5)] * 3
LABELS = np.array([7, -2, 7, 7, -2, -2, 7, -2, 7])
TABLE = (np.arange(9)[:, None] + [4, 1, 7]) % 9
FORMS = {
    "everyone": (Donors, lambda row: [other for other in range(9) if other != row]),
    "table": (
        lambda run, targets, rng: ListedDonors(run, targets, rng, TABLE[targets]),
        lambda row: TABLE[row].tolist(),
    ),
    "labels": (
        lambda *arguments: GroupedDonors(*arguments, LABELS),
        lambda row: [i for i in range(9) if LABELS[i] == LABELS[row] and i != row],
    ),
}


def sphere(x):
    return x @ x


def never(x):
    raise AssertionError("the run should have been refused")


def run_with(objective=sphere, **config):
    return diffolve.minimize(objective, BOUNDS, config=config, budget=600, seed=1)


@pytest.mark.parametrize("form", FORMS)
def test_donors_are_uniform_among_the_neighbours(form):
    rng, (make, neighbours) = np.random.default_rng(1), FORMS[form]
    donors = make(scene(points(np.eye(9))), np.tile([0, 4, 8], 2000), rng)
    distinct, free = donors.draw(2), donors.draw(2, distinct=False)
    for place, row in enumerate([0, 4, 8]):
        assert_chances(distinct.T[place::3], dict.fromkeys(permutations(neighbours(row), 2), 1))
        assert_chances(free[:, place::3].ravel(), dict.fromkeys([row, *neighbours(row)], 1))
    assert_chances(donors.everyone.draw(1)[0, ::3], dict.fromkeys(range(1, 9), 1))


@pytest.mark.parametrize("form", FORMS)
@given(st.integers(0, 99), st.lists(st.integers(0, 8), min_size=1), st.booleans())
def test_best_and_nearest_agree_with_loops(form, seed, targets, periodic):
    rng, (make, neighbours) = np.random.default_rng(seed), FORMS[form]
    widths, rings = np.array([1.0, 300.0]), np.array([False, periodic])
    x, f, violation = rng.random((9, 2)) * widths, rng.random(9), rng.integers(2, size=9)
    box = Box(np.zeros(2), widths, np.zeros(2, bool), periodic=rings)
    donors = make(scene(points(x, f, violation), box=box), np.array(targets), rng)

    def distance(a, b):
        gaps = abs(x[a] - x[b]) / widths
        return np.hypot(*np.where(rings, np.minimum(gaps, 1 - gaps), gaps))

    best = [min([t, *neighbours(t)], key=lambda i: (violation[i], f[i])) for t in targets]
    assert donors.best().tolist() == best
    nearest = [min(neighbours(t), key=lambda i: distance(t, i)) for t in targets]
    assert donors.nearest().tolist() == nearest


def test_a_row_is_never_its_own_neighbour_among_equal_points():
    x = np.repeat([[1.0, 1.0], [2.0, 2.0]], 20, axis=0)
    found = diffolve.nearest_others(scene(points(x)).box, x, np.arange(40), 5)
    for row, others in enumerate(found.tolist()):
        assert len({*others} - {row}) == 5
        assert (x[others] == x[row]).all()


def old_style(run, targets, F, rng):
    x = run.population.x
    base, plus, minus = x[diffolve.distinct_donors(rng, len(x), targets, 3)]
    return base + F * (plus - minus)


def new_style(run, F, donors):
    base, plus, minus = run.population.x[donors.draw(3)]
    return base + F * (plus - minus)


@pytest.mark.parametrize("update", ["deferred", "random"])
def test_with_everyone_donors_are_those_that_a_mutation_would_draw_itself(update):
    old, new = (run_with(mutation=each, update=update) for each in (old_style, new_style))
    np.testing.assert_array_equal(old.population, new.population)


@pytest.mark.parametrize(
    ("mutation", "named"),
    [
        (old_style, "mutation '.*old_style'"),
        ({"name": "pool", "parts": ["rand", "current-to-pbest"]}, r"parts\[1\] 'current-to-pbest'"),
    ],
)
def test_a_mutation_without_donors_is_refused_by_name(mutation, named):
    with pytest.raises(ConfigError, match=f"{named}.*`donors`.*neighbourhood 'ring'"):
        run_with(never, mutation=mutation, neighbourhood="ring")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"neighbourhood": {"name": "ring", "radius": 1}}, "3 donors.*radius must be at least 2"),
        ({"neighbourhood": {"name": "nearest", "size": 2}}, "3 donors.*size must be at least 3"),
        ({"neighbourhood": "islands", "population": 15}, "15 members.*at least 16"),
        ({"neighbourhood": "ring", "mutation.pairs": 2}, "40 members.*at least 60"),
    ],
)
def test_too_few_donors_are_refused_before_any_evaluation(config, message):
    with pytest.raises(ConfigError, match=message):
        run_with(never, **config)


@pytest.mark.parametrize("neighbourhood", [{"name": "ring", "radius": 1}, "islands"])
def test_a_mutation_that_declares_no_need_is_refused_when_it_draws_too_many(neighbourhood):
    with pytest.raises(ConfigError, match=r"new_style.*3 donors.*only 2 neighbours"):
        run_with(mutation=new_style, neighbourhood=neighbourhood, population=12)


def test_a_shrinking_population_keeps_enough_members_on_each_island():
    result = run_with(population="linear", neighbourhood="islands", preset="DE/rand/2/bin")
    assert len(result.population) == 4 * 6


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda t: np.ones((len(t), 3)), "whole numbers"),
        (lambda t: np.zeros(3, int), r"shape \(3,\)"),
        (lambda t: t[:, None] + [1, 2, 3], "rows from 1 to 42"),
        (lambda t: (t[:, None] + [0, 1, 2]) % 40, "its own neighbour"),
        (lambda t: (t[:, None] + [1, 1, 2]) % 40, "twice"),
    ],
)
def test_a_wrong_answer_names_the_neighbourhood(answer, message):
    def faulty(targets):
        return answer(targets)

    with pytest.raises(PluginError, match=f"^neighbourhood '.*faulty.*{message}"):
        run_with(neighbourhood=faulty)


def test_a_wrapper_may_restrict_the_donors():
    @diffolve.component
    class Halves:
        @hookimpl(wrapper=True)
        def choose_neighbours(self, run):
            yield
            return np.arange(40) // 20

    two_islands = {"name": "islands", "count": 2, "migrants": 0}
    wrapped, apart = run_with(extras=[Halves]), run_with(extras=[], neighbourhood=two_islands)
    np.testing.assert_array_equal(wrapped.population, apart.population)


def test_migrants_keep_their_values_and_columns_and_cost_nothing():
    seen = []

    def choose_migrants(run):
        seen.append(run.population.copy())
        return np.roll(np.arange(40), 1)

    def should_stop(run):
        seen.append(run.population.copy())
        return "enough" if run.generation else None

    config = {"control": "jde", "extras": [choose_migrants], "stopping": [should_stop]}
    result = diffolve.minimize(sphere, BOUNDS, constraints=[np.sum], config=config, seed=1)
    _, before, after = seen
    assert result.nfev == 80
    for name in ("x", "f", "key", "violation"):
        np.testing.assert_array_equal(getattr(after, name), np.roll(getattr(before, name), 1, 0))
    np.testing.assert_array_equal(after.columns["F"], np.roll(before.columns["F"], 1, 0))


@pytest.mark.parametrize("sources", [np.arange(39), np.arange(40) - 1])
def test_wrong_migrants_are_named(sources):
    def choose_migrants():
        return sources

    with pytest.raises(PluginError, match="choose_migrants returned"):
        run_with(extras=[choose_migrants])


def test_a_checkpoint_of_another_neighbourhood_is_refused(tmp_path):
    Optimizer(BOUNDS, config={"neighbourhood": "ring"}, seed=1).save(tmp_path / "run")
    assert Optimizer.load(tmp_path / "run").config.algorithm["neighbourhood"] == {"name": "ring"}
    with pytest.raises(ConfigError, match="neighbourhood"):
        Optimizer.load(tmp_path / "run", {"neighbourhood": "islands"})
