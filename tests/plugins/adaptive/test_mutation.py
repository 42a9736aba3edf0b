"""Points here are unit vectors, so a mutant lists its coefficients."""

import math
from collections import Counter
from itertools import permutations, product

import numpy as np
import pytest

from diffolve import Donors
from diffolve_adaptive.archive import BeatenParents
from diffolve_adaptive.pbest import CurrentToPBest
from diffolve_adaptive.ptop import CurrentToPTop, Ordered
from support.scenes import assert_chances, outcome, points, scene

UNIT = np.eye(9)
MEMBERS = points(UNIT[:6], f=[3, -7, 5, 2, 1, 4], violation=[0, 1, 0, 0, 0, 0])
ORDER = [4, 3, 0, 5, 2, 1]
F, N = 0.5, 30_000


def mutant(x, aim, donors, w=1):
    steps = [UNIT[donors[i]] - UNIT[donors[i + 1]] for i in range(0, len(donors), 2)]
    return tuple((UNIT[x] + w * F * (UNIT[aim] - UNIT[x]) + F * sum(steps)).tolist())


def pbest_chances(target, counts, archived=(), pairs=1, w=1, pressure=0, distinct=False):
    """`counts` maps each possible number of best members to its chance."""
    chances, others = Counter(), [row for row in ORDER if row != target]
    for count, chance in counts.items():
        best = [row for row in ORDER[:count] if not (distinct and row == target)]
        for pbest, donors in product(best, permutations(others, 2 * pairs - 1)):
            weight = chance / len(best) * math.exp(-pressure * others.index(donors[0]) / 6)
            for last in [*archived, *(row for row in others if row not in donors)]:
                chances[mutant(target, pbest, [*donors, last], w)] += weight
    return chances


@pytest.mark.parametrize("target", [3, 5])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"archive": 0}, {"counts": {2: 1}, "archived": ()}),
        ({"p": 0.75}, {"counts": {5: 1}}),  # 4.5 rounds up
        ({"p": 1, "p_final": 0.2}, {"counts": {4: 1}}),
        ({"p": 2 / 3, "p_random": True}, {"counts": {2: 0.25, 3: 0.5, 4: 0.25}}),
        ({"pairs": 2}, {"counts": {2: 1}, "pairs": 2}),
        ({"weights": ((0.5, 0.7), (0.6, 0.25))}, {"counts": {2: 1}, "w": 0.25}),
        ({"p": 0.5, "distinct_until": 0.6}, {"counts": {3: 1}, "distinct": True}),
        ({"p": 0.5, "distinct_until": 0.5}, {"counts": {3: 1}}),
        (
            {"p": 0.5, "p_random": True, "distinct_until": 1},
            {"counts": {2: 0.5, 3: 0.5}, "distinct": True},
        ),
        ({"rank_pressure": 3}, {"counts": {2: 1}, "pressure": 3}),
        ({"rank_pressure": 2, "pairs": 2}, {"counts": {2: 1}, "pressure": 2, "pairs": 2}),
    ],
)
def test_current_to_pbest(options, expected, target, rng):
    part, run, targets = CurrentToPBest(**options), scene(MEMBERS, nfev=500), np.full(N, target)
    part.on_start(run)
    part.mutate(run, targets[:1], MEMBERS.take(targets[:1]), F, rng)
    # Row 7 only tied with its trial, so it is not archived.
    part.after_generation(run, outcome([1, 0, 2], points(UNIT[6:]), accepted=[1, 1, 1]), rng)
    mutants = part.mutate(run, targets, MEMBERS.take(targets), F, rng)
    assert_chances(mutants, pbest_chances(target, **{"archived": (6, 8)} | expected))


def test_single_trials_see_the_present_members(rng):
    part, target = CurrentToPBest(), np.array([0])
    part.on_start(scene(MEMBERS))
    for level in range(1, 30):
        members = points(np.full((6, 9), level))
        assert (part.mutate(scene(members), target, members[:1], F, rng) == level).all()


def entries(archive, members):
    return archive.behind(np.zeros((members, 1)), np.arange(members))[members:, 0][: archive.count]


def test_the_archive_follows_the_population(rng):
    archive = BeatenParents(1.4, np.empty((0, 1)))
    archive.fit(5)
    archive.add(np.arange(1.0, 8)[:, None], 5, False, rng)
    archive.fit(4)
    assert entries(archive, 4).tolist() == [1, 2, 3, 4, 5]
    archive.fit(10)
    archive.add(np.arange(11.0, 20)[:, None], 10, False, rng)
    assert entries(archive, 10).tolist() == [1, 2, 3, 4, 5, *range(11, 20)]


@pytest.mark.parametrize("trim", [False, True])
def test_what_stays_in_a_full_archive(trim, rng):
    kept = []
    for _ in range(2000):
        archive = BeatenParents(0.5, np.empty((0, 1)))
        archive.fit(4)
        archive.add(np.arange(4.0)[:, None], 4, trim, rng)
        kept.append(sorted(entries(archive, 4)))
    overwritten = {(1, 3): 1, (0, 3): 1, (2, 3): 2}
    subsets = {(a, b): 1 for b in range(4) for a in range(b)}
    assert_chances(kept, subsets if trim else overwritten)


@pytest.mark.parametrize(
    ("accepted", "top", "count"),
    [
        (None, ORDER, 2),
        ([0, 0, 0], ORDER, 4),  # floor(0.7·6)
        ([1, 0, 1], [6, 4, 3, 8, 0, 5], 2),
    ],
)
def test_current_to_ptop(accepted, top, count, rng):
    part, run, parents = CurrentToPTop(), scene(MEMBERS), MEMBERS.take(np.full(N, 2))
    part.on_start(run)
    part.mutate(run, parents[:1], F, Donors(run, np.array([2]), rng), rng)
    if accepted:
        trials = points(UNIT[6:], f=[0, -1, 2.5], violation=[0, 0, 0])
        part.after_generation(run, outcome(accepted, trials=trials))
    chances = Counter()
    for ptop, (rank, r1), t2 in product(top[:count], enumerate(ORDER), top):
        if t2 != ptop:
            chances[mutant(2, ptop, [r1, t2])] += math.exp(-3 * rank / 6)
    assert_chances(part.mutate(run, parents, F, Donors(run, np.full(N, 2), rng), rng), chances)


@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize(("nfev", "count"), [(0, 5), (500, 3), (1000, 2)])
def test_ordered(nfev, count, constrained, rng):
    members = MEMBERS if constrained else points(MEMBERS.x, [3, 9, 5, 2, 1, 4])
    part = Ordered(p=0.9, p_final=0.1)
    run = scene(members, nfev=nfev, constrained=constrained)
    part.on_start(run)
    part.after_generation(run, outcome([0]))  # as in a pool that has given it no trial yet
    part.after_generation(run, outcome([1, 0, 1], trials=points(UNIT[6:], f=[0, -1, 2.5])))
    top, by_value, chances = [6, 4, 3, 8, 0, 5], [6, 4, 3, 8, 0, 5, 2, 1], Counter()
    for first, member, last in product(range(count), range(6), range(6)):
        if last != first:
            best, *rest = sorted([top[first], ORDER[member], top[last]], key=by_value.index)
            weight = (6 - first) * (6 - member) * (6 - last) / (21 - (6 - first))
            chances[mutant(2, best, rest)] += weight
    assert_chances(
        part.mutate(run, members.take(np.full(N, 2)), F, Donors(run, np.full(N, 2), rng), rng),
        chances,
    )
