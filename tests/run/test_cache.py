"""The cache spares calls and changes nothing else."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import NonlinearConstraint

import diffolve
from diffolve.run import cache
from support.runs import B2, Recorded, assert_same_run, sph

GRID = {"integrality": [True, True], "budget": 2000, "seed": 1}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"vectorized": True},
        {"config": {"update": "immediate"}},
        {"constraints": [lambda x: 1 - x[0], NonlinearConstraint(lambda x: x[1], 2, 2)]},
    ],
)
def test_each_point_is_evaluated_once_and_the_run_is_the_same(settings):
    cached, plain = Recorded(), Recorded()
    result = diffolve.minimize(cached, B2, cache=True, **GRID, **settings)
    assert_same_run(result, diffolve.minimize(plain, B2, **GRID, **settings))
    assert result.nfev == 2000
    assert sorted(cached.points.tolist()) == np.unique(plain.points, axis=0).tolist()


def test_workers_and_skipped_points_share_the_cache():
    calls = []

    def objective(x):
        calls.append(tuple(x))
        return 1 / int(x[0]) + sph(x)

    settings = {"constraints": [lambda x: x[1] + 1], "on_error": "skip", **GRID}
    with ThreadPoolExecutor(2) as executor:
        result = diffolve.minimize(objective, B2, cache=True, workers=executor, **settings)
    assert len(calls) == len(set(calls))
    expected = diffolve.minimize(objective, B2, **settings)
    assert_same_run(result, expected)
    assert result.nfailed == expected.nfailed > 0


def test_a_full_cache_forgets_the_point_unused_the_longest(monkeypatch):
    monkeypatch.setattr(cache, "CACHE_BYTES", 600)  # two entries
    points, objective = iter([1.0, 2.0, 1.0, 3.0, 1.0, 2.0]), Recorded()
    config = {
        "population": 4,
        "update": {"name": "immediate", "ahead": 1},
        "mutation": lambda: [[next(points)]],
        "extras": [],
    }
    diffolve.minimize(
        objective, [(0, 5)], config=config, x0=np.zeros((4, 1)), budget=10, cache=True
    )
    assert objective.points.ravel().tolist() == [0, 1, 2, 3, 2]
