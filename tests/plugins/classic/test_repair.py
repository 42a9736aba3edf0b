import numpy as np
import pytest
from scipy import stats

from diffolve_classic.repair import Bounce, Midpoint, Parent, Project, Reflect, Reinitialize, Wrap
from support.scenes import assert_alike, points, scene

BOUNDS = [(-1, 2), (10, 11), (-5, -3)]
RUN = scene(bounds=BOUNDS)
LOW, HIGH, WIDTH = RUN.lower, RUN.upper, RUN.box.width
_draws = np.random.default_rng(0)
PARENTS = points(LOW + WIDTH * _draws.random((1000, 3)))
MUTANTS = PARENTS.x + WIDTH * _draws.normal(size=(1000, 3))
OUTSIDE = RUN.box.outside(MUTANTS)

REPAIRS = {
    "reflect": lambda run, x, parents, rng: Reflect().repair(run, x),
    "wrap": lambda run, x, parents, rng: Wrap().repair(run, x),
    "midpoint": lambda run, x, parents, rng: Midpoint().repair(run, x, parents),
    "parent": lambda run, x, parents, rng: Parent().repair(run, x, parents),
    "project": lambda run, x, parents, rng: Project().repair(run, x, parents),
    "reinitialize": lambda run, x, parents, rng: Reinitialize().repair(run, x, rng),
    "bounce": Bounce().repair,
}
RULES = {
    "reflect": lambda v, x, bound, other: 2 * bound - v,
    "wrap": lambda v, x, bound, other: other + (v - bound),
    "midpoint": lambda v, x, bound, other: (x + bound) / 2,
    "parent": lambda v, x, bound, other: x,
}


@pytest.mark.parametrize("name", RULES)
def test_rule_for_each_coordinate(name):
    expected = MUTANTS.copy()
    for (i, j), v in np.ndenumerate(MUTANTS):
        while not LOW[j] <= v <= HIGH[j]:
            v = RULES[name](v, PARENTS.x[i, j], *(BOUNDS[j] if v < LOW[j] else BOUNDS[j][::-1]))
        expected[i, j] = v
    repaired = REPAIRS[name](RUN, MUTANTS, PARENTS, None)
    np.testing.assert_allclose(repaired, expected, atol=1e-12)


def test_project_stops_at_the_first_bound():
    repaired = Project().repair(RUN, MUTANTS, PARENTS)
    for x, v, u in zip(PARENTS.x, MUTANTS, repaired, strict=True):
        a = min(1, *(((HIGH if v[j] > x[j] else LOW)[j] - x[j]) / (v[j] - x[j]) for j in range(3)))
        np.testing.assert_allclose(u, x + a * (v - x), atol=1e-12)


def test_project_ignores_rounding_in_a_fixed_variable():
    run = scene(bounds=[(0, 1), (0.3, 0.3)])
    repaired = Project().repair(run, np.array([[0.9, 0.1 + 0.2]]), points([[0.5, 0.3]]))
    assert repaired.tolist() == [[0.9, 0.3]]


def test_reinitialize_is_uniform_on_the_range(rng):
    shares = (Reinitialize().repair(RUN, MUTANTS, rng) - LOW) / WIDTH
    assert_alike(shares[OUTSIDE], stats.uniform.cdf)


def test_bounce_is_uniform_from_parent_to_bound(rng):
    steps = Bounce().repair(RUN, MUTANTS, PARENTS, rng) - PARENTS.x
    shares = steps / (np.where(MUTANTS < LOW, LOW, HIGH) - PARENTS.x)
    assert_alike(shares[OUTSIDE], stats.uniform.cdf)


@pytest.mark.parametrize("name", REPAIRS)
def test_what_is_inside_stays_bit_for_bit(name, rng):
    stays = ~OUTSIDE.any(axis=1) if name == "project" else ~OUTSIDE
    assert (REPAIRS[name](RUN, MUTANTS, PARENTS, rng)[stays] == MUTANTS[stays]).all()


@pytest.mark.parametrize("name", REPAIRS)
def test_extreme_boxes(name, rng):
    run = scene(bounds=[(-1e300, 1e300), (0.1, 0.1), (0, 5e-324), (1, 1 + 2e-16)])
    parents = points(run.box.from_unit(rng.random((200, 4))))
    mutants = rng.normal(size=(200, 4)) * 10.0 ** rng.integers(-320, 304, (200, 4))
    assert run.box.contains(REPAIRS[name](run, mutants, parents, rng))
