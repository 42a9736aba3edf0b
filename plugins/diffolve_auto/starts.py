"""Starting points for local searches."""

import numpy as np
from numpy.random import Generator

from diffolve import Box, Floats, Points, Run

MAX_VARIABLES_DOC = "It stays idle with more variables than this"


def is_small_enough(run: Run, max_variables: int | None) -> bool:
    return max_variables is None or run.dim <= max_variables


def is_blind(run: Run) -> bool:
    """Whether all members tie with a best point that never improved, as on a plateau."""
    members, best = run.population, run.best
    if best.generation or not run.box.width.any():
        return False
    return bool(((members.f == best.f) & (members.violation == best.violation)).all())


def given_members(run: Run) -> Points:
    """The members that are still as the user gave them, and have a value."""
    members, given = run.population, set(map(tuple, run.given.tolist()))
    rows = [tuple(x) in given for x in members.x.tolist()]
    return members.take(np.flatnonzero(rows & (members.f < np.inf)))


def centre_of_better_half(run: Run) -> Floats:
    """The mean of the better half of the members, with the best member's choices."""
    members = run.population
    better = members.x[members.key.argsort(kind="stable")[: (len(members) + 1) // 2]]
    centre = run.box.from_unit(run.box.to_unit(run.box.unrolled(better, better[0])).mean(axis=0))
    return np.where(run.box.unordered, better[0], centre)


def of_any_magnitude(box: Box, x: Floats, rng: Generator, together: bool = True) -> Floats:
    """Shrink points towards zero by up to 2 decades, and each coordinate by up to 0.7 more.

    `together` gives all points the same first factor. Choices and periodic variables stay put.
    """
    zero = box.clip(np.zeros(x.shape[1]))
    decades = 2 * rng.random((1 if together else len(x), 1)) + 0.7 * rng.random(x.shape)
    return np.where(box.ring, x, box.clip(zero + (x - zero) * 10**-decades))
