"""Formulas that many components share."""

import functools

import numpy as np

from diffolve.authoring.arrays import Array, Floats, Mask, PerTrial, Rows
from diffolve.authoring.box import Box
from diffolve.authoring.draws import buffered, random_mask, random_rows, random_words

_DRAW_RANGE = 2**30
# NumPy takes arrays as operands faster than Python's numbers.
_ONE, _SCALE = np.array(1.0), np.array(float(_DRAW_RANGE))
_operand = functools.lru_cache(maxsize=4)(np.array)


def add_differences(
    base: Floats, x: Floats, donors: Rows, F: PerTrial, box: Box | None = None
) -> Floats:
    """base + F·(x[donors[0]] - x[donors[1]] + x[donors[2]] - x[donors[3]] + ...).

    If `box` is given, the difference in a choice or a periodic variable goes the shorter way round.
    """
    step: Floats = x.take(donors[0], 0)
    step -= x.take(donors[1], 0)
    if len(donors) > 2:
        for plus, minus in zip(donors[2::2], donors[3::2], strict=True):
            step += x.take(plus, 0) - x.take(minus, 0)
    if box is not None:
        step = box.shortest(step)
    step *= _operand(F) if type(F) is float else F
    step += base
    return step


def binomial_mask(
    rng: np.random.Generator, n: int, d: int, CR: PerTrial, always_force: bool = True
) -> Mask:
    """The (n, d) mask of binomial crossover, in which each flag is True with chance CR.

    One random flag is set for certain in every row or, without `always_force`, in each empty row.
    """
    if type(CR) is float or not isinstance(CR, np.ndarray):
        return _draw_mask_ahead(rng, n, d, CR, always_force)
    if not always_force:
        return _draw_mask(rng, n, d, CR, always_force)
    # The mask itself depends on the column, but its draws can still be made ahead.
    limits = (np.minimum(CR, _ONE) * _SCALE).astype(np.int32)
    mask: Mask = _draws_with_forced(rng, n, d) < limits
    return mask


def force_one(mask: Mask, forced: Rows, always: bool) -> Mask:
    """Set the flag at each row's `forced` index, in place."""
    n, d = mask.shape
    places = np.arange(0, n * d, d) + forced
    mask.put(places if always else places[~mask.any(axis=1)], True)
    return mask


def _draw_mask(rng: np.random.Generator, n: int, d: int, CR: PerTrial, always: bool) -> Mask:
    return force_one(random_mask(rng, n, d, CR), random_rows(rng, d, n), always)


_draw_mask_ahead = buffered("masks")(_draw_mask)


@buffered("mask draws")
def _draws_with_forced(rng: np.random.Generator, n: int, d: int) -> Array:
    """Uniform whole numbers, with one in each row that is below any limit."""
    draws = random_words(rng, n, d, np.int32)
    draws &= _DRAW_RANGE - 1
    draws.put(np.arange(0, n * d, d) + random_rows(rng, d, n), -(2**31))
    return draws
