import time

import numpy as np
import pytest

from diffolve import Best
from diffolve_classic.stopping import Generations, Spread, Stall, Target, Time
from support.scenes import points, scene


def test_generations():
    reasons = [Generations(limit=2).should_stop(scene(generation=n)) for n in range(3)]
    assert reasons == [None, None, "generations"]


@pytest.mark.parametrize(
    ("f", "violation", "maximize", "reason"),
    [
        (2.0, 0, False, "target"),
        (2.1, 0, False, None),
        (1.0, 0.1, False, None),
        (-2.0, 0, True, "target"),
        (-1.9, 0, True, None),
    ],
)
def test_target(f, violation, maximize, reason):
    run = scene(best=Best(np.zeros(4), f, violation, 0), maximize=maximize)
    assert Target(value=2).should_stop(run) == reason


def test_stall_counts_from_the_last_gain():
    best = Best(np.zeros(4), 0, 0, generation=5)
    reasons = [Stall(generations=3).should_stop(scene(best=best, generation=n)) for n in (7, 8)]
    assert reasons == [None, "stall"]


def test_time():
    run = scene(clock_origin=time.monotonic() - 1e4)
    assert [Time(seconds=limit).should_stop(run) for limit in (1e3, 1e5)] == ["time", None]


@pytest.mark.parametrize(
    ("ranges", "reason"), [([0.009, 9, 0], "spread"), ([0.011, 9, 0], None), ([0, 11, 0], None)]
)
def test_spread_needs_every_variable_gathered(ranges, reason):
    members = points(np.outer([0, 0.5, 0.2, 1], ranges), f=[1] * 4)
    run = scene(members, [(0, 1), (0, 1000), (0, 0)])
    assert Spread(tolerance=0.01).should_stop(run) == reason


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (1e6, 1), (0, 1e-30), (0, 1.7e308)])
def test_spread_compares_values_with_their_widest_range(shift, scale):
    rule = Spread(value_tolerance=0.01)
    history = [[-1, 0, 0, 1], [0, 0, 0, 0.03], [0, 0, 0, np.inf], [0, 0, 0, 0.01]]
    runs = [scene(points(np.eye(4) / 1e9, shift + scale * np.array(f))) for f in history]
    assert [rule.should_stop(run) for run in runs] == [None, None, None, "spread"]


def test_spread_gives_members_that_coincide_one_more_generation():
    rule, members = Spread(), points(np.zeros((4, 1)))
    reasons = [rule.should_stop(scene(members, generation=n)) for n in (5, 5, 6)]
    assert reasons == [None, None, "spread"]
