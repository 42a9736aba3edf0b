import pytest
from scipy import stats

import diffolve
from diffolve_classic.control import Dither
from support.scenes import assert_alike


def test_dither_draws_one_uniform_F(rng):
    drawn = [Dither(low=0.3, high=0.8, CR=0.2).control(rng) for _ in range(1000)]
    assert_alike([params["F"] for params in drawn], stats.uniform(0.3, 0.5).cdf)
    assert {params["CR"] for params in drawn} == {0.2}


def test_a_reversed_interval_is_refused():
    with pytest.raises(diffolve.ConfigError, match="low must be at most high"):
        diffolve.Config({"control": {"name": "dither", "low": 0.9, "high": 0.5}})
