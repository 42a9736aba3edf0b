"""The neighbours of a point.

A point is kept in a normal form, in which equal values have equal coordinates: whole numbers are
rounded, a permutation's keys are evenly spaced, and a simplex's coordinates are its shares. Where
only some may be held, the others lie on the lower bound, so that no small step brings one in. Each
move gets copies of one such point, changes each of them in place, and keeps that form.
"""

import functools
import math
from collections.abc import Callable
from typing import Self, TypeAlias

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Box, Floats, Rows

_BITS_OF_A_REAL, _BITS_OF_A_SHARE = 10, 0.3
_NUDGE_RANGE = 30.0
_Source: TypeAlias = Callable[[Rows, Rows, Rows, Generator], Rows]
"""For the places of an order from i to j, the places from which they take their items."""


@attrs.frozen(eq=False)
class Move:
    """One way to change a point, such as a swap, and the coordinates that it may change."""

    name: str
    coordinates: Rows
    size: float
    """About how many neighbours of a point the move reaches."""
    at_most: int = 0
    """For a simplex, how many shares may be held."""

    def neighbours(self, box: Box, x: Floats, n: int, rng: Generator) -> Floats:
        """Draw n neighbours of x, among which may be repeats and x itself."""
        points = x[None].repeat(n, axis=0)
        _MOVES[self.name](self, box, points, rng)
        return points


@attrs.frozen(eq=False)
class Neighbourhood:
    """All the moves that the variables of a box allow."""

    moves: list[Move]
    weight: float
    """The share of the bits in an answer that these moves suit better than DE does.

    That is all of a choice or an order, the last bit of a whole number, and which shares are held.
    """

    @classmethod
    def of(cls, box: Box) -> Self:
        whole = np.flatnonzero((box.integers | box.log_integers) & (box.width > 0))
        counts = np.where(box.integers, box.width, np.inf)[whole]
        bits, unordered = np.log2(counts).clip(max=_BITS_OF_A_REAL), box.unordered[whole]
        ours = float(np.where(unordered, bits, 1).sum())
        total = float(bits.sum() + _BITS_OF_A_REAL * np.count_nonzero(box.smooth))
        moves = []
        if len(whole):
            size = np.where(unordered, counts - 1, 2 * bits - 1).sum()
            moves.append(Move("change", whole, float(size)))
        for name, kind in (("trade", unordered), ("transfer", ~unordered & box.integers[whole])):
            if (n := int(kind.sum())) > 1:
                moves.append(Move(name, whole[kind], n * n / 4))
        for keys in box.permutations:
            if (n := len(at := np.arange(keys.start, keys.stop))) > 1:
                ours, total = ours + _bits_of_orders(n), total + _bits_of_orders(n)
                moves += [Move(name, at, n * (n - 1) / 2) for name in ("reverse", "swap", "shift")]
        for block, held in box.simplexes:
            if (n := len(at := np.arange(block.start, block.stop))) > held:
                supports = _bits_of_orders(n) - _bits_of_orders(held) - _bits_of_orders(n - held)
                ours, total = ours + supports, total + supports
                total += _BITS_OF_A_SHARE * (held - 1) - _BITS_OF_A_REAL * box.smooth[block].sum()
                moves.append(Move("replace", at, float(held * n), held))
        return cls(moves, ours and float(ours / total))

    @property
    def size(self) -> float:
        return sum(move.size for move in self.moves)


def _bits_of_orders(n: int) -> float:
    return math.lgamma(n + 1) / math.log(2)


def normal_form(box: Box, x: Floats) -> Floats:
    """The one point that stands for all those with the same values of the variables as x."""
    x = box.snap(x)
    for keys in box.permutations:
        x[keys] = _keys(x[keys].argsort(kind="stable"))
    for block, at_most in box.simplexes:
        held = (x[block] - np.sort(x[block])[:-at_most].max(initial=0.0)).clip(0)
        if not held.any():
            held[x[block].argmax()] = 1.0
        unheld = box.lower[block] if at_most < len(held) else 0.0
        x[block] = np.where(held, held / held.sum() * box.upper[block], unheld)
    return box.clip(x)


def nudged(box: Box, x: Floats, reach: float, n: int, rng: Generator) -> Floats:
    """Draw n points up to `reach` box widths from x in a few smooth variables or held shares."""
    free = box.smooth.copy()
    for block, _ in box.simplexes:
        free[block] &= x[block] > 0
    draws = rng.random((n, len(x))) * free
    chosen = draws >= draws.max(axis=1, keepdims=True).clip(max=1 - 1 / free.sum())
    lengths = reach * _NUDGE_RANGE ** -rng.random((n, 1))
    return box.clip(x + (chosen & free) * lengths * box.width * rng.standard_normal(draws.shape))


def _one_of(items: Rows, n: int, rng: Generator) -> Rows:
    return items[rng.integers(len(items), size=n)]


def _change(move: Move, box: Box, x: Floats, rng: Generator) -> None:
    """A choice takes any other value. A number goes up or down, more often a little than a lot."""
    rows, at = np.arange(len(x)), _one_of(move.coordinates, len(x), rng)
    now, lower, width = x[rows, at], box.lower[at], box.width[at]
    lengths, signs = rng.random((2, len(x)))
    round_the_ring = lower + (now - lower + np.floor(1 + lengths * (width - 1))) % width
    grain = np.exp(-now * box.log_integers[at])
    steps = np.copysign(grain * np.maximum(width / grain / 2, 1) ** lengths, signs - 0.5)
    steps[abs(now + steps - lower - width / 2) >= width / 2] *= -1
    x[rows, at] = np.where(box.unordered[at], round_the_ring, now + steps)
    x[:] = box.snap(box.clip(x))


def _trade(move: Move, box: Box, x: Floats, rng: Generator) -> None:
    """Two choices with equally long lists exchange their values."""
    first, second = _one_of(move.coordinates, 2 * len(x), rng).reshape(2, -1)
    rows, second = np.arange(len(x)), np.where(box.width[first] == box.width[second], second, first)
    x[rows, first], x[rows, second] = x[rows, second], x[rows, first]


def _transfer(move: Move, box: Box, x: Floats, rng: Generator) -> None:
    """One number goes up by a step, and another down. Two switches exchange their states."""
    at = move.coordinates
    rising, falling = at[x[0, at] + 1 < box.upper[at]], at[x[0, at] - 1 > box.lower[at]]
    if len(rising) and len(falling):
        rows = np.arange(len(x))
        x[rows, _one_of(rising, len(x), rng)] += 1
        x[rows, _one_of(falling, len(x), rng)] -= 1


def _keys(orders: Rows) -> Floats:
    keys: Floats = (orders.argsort(axis=-1) + 0.5) / orders.shape[-1]
    return keys


def _reorder(source: _Source, move: Move, box: Box, x: Floats, rng: Generator) -> None:
    order = x[0, move.coordinates].argsort()
    n = len(order)
    i = rng.integers(n, size=(len(x), 1))
    j = (i + rng.integers(1, n, size=i.shape)) % n
    places = np.arange(n)
    between = (places - i) * (places - j) <= 0
    x[:, move.coordinates] = _keys(order[np.where(between, source(places, i, j, rng), places)])


def _reversed(places: Rows, i: Rows, j: Rows, rng: Generator) -> Rows:
    return i + j - places


def _swapped(places: Rows, i: Rows, j: Rows, rng: Generator) -> Rows:
    return np.where((places == i) | (places == j), i + j - places, places)


def _shifted(places: Rows, i: Rows, j: Rows, rng: Generator) -> Rows:
    """The item at i goes to j, sometimes with those next to it, and the rest close the gap."""
    first, count = np.minimum(i, j), abs(j - i) + 1
    sources: Rows = first + (places - first + np.sign(j - i) * rng.geometric(0.6, i.shape)) % count
    return sources


def _replace(move: Move, box: Box, x: Floats, rng: Generator) -> None:
    """An entry at 0 takes a held one's share, or perhaps a part of it if there is room."""
    rows, at = np.arange(len(x)), move.coordinates
    held = x[0, at] > 0
    giver, taker = _one_of(at[held], len(x), rng), _one_of(at[~held], len(x), rng)
    amount = x[rows, giver]
    if np.count_nonzero(held) < move.at_most:
        amount *= (2 * rng.random(len(x))).clip(max=1)
    rest = x[rows, giver] - amount
    x[rows, giver], x[rows, taker] = np.where(rest, rest, box.lower[giver]), amount


_MOVES: dict[str, Callable[[Move, Box, Floats, Generator], None]] = {
    "change": _change,
    "trade": _trade,
    "transfer": _transfer,
    "reverse": functools.partial(_reorder, _reversed),
    "swap": functools.partial(_reorder, _swapped),
    "shift": functools.partial(_reorder, _shifted),
    "replace": _replace,
}
