"""When populations are given up, and the sizes of the stages."""

import math

import numpy as np
import pytest

import diffolve
from diffolve import Best
from diffolve_auto.restart import Opening, Restart, Stages
from support.runs import B2, Recorded, rastrigin
from support.scenes import outcome, points, scene


def restarts(spread, f=(1, 2), best=1.0, violation=None, reach=9, centre=0.0, **state):
    x = [[centre, 0], [centre + spread * 2 * reach, 0]]
    members, leader = points(x, f, violation), Best(np.zeros(2), best, 0.0, 0)
    run = scene(members, [(-reach, reach)] * 2, **{"nfev": 100, "best": leader} | state)
    return Restart().should_restart(run)


def test_convergence():
    assert restarts(0.9e-12)
    assert not restarts(1.1e-12)
    assert not restarts(0.0, restarted_at=98)


def test_a_far_too_wide_box_is_no_measure_of_convergence():
    assert not restarts(1e-31, reach=1e30)
    assert restarts(1e-37, reach=1e30)
    assert restarts(1e-13, reach=1e30, centre=1e29)


def test_settling_in_a_worse_basin():
    assert restarts(0.009, best=-10_000)
    assert not restarts(0.009, best=-9_998)
    assert not restarts(0.011, best=-10_000)
    assert not restarts(0.009, best=-10_000, violation=[0, 1])


def test_a_stall_is_counted_from_the_last_success_or_start():
    restart, answers = Restart(stall=3), []
    for gain in (0, 0, 1e-300, 0, 0, 0):
        restart.after_generation(outcome([0, gain], accepted=[True, True]))
        answers.append(restart.should_restart(scene()))
    assert answers == [False] * 5 + [True]
    restart.on_start()
    assert not restart.should_restart(scene())


def test_no_shift_or_scale_of_the_values_changes_the_run():
    def run_on(scale, shift):
        starts = []

        def on_start(run):
            starts.append(run.nfev)

        # On this grid of values, the shifts and scales below are exact.
        f = Recorded(lambda x: np.round(rastrigin(x) * 2**30) * scale + shift)
        config = {"population": 10, "extras": ["restart", on_start]}
        result = diffolve.minimize(f, B2, config=config, budget=8000, seed=1, vectorized=True)
        assert result.fun == f.values.min()
        return starts, f.points.tolist()

    plain = run_on(1, 0)
    assert len(plain[0]) > 3
    for scale, shift in [(2.0**-700, 0), (2.0**900, 0), (1, 2.0**50), (1, -(2.0**50))]:
        assert run_on(scale, shift) == plain


def stage(dim, **state):
    return scene(points(np.zeros((4, dim))), **{"budget": 100_000} | state)


@pytest.mark.parametrize(("dim", "size"), [(1, 12), (10, 30), (45, 100), (500, 100)])
@pytest.mark.parametrize("number", [0, 2, 7])
def test_small_stages(dim, size, number):
    assert Stages().population_size(stage(dim, restarts=number)) == size


@pytest.mark.parametrize(("budget", "size"), [(50, 10), (600, 20), (900, 30), (5000, 30)])
def test_a_small_budget_is_not_spent_on_the_first_members(budget, size):
    assert Stages().population_size(stage(10, budget=budget)) == size


@pytest.mark.parametrize(("left", "size"), [(200, 10), (3, 4)])
def test_the_last_stage_fits_what_is_left(left, size):
    assert Stages().population_size(stage(10, restarts=2, nfev=100_000 - left)) == size


@pytest.mark.parametrize(
    ("dim", "left", "first"),
    [(10, 100_000, 10 * (2 + 2 * 2**1.6)), (10, 10_000, 40), (10, 900, 30), (200, 10**8, 3000)],
)
def test_the_large_stage_shrinks_linearly(dim, left, first):
    for share in (0, 0.25, 0.5, 1):
        run = stage(dim, restarts=1, restarted_at=70, budget=70 + left, nfev=70 + int(share * left))
        assert Stages().population_size(run) == math.floor(first - (first - 4) * share + 0.5)


def test_only_the_opening_of_a_long_run_is_cut_off():
    ends = Opening(share=0.3).should_restart
    assert ends(stage(10, nfev=30_001))
    assert not ends(stage(10, nfev=30_000))
    assert not ends(stage(10, nfev=90_000, restarts=1))
    assert not ends(stage(50, nfev=90_000))
