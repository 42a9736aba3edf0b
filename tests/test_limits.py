"""Input beyond a stated limit is refused before it costs time or memory."""

import tracemalloc

import numpy as np
import pytest

from diffolve import Config, ConfigError, Optimizer, limits, minimize
from support.runs import B2, never_called, sph


@pytest.mark.parametrize(
    ("bounds", "settings"),
    [
        (np.broadcast_to([0.0, 1.0], (limits.MAX_VARIABLES + 1, 2)), {}),
        ([(0, 1)] * 100, {"config": {"population": limits.MAX_COORDINATES // 100 + 1}}),
        (B2, {"config": {"population": 1e30}}),
        (B2, {"config": {"mutation": {"pairs": 10**9}}}),
        (B2, {"budget": limits.MAX_BUDGET + 1}),
    ],
)
def test_oversized_input_is_refused_without_allocating_it(bounds, settings):
    Config()
    tracemalloc.start()
    try:
        with pytest.raises(ConfigError):
            minimize(never_called, bounds, **settings)
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()


def test_bounds_from_an_iterator_are_not_read_far_past_the_limit():
    pairs = iter([(0, 1)] * (2 * limits.MAX_VARIABLES))
    with pytest.raises(ConfigError, match="at most"):
        Optimizer(pairs, config={"population": 4})
    assert next(pairs, None)


def test_a_file_is_read_up_to_the_limit_and_no_further(tmp_path):
    path = tmp_path / "big.toml"
    path.write_bytes(b"seed = 1\n".ljust(limits.MAX_FILE_BYTES, b"#"))
    assert Config(path).seed == 1
    path.write_bytes(b"seed = 1\n".ljust(limits.MAX_FILE_BYTES + 1, b"#"))
    with pytest.raises(ConfigError, match="limit"):
        Config(path)


def test_the_largest_budget_costs_nothing_up_front():
    config = {"stopping": {"name": "generations", "limit": 2}, "population": 10}
    assert minimize(sph, B2, config=config, budget=limits.MAX_BUDGET).nfev == 30
