import numpy as np
import pytest

import diffolve
from diffolve_classic.update import RandomTargets
from support.scenes import assert_chances, scene


@pytest.mark.parametrize(
    ("update", "expected"),
    [
        ("immediate", [1, 2, 3, 4]),
        ({"name": "immediate", "ahead": 1}, [1, 2, 3, 4]),
        ({"name": "random", "immediate": True}, [1, 2, 3, 4]),
        ("random", [1, 1, 1, 1]),
    ],
)
def test_whether_a_trial_sees_earlier_winners(update, expected):
    def past_the_best(run, targets):
        return np.full((len(targets), 1), run.population.x.max() + 1)

    seen = []
    diffolve.maximize(
        lambda x: seen.append(x[0]) or x[0],
        [(0, 9)],
        x0=np.zeros((4, 1)),
        config={"update": update, "mutation": past_the_best, "population": 4, "extras": []},
        budget=8,
    )
    assert seen[4:] == expected


def test_random_targets_are_independent_and_uniform(rng):
    run = scene()
    drawn = [RandomTargets().choose_targets(run, rng) for _ in range(4000)]
    assert_chances(drawn, dict.fromkeys(np.ndindex(4, 4, 4, 4), 1))
