"""With 9 members, the large population is rows 0 to 4 and the small one rows 5 to 8."""

import math
from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

import diffolve
from diffolve_adaptive.two_populations import CrowdingInLarge, Migration, RandWithin, Reseed
from support.runs import sph
from support.scenes import assert_alike, assert_chances, mutants_of, points, scene

UNIT = np.eye(9)


def outcomes_of(changes, dim, budget, **settings):
    outcomes = []

    def after_generation(outcome):
        outcomes.append(outcome)

    config = {"preset": "j2020", "extras": ["migration", after_generation], **changes}
    diffolve.minimize(sph, [(-5, 5)] * dim, config=config, budget=budget, seed=1, **settings)
    return outcomes


def test_the_small_population_gets_seven_generations_for_each_of_the_large():
    targets = [each.targets.tolist() for each in outcomes_of({}, 5, 300)]
    assert targets[:24] == [[*range(35)], *[[*range(35, 40)]] * 7] * 3


def test_each_population_redraws_from_its_own_ranges():
    changes = {"population": 4000, "update": "random", "control": {"tau_F": 1, "tau_CR": 1}}
    outcome = outcomes_of(changes | {"selection": "greedy"}, 1, 8000, vectorized=True)[0]
    small = outcome.targets >= 3500
    for rows, ranges in [(~small, [(0.01, 1.1), (0, 1)]), (small, [(0.17, 1.1), (0.1, 0.7)])]:
        for name, (low, width) in zip(("F", "CR"), ranges, strict=True):
            assert_alike(outcome.params[name][rows], stats.uniform(low, width).cdf)


@pytest.mark.parametrize(("nfev", "guests"), [(333, 1), (334, 2), (667, 3), (1000, 3)])
@pytest.mark.parametrize("targets", [[2], [6], [2, 6]])
def test_donors(targets, nfev, guests, rng):
    run = scene(points(UNIT), nfev=nfev)
    mutants = mutants_of(RandWithin(), run, np.tile(targets, 5000), 0.25, rng)
    for number, target in enumerate(targets):
        small, chances = target >= 5, Counter()
        for r1 in [5, 7, 8] if small else range(6):
            rows = range(5, 9) if small else range(5 + guests)
            pairs = [*permutations([row for row in rows if row not in (target, r1)], 2)]
            for r2, r3 in pairs:
                chances[tuple(UNIT[r1] + 0.25 * (UNIT[r2] - UNIT[r3]))] += 1 / len(pairs)
        assert_chances(mutants[number :: len(targets)], chances)


def test_only_the_large_population_crowds(rng):
    members, trials = (points(rng.random((n, 2)), rng.integers(3, size=n)) for n in (9, 90))
    targets, expected = np.arange(90) % 9, []
    for target, x, f in zip(targets, trials.x, trials.f, strict=True):
        nearest = min(range(5), key=lambda row: math.dist(members.x[row], x))
        rival = nearest if target < 5 else target
        expected.append(rival if f <= members.f[rival] else -1)
    select, run = CrowdingInLarge().select, scene(members)
    assert select(run, targets, trials).tolist() == expected
    assert [select(run, targets[i, None], trials[i : i + 1]).item() for i in range(90)] == expected


@pytest.mark.parametrize(("best", "copied"), [([3], True), ([7], False), ([3, 7], False)])
def test_the_best_member_migrates_once(best, copied):
    part, run = Migration(), scene(points(UNIT, 1 - UNIT[best].sum(axis=0)), generation=1)
    proposal = part.propose(run)
    assert proposal.tolist() == [UNIT[3].tolist()] if copied else proposal is None
    assert part.propose(run) is None and part.receive(run).tolist() == [5]


@pytest.mark.parametrize(
    ("f", "options", "nfev", "rows"),
    [
        ([1, 1, 2, 2, 2, 1, 1, 2, 2], {}, 200, []),
        ([1, 1, 2, 2, 2, 1, 1, 2, 2], {}, 201, [0, 1, 2, 3, 4]),
        ([1, 1, 1 + 4e-16, 2, 2, 1, 2, 2, 2], {}, 50, [0, 1, 2, 3, 4]),
        ([1, 1, 1 + 4e-15, 2, 2, 1, 2, 2, 2], {}, 50, []),
        ([1, 1, 1, 2, 2, 1, 2, 2, 2], {"share": 0.6}, 50, []),
        ([1, 1, 1, 2, 2, 2, 2, 2, 2], {}, 50, [0, 1, 3, 4]),
        ([2, 2, 2, 2, 2, 1, 1, 1, 2], {}, 50, [5, 6, 8]),
    ],
)
def test_a_stuck_population_is_drawn_anew_but_for_the_best(f, options, nfev, rows, rng):
    part, members = Reseed(**options), points(UNIT, f)
    part.on_start(scene(members))
    run = scene(members, nfev=nfev, bred_at=nfev)
    x = part.propose(run, rng)
    assert ([] if x is None else part.receive(run, points(x)).tolist()) == rows
    assert part.propose(run, rng) is None


def test_a_better_point_renews_the_patience(rng):
    part, members = Reseed(), points(UNIT)
    part.on_start(scene(members))
    best = diffolve.Best(UNIT[0], 0.0, 0.0, 3)
    runs = [scene(members, nfev=nfev, bred_at=nfev, best=best) for nfev in (150, 340, 351)]
    assert [part.propose(run, rng) is None for run in runs] == [True, True, False]
