"""Small objectives, and ways to look into a run."""

import numpy as np

import diffolve

B2 = [(-5, 5), (-5, 5)]


def sph(x):
    """The sum of squares of one point, or of each row."""
    return np.sum(np.square(x), axis=-1)


def rastrigin(x):
    return np.sum(x**2 + 10 - 10 * np.cos(2 * np.pi * x), axis=-1)


def never_called(x):
    raise AssertionError("bad input must be refused before the first evaluation")


class Recorded:
    """An objective that keeps each point that it gets, and each value that it gives."""

    def __init__(self, function=sph):
        self.function, self.calls, self.answers = function, [], []

    def __call__(self, x):
        point = x.copy()
        value = self.function(x)
        self.calls.append(point)
        self.answers.append(value)
        return value

    @property
    def points(self):
        return np.vstack(self.calls)

    @property
    def values(self):
        return np.hstack(self.answers)


def finish(optimizer, function=sph):
    """Run an optimizer to its end, and return the batches that it asked for."""
    batches = []
    while not optimizer.done:
        batches.append(optimizer.ask())
        optimizer.tell(function(batches[-1]))
    return batches


def run_with_members(x, bounds, function=sph):
    """The `Run` that components see once the rows of `x` are the evaluated population."""
    seen = []

    def on_start(run):
        seen.append(run)

    config = {"population": len(x), "extras": [on_start]}
    optimizer = diffolve.Optimizer(bounds, x0=x, config=config, seed=0)
    optimizer.tell(function(optimizer.ask()))
    return seen[0]


def as_if_unbroken(result):
    """A result as data, without what tells a resumed run from an unbroken one."""
    data = result if isinstance(result, dict) else result.to_dict()
    return {key: value for key, value in data.items() if key != "restored"}


def assert_same_run(one, other):
    assert (one.fun, one.nfev, one.nit) == (other.fun, other.nfev, other.nit)
    for field in ("x", "population", "history"):
        np.testing.assert_array_equal(getattr(one, field), getattr(other, field))
