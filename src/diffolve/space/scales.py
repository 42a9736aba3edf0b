"""Maps between the coordinates that components search and numbers in the user's units.

Each takes (n, m) arrays for its m coordinates, and leaves them unchanged. `decode` gives a valid
value for any point of its box, and `encode` a point that decodes to the given valid value. A row's
result never depends on the other rows.
"""

import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import ClassVar, Self

import attrs
import numpy as np

from diffolve.authoring.arrays import Array, Floats, Mask
from diffolve.authoring.box import Box
from diffolve.errors import ConfigError

MAX_WHOLE = 2**52
ROUNDING = 1e-12
"""How far, relative to its size, a computed number may miss a step or a total."""
_SUM_ROUNDING = 1e-14
_BELOW_ZERO = 0.25


@attrs.frozen(eq=False, slots=False)
class Scale:
    """The scale of a plain real variable, which changes nothing, and the base of all others."""

    low: Floats
    high: Floats
    entrywise: ClassVar[bool] = True
    """Whether each coordinate stands alone, with its own entry in each positional field."""
    discrete: ClassVar[bool] = False

    @classmethod
    def joined(cls, scales: Sequence[Self]) -> Self:
        """Join entrywise scales of this class, so that one set of NumPy calls serves them all."""
        names = [field.name for field in attrs.fields(cls) if not field.kw_only]
        return cls(*(np.concatenate([getattr(each, name) for each in scales]) for name in names))

    def box(self) -> Box:
        return Box(self.low, self.high, self._all(False))

    def decode(self, x: Floats) -> Floats:
        return x

    def encode(self, points: Floats) -> Floats:
        return points

    def settled(self, points: Floats, rounding: float) -> tuple[Floats, Mask]:
        """The valid values nearest to finite `points`, and which lay farther off than `rounding`.

        The caller checks the bounds, so a number beyond them need not be marked.
        """
        return points, np.zeros(points.shape, bool)

    def keeping(self, points: Floats) -> "Scale":
        """A scale on which these values come back from `encode` bit for bit. NaN is skipped."""
        return self

    def _all(self, flag: bool) -> Mask:
        return np.full(len(self.low), flag)


@attrs.frozen(eq=False, slots=False)
class Periodic(Scale):
    """The scale of a real variable whose ends meet. One that is fixed has no period."""

    def box(self) -> Box:
        return Box(self.low, self.high, self._all(False), periodic=self.low < self.high)


@attrs.frozen(eq=False, slots=False)
class Logarithm(Scale):
    """The scale of a real variable that is searched by its logarithm.

    exp(log(v)) is not always v, so the bounds and the values in `kept` are looked up in a table.
    """

    kept: tuple[Floats, ...] = attrs.field(default=(), kw_only=True)

    def box(self) -> Box:
        return Box(np.log(self.low), np.log(self.high), self._all(False))

    def decode(self, x: Floats) -> Floats:
        with np.errstate(under="ignore"):
            computed = np.minimum(np.maximum(np.exp(x), self.low), self.high)
        (keys, values), wanted = self._table, self._keys(x)
        nearest = keys.searchsorted(wanted)
        found = keys.take(nearest, mode="clip") == wanted
        return np.where(found, values.take(nearest, mode="clip"), computed)

    def encode(self, points: Floats) -> Floats:
        return np.log(points)

    def keeping(self, points: Floats) -> Scale:
        return attrs.evolve(self, kept=(*self.kept, points))

    @functools.cached_property
    def _table(self) -> tuple[Floats, Floats]:
        values = np.sort(np.fmax(np.vstack([self.low, self.high, *self.kept]), self.low), axis=0)
        return self._keys(np.log(values)).T.ravel(), values.T.ravel()

    def _keys(self, x: Floats) -> Floats:
        """Keys that sort by column and then by value, as NumPy sorts complex numbers."""
        keys = np.empty(x.shape, complex)
        keys.real, keys.imag = np.arange(x.shape[1]), x
        return keys


@attrs.frozen(eq=False, slots=False)
class Whole(Scale):
    """The scale of an integer. Its box reaches half a step beyond `low` and `high`."""

    discrete: ClassVar[bool] = True

    def box(self) -> Box:
        return Box(*self._widened(), self._all(True))

    def decode(self, x: Floats) -> Floats:
        return np.minimum(np.maximum(np.floor(x + 0.5), self.low), self.high) + 0.0  # no -0.0

    def settled(self, points: Floats, rounding: float) -> tuple[Floats, Mask]:
        return points + 0.0, points % 1 != 0

    def _widened(self) -> tuple[Floats, Floats]:
        margin = 0.5 * (self.low < self.high)
        return self.low - margin, self.high + margin


@attrs.frozen(eq=False, slots=False)
class Positions(Whole):
    """The scale of a `Choice`: whole numbers that have no order."""

    def box(self) -> Box:
        return Box(*self._widened(), self._all(True), self._all(True))


@attrs.frozen(eq=False, slots=False)
class WholeLogarithm(Whole):
    """The scale of an integer that is searched by its logarithm."""

    def box(self) -> Box:
        lower, upper = np.log(self._widened())
        return Box(lower, upper, self._all(False), log_integers=self._all(True))

    def decode(self, x: Floats) -> Floats:
        return super().decode(np.exp(x))

    def encode(self, points: Floats) -> Floats:
        return np.log(points)


@attrs.frozen(eq=False, slots=False)
class Steps(Scale):
    """The scale of a variable with a step.

    The coordinate k, from 0 to `count`, stands for (first + k·stride) / divisor. Where possible,
    all three are whole. Only the division rounds then, so that 3 steps of 0.1 are 0.3.
    """

    first: Floats
    stride: Floats
    divisor: Floats
    count: Floats
    discrete: ClassVar[bool] = True

    @classmethod
    def of(cls, low: Floats, high: Floats, step: float) -> Self:
        if (np.maximum(high - low, np.maximum(-low, high)) / MAX_WHOLE >= step).any():
            raise ConfigError(f"its step of {step:g} is too small for its bounds")
        divisor = _common_denominator([step, *np.unique(low).tolist()], abs(np.r_[low, high]).max())
        first, stride = low, np.full(len(low), step)
        if divisor:
            first, stride = np.round(first * divisor), np.round(stride * divisor)
        divisors = np.full(len(low), float(divisor or 1))
        count = np.round((high - low) / step)
        count -= (first + count * stride) / divisors - high > 1e-9 * step
        last = np.minimum((first + count * stride) / divisors, high)
        return cls(low, last, first, stride, divisors, count)

    def box(self) -> Box:
        return self._counter.box()

    def decode(self, x: Floats) -> Floats:
        steps = self._counter.decode(x)
        values: Floats = np.minimum((self.first + steps * self.stride) / self.divisor, self.high)
        return values

    def encode(self, points: Floats) -> Floats:
        steps: Floats = (points.clip(self.low, self.high) - self.low) / self._step
        return steps.round()

    def settled(self, points: Floats, rounding: float) -> tuple[Floats, Mask]:
        nearest = self.decode(self.encode(points))
        slack = np.minimum(rounding * (abs(nearest) + self._step), self._step / 4)
        return nearest, abs(nearest - points) > slack

    @property
    def _step(self) -> Floats:
        return np.divide(self.stride, self.divisor)

    @functools.cached_property
    def _counter(self) -> Whole:
        return Whole(np.zeros(len(self.count)), self.count)


def _common_denominator(numbers: list[float], largest: float) -> int | None:
    """The common denominator of numbers read as fractions, such as 1/3; None if it is too large."""
    common = 1
    for number in numbers:
        written = Fraction(repr(number))
        simple = written.limit_denominator(10_000)
        common = math.lcm(common, (simple if float(simple) == number else written).denominator)
        if common > 10**22 or common * max(float(largest), numbers[0]) >= MAX_WHOLE / 4:
            return None
    return common


@attrs.frozen(eq=False, slots=False)
class RandomKeys(Scale):
    """The scale of a `Permutation`: each item has a key, and items stand in the order of those."""

    entrywise: ClassVar[bool] = False
    discrete: ClassVar[bool] = True

    def box(self) -> Box:
        n = len(self.low)
        return Box(
            np.zeros(n), np.full(n, float(n > 1)), self._all(False), permutations=(slice(0, n),)
        )

    def decode(self, x: Floats) -> Floats:
        return x.argsort(axis=1, kind="stable").astype(float)

    def encode(self, points: Floats) -> Floats:
        return (self.decode(points) + 0.5) / len(self.low)

    def settled(self, points: Floats, rounding: float) -> tuple[Floats, Mask]:
        nearest = self.decode(self.encode(points))
        return nearest, nearest != points


@attrs.frozen(eq=False, slots=False)
class SimplexShares(Scale):
    """The scale of a `Simplex`: the coordinates above 0, scaled to add up to the total.

    The box reaches below 0, so that a search finds exact zeros whatever its repair. With `at_most`,
    the greatest coordinate that is left out takes the place of 0, which keeps the map continuous.
    """

    at_most: int
    kept: tuple[Floats, ...] = ()
    """Shares that miss the total by rounding, and yet are not to be scaled."""
    entrywise: ClassVar[bool] = False

    def box(self) -> Box:
        n = len(self.low)
        lower = self.high * (-_BELOW_ZERO if n > 1 else 1)
        return Box(lower, self.high, self._all(False), simplexes=((slice(0, n), self.at_most),))

    @np.errstate(under="ignore")
    def decode(self, x: Floats) -> Floats:
        rest = len(self.low) - self.at_most
        level = np.partition(x, rest - 1, axis=1)[:, rest - 1 : rest].clip(0) if rest else 0.0
        held = np.maximum(x - level, 0.0, order="C") + 0.0  # the order of a sum follows the layout
        empty = np.flatnonzero(~held.any(axis=1))
        held[empty, x[empty].argmax(axis=1)] = 1.0
        shares: Floats = held / held.sum(axis=1, keepdims=True) * self.high
        if not self.kept:
            return shares
        as_given = np.isin(_whole_rows(held), _whole_rows(np.vstack(self.kept)))
        return np.where(as_given, held, shares)

    def settled(self, points: Floats, rounding: float) -> tuple[Floats, Mask]:
        inside = points.clip(0, self.high) + 0.0
        nearest = self.decode(inside)
        sound = (abs(nearest - inside) <= _SUM_ROUNDING * inside).all(axis=1, keepdims=True)
        return np.where(sound, inside, nearest), abs(nearest - points) > rounding * self.high

    def keeping(self, points: Floats) -> Scale:
        return attrs.evolve(self, kept=(*self.kept, points))


def _whole_rows(table: Floats) -> Array:
    """Each row of a table as one item of bytes, so that `np.isin` compares whole rows."""
    return np.ascontiguousarray(table).view(f"V{table.itemsize * table.shape[1]}")
