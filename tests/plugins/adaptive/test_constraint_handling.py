import numpy as np
import pytest

import diffolve
from diffolve_adaptive.constraint_handling import AdaptivePenalty
from support.scenes import points, scene


def test_the_weight_follows_the_best_member(rng):
    part, weight, recent = AdaptivePenalty(weight=1, patience=3), 1.0, []
    part.on_start()
    for feasible in (rng.random(200) < 0.5).tolist():
        part.after_generation(scene(points(np.eye(2), violation=[2, not feasible])))
        recent.append(feasible)
        if recent[-3:] == [feasible] * 3:
            weight, recent = weight / 2 if feasible else weight * 3, []
        assert part.sort_key(points([[0]], [5], [2])) == pytest.approx([5 + 2 * weight])


@pytest.mark.parametrize(("violation", "limit"), [(0, 1e-100), (1, 1e100)])
def test_the_weight_stays_usable(violation, limit):
    part, run = AdaptivePenalty(patience=1), scene(points([[0]], violation=[violation]))
    part.on_start()
    for _ in range(2000):
        part.after_generation(run)
    assert part.current == limit


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_it_serves_any_scale_of_values(scale):
    result = diffolve.minimize(
        lambda x: scale * x.sum(axis=1),
        [(-2, 2)] * 2,
        constraints=[lambda x: (x * x).sum(axis=1) - 2],
        config={"constraint_handling": "adaptive-penalty"},
        vectorized=True,
        seed=1,
        budget=6000,
    )
    assert result.feasible
    assert result.fun / scale == pytest.approx(-2, rel=1e-4)
