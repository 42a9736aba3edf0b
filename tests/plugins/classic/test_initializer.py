import numpy as np
import pytest
from scipy import stats

import diffolve
from diffolve_classic.initializer import Gaussian, Halton, LatinHypercube, Opposition, Sobol
from support.scenes import assert_alike, scene

RUN = scene(bounds=[(-3, 5), (10, 11)])


def shares(part, size, rng):
    return (part.initialize(RUN, size, rng) - RUN.lower) / RUN.box.width


def test_latin_hypercube_has_one_point_in_each_stratum(rng):
    strata = (shares(LatinHypercube(), 37, rng) * 37).astype(int)
    assert sorted(strata[:, 0]) == sorted(strata[:, 1]) == list(range(37))
    assert (strata[:, 0] != strata[:, 1]).any()


@pytest.mark.parametrize(
    ("part", "grid"), [(Sobol(), (8, 8)), (Sobol(), (2, 32)), (Halton(), (8, 9))]
)
def test_a_sequence_has_one_point_in_each_cell(part, grid, rng):
    size = grid[0] * grid[1]
    drawn = shares(part, size + 5, rng)
    assert len(drawn) == size + 5
    assert len({(int(a * grid[0]), int(b * grid[1])) for a, b in drawn[:size]}) == size


@pytest.mark.parametrize("part", [LatinHypercube(), Sobol(), Halton()])
def test_each_call_is_new_and_follows_from_the_saved_state(part, rng):
    state = rng.bit_generator.state
    first, second = shares(part, 8, rng), shares(part, 8, rng)
    rng.bit_generator.state = state
    assert (shares(part, 8, rng) == first).all()
    assert (first != second).all()


@pytest.mark.parametrize(("name", "dim"), [("sobol", 21_202), ("halton", 1001)])
def test_too_many_variables_are_refused(name, dim):
    with pytest.raises(diffolve.ConfigError, match=f"at most {dim - 1:,} variables"):
        diffolve.Optimizer([(0, 1)] * dim, config={"initializer": name})


@pytest.mark.parametrize(("part", "deviation"), [(Gaussian(), 1 / 6), (Gaussian(deviation=1), 1)])
def test_gaussian_is_a_truncated_normal(part, deviation, rng):
    law = stats.truncnorm(-0.5 / deviation, 0.5 / deviation, 0.5, deviation)
    assert_alike(shares(part, 5000, rng), law.cdf)


def test_opposition_adds_the_opposites(rng):
    x = Opposition().initialize(RUN, 500, rng)
    np.testing.assert_allclose(x[500:], [RUN.lower + RUN.upper - point for point in x[:500]])
    assert_alike(x[:500, 0], stats.uniform(-3, 8).cdf)


def test_opposition_keeps_the_better_half():
    optimizer = diffolve.Optimizer([(0, 1)], config={"initializer": "opposition", "population": 6})
    values = optimizer.ask()[:, 0]
    optimizer.tell(values)
    assert len(values) == 12
    assert sorted(optimizer.result().population[:, 0]) == sorted(values)[:6]
