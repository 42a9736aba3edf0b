import numpy as np
import pytest
from scipy import stats

from diffolve_classic.crossover import Arithmetic, Exponential
from support.scenes import assert_alike, assert_chances, points, scene


@pytest.mark.parametrize("CR", [0.0, 0.6, 1.0])
def test_exponential_takes_a_cyclic_run(CR, rng):
    n, d = 5000, 5
    chances = {}
    for start in range(d):
        mask, reached = [0.0] * d, 1.0
        for step in range(d):
            mask[(start + step) % d] = 1.0
            if ends_here := reached * (1 - CR if step < d - 1 else 1):
                chances[tuple(mask)] = chances.get(tuple(mask), 0) + ends_here
            reached *= CR
    parents, mutants = points(np.zeros((n, d))), np.ones((n, d))
    assert_chances(Exponential().crossover(parents, mutants, np.full((n, 1), CR), rng), chances)


def test_arithmetic_is_uniform_on_the_segment(rng):
    parents, mutants = points(rng.random((1000, 4))), 2 + rng.random((1000, 4))
    trials = Arithmetic().crossover(scene(), parents, mutants, rng)
    shares = (trials - parents.x) / (mutants - parents.x)
    assert np.ptp(shares, axis=1).max() < 1e-12
    assert_alike(shares[:, 0], stats.uniform.cdf)
