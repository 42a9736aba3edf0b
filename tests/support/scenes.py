"""A run's state, set up directly, for calling one hook of one part."""

import inspect

import numpy as np
from scipy import stats

from diffolve import Best, Box, Donors, Outcome, Points, Run

# Draws are seeded, so a test that passes once always does; a wrong formula gives far less.
_LEVEL = 1e-4


def points(x, f=None, violation=None, **columns):
    """With violations, the key is that of the feasibility rules."""
    x = np.array(x, float)
    key = f = np.arange(len(x), dtype=float) if f is None else np.array(f, float)
    if violation is not None:
        columns["violation"] = np.array(violation, float)
        key = columns["violation"].astype(complex)
        key.imag = f
    return Points(x, f, key, columns).read_only()


def scene(members=None, bounds=None, **state):
    members = points(np.eye(4)) if members is None else members
    lower, upper = np.array(bounds or [(-9, 9)] * members.x.shape[1], float).T
    usual = {
        "box": Box(lower, upper, np.zeros(len(lower), bool)),
        "budget": 1000,
        "equality_tolerance": 0.0,
        "maximize": False,
        "min_population": 4,
        "population": members,
        "best": Best(members.x[0], 0.0, 0.0, 0),
        "given": members.x[:0],
    }
    return Run(**usual | state)


def mutants_of(part, run, targets, F, rng, **params):
    """Call a mutation with those of the hook's parameters that it names."""
    offered = {"run": run, "targets": targets, "parents": run.population.take(targets), "F": F}
    offered |= {"params": params, "donors": Donors(run, targets, rng), "rng": rng}
    return part.mutate(*(offered[name] for name in inspect.signature(part.mutate).parameters))


def outcome(gain, parents=None, trials=None, accepted=None, **params):
    gain = np.array(gain, float)
    nobody = points(np.zeros((len(gain), 1)))
    accepted = gain > 0 if accepted is None else np.array(accepted, bool)
    columns = {name: np.reshape(values, (-1, 1)) for name, values in params.items()}
    targets = np.arange(len(gain))
    return Outcome(targets, parents or nobody, trials or nobody, columns, accepted, gain)


def assert_alike(sample, other):
    """`other` is a second sample or a cumulative distribution function."""
    assert stats.kstest(np.ravel(sample), other, method="asymp").pvalue > _LEVEL


def assert_chances(drawn, weights):
    """Each item was drawn in proportion to its weight, and nothing else was."""
    items, counts = np.unique(drawn, axis=0, return_counts=True)
    seen = {
        tuple(item.tolist()) if item.ndim else item.item(): count
        for item, count in zip(items, counts, strict=True)
    }
    assert seen.keys() <= weights.keys()
    expected = np.array([*weights.values()]) * len(drawn) / sum(weights.values())
    observed = [seen.get(item, 0) for item in weights]
    assert len(weights) == 1 or stats.chisquare(observed, expected).pvalue > _LEVEL
