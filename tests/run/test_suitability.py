"""With several objectives, each registered part either works or is refused by name at once."""

import inspect

import numpy as np
import pytest

from diffolve import ConfigError, Integer, Optimizer
from diffolve.hookspecs import SLOTS
from support.catalogue import for_any_run

ENTRIES = [entry for kind in (*SLOTS, "presets") for entry in for_any_run(kind)]
ON_VALUES = {"trigonometric", "current-to-ptop", "ordered", "restart", "migration"}
ON_VALUES |= {"confirmed", "consensus"}
"""They would run, but on standings in place of values."""


def started(config):
    bounds = [(-2, 2), (-2, 2), Integer(-2, 2)]
    return Optimizer(bounds, objectives=2, size=10, config=config, budget=600, seed=1)


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: f"{entry.kind} {entry.name}")
@pytest.mark.slow
def test_it_finds_the_front_or_is_refused(entry):
    is_preset = entry.kind == "presets"
    try:
        base = {"preset": "jde", "population": 30}
        optimizer = started(entry.name if is_preset else base | {entry.kind: entry.name})
    except ConfigError as refusal:
        assert "needs one value" in str(refusal) and (
            is_preset or f"'{entry.name}'" in str(refusal)
        )
        return
    assert entry.name not in ON_VALUES
    assert is_preset or "run.best" not in inspect.getsource(entry.load())
    while not optimizer.done:
        x = optimizer.ask()
        f = np.column_stack([((x - 1) ** 2).sum(axis=1), ((x + 1) ** 2).sum(axis=1)])
        optimizer.tell(np.where(x[:, :1] > 1.5, np.nan, f), x[:, 1:2] - 1.5)
    front = optimizer.result()
    assert len(front) == 10 and np.sqrt(front.fun).sum(axis=1).mean() < 4.2  # 3.46 at the best


def test_spread_is_refused_only_where_it_looks_at_values():
    started({"stopping": "spread"})
    with pytest.raises(ConfigError, match="'spread'.* needs one value"):
        started({"stopping": {"name": "spread", "value_tolerance": 0.1}})
