"""The named strategies in both update orders, each against a plain loop."""

import itertools
import math

import numpy as np
import pytest
from scipy.optimize import NonlinearConstraint

from diffolve.compat import differential_evolution

F = 0.6
FORMULAS = {
    "best1": (2, lambda x, best, r: best + F * (r[0] - r[1])),
    "best2": (4, lambda x, best, r: best + F * (r[0] + r[1] - r[2] - r[3])),
    "rand1": (3, lambda x, best, r: r[0] + F * (r[1] - r[2])),
    "rand2": (5, lambda x, best, r: r[0] + F * (r[1] + r[2] - r[3] - r[4])),
    "randtobest1": (3, lambda x, best, r: r[0] + F * (best - r[0] + r[1] - r[2])),
    "currenttobest1": (2, lambda x, best, r: x + F * (best - x + r[0] - r[1])),
}


def bowl(x):
    return (x * x).sum()


def evaluated(init, f, g=None, **options):
    """Every point after the first members, feasible or not."""
    seen = []

    def recorded(x):
        seen.append(x.copy())
        return g(x) if g else f(x)

    limits = NonlinearConstraint(recorded, -np.inf, 0) if g else ()
    bounds = [(-99, 99)] * init.shape[1]
    result = differential_evolution(
        f if g else recorded, bounds, init=init, constraints=limits, polish=False, rng=1, **options
    )
    return np.array(seen[len(init) :][: result.nit * len(init)])


def replay(base, size, f, g=None, updating="immediate", generations=4):
    """For each trial: its donors, and the rows that were replaced earlier in its generation."""
    count, formula = FORMULAS[base]
    x = np.random.default_rng(size).uniform(-1, 1, (size, 3))
    options = {"strategy": base + "bin", "mutation": F, "recombination": 1, "updating": updating}
    trials = evaluated(x, f, g, maxiter=generations, **options)
    assert len(trials) == generations * size
    choices = np.array([*itertools.permutations(range(size), count)])

    def judged(point):
        excess = np.maximum(g(point) if g else [0], 0)
        value = math.inf if excess.any() or math.isnan(f(point)) else f(point)
        return (value, excess.sum()), excess

    for number, trial in enumerate(trials):
        if (row := number % size) == 0:
            replaced = set()
        if row == 0 or updating == "immediate":
            members = x.copy()
        best = min(members, key=lambda member: judged(member)[0])
        donors = choices[(choices != row).all(axis=1)]
        misses = abs(formula(members[row], best, members[donors.T]) - trial).max(axis=1)
        assert misses.min() < 1e-12, f"no donors give trial {number}"
        yield set(donors[misses.argmin()]), {*replaced}
        (new, new_excess), (old, old_excess) = judged(trial), judged(x[row])
        if new <= old and (new_excess <= old_excess).all():
            x[row] = trial
            replaced.add(row)


@pytest.mark.parametrize("updating", ["immediate", "deferred"])
@pytest.mark.parametrize("base", FORMULAS)
def test_each_trial_follows_the_formula_on_the_members_that_its_order_prescribes(base, updating):
    assert any(donors & replaced for donors, replaced in replay(base, 7, bowl, updating=updating))


@pytest.mark.parametrize(
    ("f", "g"),
    [
        (bowl, None),
        (lambda x: round(bowl(x)), None),
        (lambda x: bowl(x) if x[0] > 0 else math.nan, None),
        (bowl, lambda x: 0.2 - x[:2]),
        (bowl, lambda x: 5 - x[:2]),
    ],
    ids=["bowl", "ties", "NaN", "constraints", "nothing feasible"],
)
def test_no_trial_is_stale_where_many_are_built_ahead(f, g):
    assert any(donors & replaced for donors, replaced in replay("best1", 25, f, g))


def test_a_fresh_winner_is_a_donor_as_often_as_any_member():
    found = expected = 0
    for size in range(12, 24):
        for donors, replaced in replay("best1", size, bowl, generations=8):
            found += len(donors & replaced)
            expected += 2 * len(replaced) / (size - 1)
    assert expected > 500
    assert abs(found - expected) < 3 * math.sqrt(expected)


@pytest.mark.parametrize(("strategy", "one_run"), [("rand1bin", False), ("rand1exp", True)])
def test_only_exponential_crossover_takes_a_single_run(strategy, one_run):
    init = np.random.default_rng(1).random((30, 12))
    taken = abs(evaluated(init, bowl, strategy=strategy, maxiter=1) - init) > 1e-12
    assert ((taken != np.roll(taken, 1, axis=1)).sum(axis=1) <= 2).all() == one_run
