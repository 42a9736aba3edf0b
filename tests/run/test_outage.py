"""An objective that returns only NaN for a while stops the run, and keeps its budget."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import diffolve
from support.runs import Recorded, assert_same_run, sph

B3 = [(-5, 5)] * 3


def down_from(first_failing):
    calls = iter(range(first_failing))
    return lambda x: sph(x) + (np.nan if next(calls, None) is None else 0)


@pytest.mark.parametrize(
    "settings, most",
    [
        ({}, 200),
        ({"checkpoint": None}, 200),
        ({"on_error": "skip", "cache": True}, 205),
        ({"config": "auto"}, 225),
        ({"config": {"update": "immediate"}}, 225),
        ({"asynchronous": 4}, 225),
        ({"workers": ThreadPoolExecutor(1)}, 201),
    ],
)
def test_an_outage_stops_the_run_and_the_same_call_goes_on(settings, most, tmp_path):
    call = {"budget": 5000, "seed": 1, "checkpoint": tmp_path / "run"} | settings
    objective = Recorded(down_from(200))
    with pytest.raises(RuntimeError, match="returns NaN at every point") as stopped:
        diffolve.minimize(objective, B3, **call)
    assert 200 <= stopped.value.diffolve_result.nfev <= most and len(objective.calls) < 300
    resumed = diffolve.minimize(sph, B3, **call)
    assert resumed.nfev == 5000 and resumed.fun < 1e-6
    if most == 200:
        assert_same_run(resumed, diffolve.minimize(sph, B3, budget=5000, seed=1))


def test_without_verify_nothing_is_tried_again():
    result = diffolve.minimize(objective := Recorded(down_from(200)), B3, budget=600, verify=False)
    assert (result.nfev, result.nfailed, len(objective.calls)) == (600, 400, 600)


def test_a_vectorized_outage_stops_the_run_too():
    with pytest.raises(RuntimeError, match="returns NaN") as stopped:
        diffolve.minimize(down_from(5), B3, vectorized=True, seed=1)
    assert stopped.value.diffolve_result.nfev == 200


@pytest.mark.parametrize("seed", range(5))
def test_nan_in_most_of_the_box_or_at_random_is_no_outage(seed):
    rng, call = np.random.default_rng(seed), {"budget": 2000, "seed": seed}
    for fails in (lambda x: abs(x - 1).max() > 1.5, lambda x: rng.random() < 0.9):
        result = diffolve.minimize(
            lambda x, fails=fails: np.nan if fails(x) else sph(x), B3, **call
        )
        assert result.nfev == 2000 and result.nfailed > 30
