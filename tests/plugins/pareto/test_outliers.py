"""A penalty leaves the rest of a front as even as a failure would."""

import moocore
import numpy as np
import pytest

import diffolve
from diffolve_pareto.scaling import capped

T = np.linspace(0, 1, 20)
LINE = np.c_[T, 1 - T]


@pytest.mark.parametrize("penalties", [[2000], [1e300], [1e5, 1e10], 1e10 + np.arange(50)])
def test_outliers_are_lowered_to_the_worst_usual_value(penalties):
    beyond = np.c_[np.full(len(penalties), -0.1), penalties]
    expected = [*LINE.tolist(), *[[-0.1, 1]] * len(penalties)]
    assert capped(np.vstack([LINE, beyond])).tolist() == expected


@pytest.mark.parametrize(
    "usual",
    [LINE * [1, 1e4], LINE[::10], LINE**30, LINE * [1e-3, 1]],
    ids=["not squeezed", "few", "an edge", "an island"],
)
def test_a_far_point_is_not_always_an_outlier(usual):
    objectives = np.vstack([usual, [-1, 1e6]])
    assert np.array_equal(capped(objectives), objectives)


def front_of(centres, penalize, seed):
    """The front of the squared distances to the centres, with the last penalized if x0 < 0.3."""

    def distances(x):
        f = ((x[:, None] - centres) ** 2).sum(axis=2)
        f[:, -1] = np.where(x[:, 0] < 0.3, penalize(f[:, -1]), f[:, -1])
        return f

    given = {"size": 50, "budget": 4000, "seed": seed, "vectorized": True}
    return diffolve.pareto(distances, [(-5, 5)] * 3, objectives=len(centres), **given).fun


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("penalize", [lambda f: 1e10, lambda f: f + 1e10], ids=["set", "added"])
@pytest.mark.parametrize("centres", [[[0, 0, 0], [1, 1, 1]], np.eye(3)[::-1]], ids=["two", "three"])
def test_a_penalty_costs_no_more_of_the_front_than_a_failure(centres, penalize, seed):
    failing, penalized = (front_of(centres, each, seed) for each in (lambda f: np.inf, penalize))
    low, span = failing.min(axis=0), np.ptp(failing, axis=0)
    ideal, found = (moocore.hypervolume((f - low) / span, ref=1.1) for f in (failing, penalized))
    assert penalized.max() < 10 and found > 0.99 * ideal
