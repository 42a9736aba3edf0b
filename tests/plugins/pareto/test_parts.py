"""The parts for several objectives, against plain loops."""

import itertools
import math

import moocore
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import diffolve
from diffolve import Evaluation, Integer, Optimizer, Points
from diffolve_pareto import maximin
from diffolve_pareto.mutation import Neighbours, Polynomial
from diffolve_pareto.scaling import differences
from diffolve_pareto.selection import NonDominated


def run_with(x, f, g=None, size=10, **config):
    """An optimizer whose members are the rows of x, and its `Run`."""
    seen = []

    def on_start(run):
        seen.append(run)

    config = {"preset": "gde3", "population": len(x), "extras": [on_start], **config}
    box = [(-100, 100)] * x.shape[1]
    optimizer = Optimizer(box, objectives=f.shape[1], size=size, x0=x, config=config, seed=0)
    optimizer.ask()
    optimizer.tell(f, g)
    return optimizer, seen[-1]


def dominates(a, b):
    return all(p <= q for p, q in zip(a, b, strict=True)) and a != b


def shares(points):
    ends = [(min(column), max(column)) for column in zip(*points, strict=True)]
    return {p: [(v - a) / (b - a) for v, (a, b) in zip(p, ends, strict=True)] for p in points}


def lead(point, others, z):
    def over(other):
        return math.hypot(*(max(q - p, 0) for p, q in zip(z[point], z[other], strict=True)))

    ends = [min(z, key=lambda p: z[p][j] + sum(z[p]) / 30) for j in range(len(point))]  # noqa: B023
    return math.inf if point in ends else min(over(other) for other in others if other != point)


def crowding(point, others, z):
    total = 0
    for j in range(len(point)):
        column = [-math.inf, *sorted(z[other][j] for other in others), math.inf]
        at = column.index(z[point][j])
        total += column[at + 1] - column[at - 1]
    return total


def cut(points, size, worth):
    kept = []
    while len(kept) < size:
        front = [p for p in points if not any(dominates(q, p) for q in points)]
        points = [p for p in points if p not in front]
        if len(front) > size - len(kept):
            z = shares(front)
            while len(front) > size - len(kept):
                front.remove(min(front, key=lambda p: worth(p, front, z)))  # noqa: B023
        kept += front
    return kept


@settings(max_examples=30)
@given(seed=st.integers(0, 999), m=st.integers(2, 5), constrained=st.booleans())
@pytest.mark.parametrize(("name", "worth"), [("non-dominated", lead), ("gde3", crowding)])
def test_selection(name, worth, seed, m, constrained):
    rng, n = np.random.default_rng(seed), 14
    f = rng.dirichlet(np.ones(m), (2, n)) + 0.3 * rng.random((2, n, 1))
    g = rng.normal(-0.5, 1, (2, n, 2)) - 9 * (not constrained)
    optimizer, run = run_with(rng.random((n, 2)), f[0], g[0], selection=name)
    optimizer.ask()
    optimizer.tell(f[1], g[1])

    feasible, others = [], []
    for old, new, old_g, new_g in zip(*f.tolist(), *g.clip(0), strict=True):
        old, new = tuple(old), tuple(new)
        if not (old_g.any() or new_g.any()):
            feasible += [p for p, q in ((old, new), (new, old)) if not dominates(q, p)]
            continue
        wins = (new_g <= old_g).all() if name == "gde3" else new_g.sum() <= old_g.sum()
        point, violation = (new, new_g.sum()) if wins else (old, old_g.sum())
        others.append((violation, point)) if violation else feasible.append(point)
    feasible.sort(key=lambda p: f.reshape(-1, m).tolist().index([*p]))  # of equals, the first goes
    expected = cut(feasible, min(n, len(feasible)), worth) + [p for _, p in sorted(others)]
    assert {*map(tuple, run.population.objectives.tolist())} == {*expected[:n]}


def test_the_key_is_the_violation_and_the_maximin_fitness():
    rng = np.random.default_rng(0)
    f, g = rng.random((20, 3)) * [1, 1e9, 1e-9], rng.normal(size=(20, 1))
    members = run_with(rng.random((20, 2)), f, g)[1].population
    feasible = f[g[:, 0] <= 0]
    span = np.ptp(feasible, axis=0)
    assert members.key.real.tolist() == g.clip(0).ravel().tolist()
    assert members.f == pytest.approx(
        [max(min((p - q) / span) for q in feasible) for p in f], abs=1e-7
    )


def cloud(n, m, depth):
    """Points with many ties, which lie up to `depth` behind a flat front."""
    rng = np.random.default_rng(0)
    return (rng.dirichlet(np.ones(m), n) + depth * rng.random((n, 1))).round(3)


@pytest.mark.parametrize("depth", [0, 0.01, 1])
@pytest.mark.parametrize("m", [2, 3, 5])
def test_the_maximin_fitness_of_many_points_is_that_from_all_pairs(m, depth):
    points = cloud(1200, m, depth)
    expected = [(point - points[200:]).min(axis=1).max() for point in points]
    assert maximin.maximin(points, points[200:]).tolist() == expected


@pytest.mark.parametrize("depth", [0, 0.01, 1])
def test_the_pairs_that_maximin_compares_grow_about_as_the_points_do(depth, monkeypatch):
    def pairs(n):
        counts = []

        def counted(ours, theirs):
            counts.append(len(ours) * len(theirs))
            return differences(ours, theirs)

        monkeypatch.setattr(maximin, "differences", counted)
        maximin.maximin(points := cloud(n, 2, depth), points)
        return sum(counts)

    assert pairs(16_000) < 16 * pairs(2000)


def test_neighbours_are_three_different_near_members_but_not_the_target():
    places = np.random.default_rng(0).permutation(12) ** 1.1
    run = run_with(np.eye(12), np.column_stack([places, -1e6 * places]))[1]
    targets = np.arange(12).repeat(30)
    mutants = Neighbours(count=4).mutate(run, targets, 0.5, np.random.default_rng(1))
    for target in range(12):
        own = mutants[targets == target]
        assert {tuple(sorted(row[row != 0])) for row in own} == {(-0.5, 0.5, 1)}
        assert {*own.nonzero()[1]} == {*abs(places - places[target]).argsort()[1:5]}


def test_polynomial_steps_have_their_density():
    run = run_with(np.zeros((4, 1)), np.eye(4))[1]
    parents = run.population.take(np.zeros(4000, int))
    steps = Polynomial(index=5).mutate(run, parents, None, np.random.default_rng(0)).ravel() / 200
    cdf = lambda d: 0.5 + np.sign(d) * (1 - (1 - abs(d)) ** 6) / 2  # noqa: E731
    assert stats.kstest(steps, cdf).pvalue > 1e-3


def test_a_polynomial_step_changes_a_whole_number():
    config = {"preset": "gde3", "mutation": "polynomial", "repair": "wrap"}
    optimizer = Optimizer([Integer(0, 3)], objectives=2, config=config, seed=1)
    members = optimizer.ask()
    optimizer.tell(members * [1, -1])
    assert (optimizer.ask() != members).all()


@pytest.mark.parametrize(
    ("budget", "size", "members"), [(50, 100, 10), (20_000, 5, 79), (1e6, 5, 100), (1e6, 999, 300)]
)
def test_the_population_follows_the_budget_and_the_size(budget, size, members):
    assert len(Optimizer([(0, 1)], objectives=2, size=size, budget=budget).ask()) == members


def reported(f, size):
    run = run_with(np.eye(4), np.eye(4)[:, :2])[1]
    zeros = np.zeros(len(f))
    rows = NonDominated().survivors(run, Points(f, zeros, zeros, {"objectives": f}), size)
    assert len({*rows}) == size
    return f[rows]


@pytest.mark.parametrize("m", [2, 3])
def test_a_front_has_nearly_the_greatest_hypervolume(m):
    f = np.random.default_rng(0).dirichlet(np.ones(m), 15) ** 0.5
    f = (f - f.min(axis=0)) / np.ptp(f, axis=0)
    best = max(moocore.hypervolume(np.array(c), ref=1.1) for c in itertools.combinations(f, 10))
    assert moocore.hypervolume(reported(f, 10), ref=1.1) > 0.99 * best


@pytest.mark.parametrize("m", [2, 3, 6])
def test_a_front_keeps_its_ends_and_every_cluster(m):
    rng = np.random.default_rng(0)
    centres = np.vstack([np.eye(m) * 0.9 + 0.1 / m, np.full(m, 1 / m)])
    noise = rng.dirichlet(np.ones(m), (300, m + 1)) * 1e-9
    kept = reported((centres + noise).reshape(-1, m), 2 * m + 1)
    assert {abs(centres - p).sum(axis=1).argmin() for p in kept} == {*range(m + 1)}
    f = rng.dirichlet(np.ones(m), 500)
    assert reported(f, 20).min(axis=0).tolist() == f.min(axis=0).tolist()


def test_a_point_far_out_for_a_tiny_lead_does_not_spoil_the_spread():
    t = np.r_[1e-12, np.random.default_rng(0).random(1000), 1]
    kept = reported(np.vstack([np.column_stack([t, 1 - t]), [0, 1e6]]), 21)
    assert kept.max() <= 1 and np.diff(np.sort(kept[:, 0])).max() < 0.08


def test_other_units_give_the_same_front():
    def three(x):
        return ((x[:, None] - np.eye(3)) ** 2).sum(axis=2)

    given = {"objectives": 3, "size": 20, "budget": 1500, "seed": 1, "vectorized": True}
    plain, moved = (
        diffolve.pareto(f, [(-2, 2)] * 3, **given)
        for f in (three, lambda x: three(x) * [3e-7, 1.1, 7e200] + [1e-6, -50, 0])
    )
    assert np.array_equal(plain.x, moved.x)


@pytest.mark.parametrize("preset", ["pareto", "gde3"])
@pytest.mark.parametrize("m", [2, 3, 5])
def test_the_greatest_floats_and_a_constant_objective(preset, m):
    def wild(x):
        return np.column_stack([1.7e308 * x[:, 0], -1.7e308 * x[:, 0], np.zeros((len(x), m - 2))])

    given = {"objectives": m, "size": 9, "budget": 500, "seed": 1, "vectorized": True}
    front = diffolve.pareto(wild, [(-1, 1)], config=preset, **given)
    assert len(front) == 9 and np.diff(front.x[:, 0]).max() < 0.5


def test_the_default_follows_an_equality():
    def on_a_circle(x):
        circle = ((x[:, :2] - 1) ** 2).sum(axis=1, keepdims=True) - 1
        return Evaluation(x[:, :2] + x[:, 2:] ** 2, equalities=circle)

    given = {"objectives": 2, "budget": 8000, "seed": 1, "vectorized": True}
    front = diffolve.pareto(on_a_circle, [(0, 1)] * 3, **given)
    assert moocore.hypervolume(front.fun, ref=1.1) > 0.95 * (0.21 + math.pi / 4)
