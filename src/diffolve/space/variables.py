"""The kinds of variable: `Real`, `Integer`, `Choice`, `Permutation`, `Simplex` and `Constant`."""

import contextlib
import itertools
import math
import reprlib
from collections.abc import Callable, Iterable, Sequence
from numbers import Number
from typing import Any, ClassVar, Self, TypeAlias

import attrs
import numpy as np

from diffolve import limits
from diffolve.authoring.arrays import Floats
from diffolve.config.values import convert
from diffolve.errors import ConfigError
from diffolve.space import scales
from diffolve.space.arrays import checked_shape, numbers_in, position
from diffolve.space.kind import Variable, When
from diffolve.space.scales import Scale

Shape: TypeAlias = int | Sequence[int] | None

_MAX_LOG_INTEGER = 10**13  # beyond it, a logarithm cannot tell neighbours apart


@attrs.frozen(slots=False)
class _Interval(Variable):
    low: Any
    high: Any
    log: bool = False
    step: float | None = attrs.field(default=None, kw_only=True)
    shape: Shape = attrs.field(default=None, kw_only=True)
    when: When = attrs.field(default=None, kw_only=True)

    def checked(self) -> Self:
        low, high = numbers_in(self.low), numbers_in(self.high)
        if low is None or high is None:
            raise ConfigError(f"low and high must be numbers, got {reprlib.repr(self.ends())}")
        shape = checked_shape(self.shape, low.shape, high.shape)
        log = convert(self.log, bool, "log")
        step = convert(self.step, int | None if self.whole else float | None, "step")
        if log and (low <= 0).any():
            raise ConfigError(f"it is log-scaled, so low must be above 0, got {low.min():g}")
        if step is not None and not 0 < step < math.inf:
            raise ConfigError(f"step must be above 0 and finite, got {step}")
        if log and step:
            raise ConfigError("give log or step, but not both")
        least, greatest = (end if end.ndim else end.item() for end in (low, high))
        return attrs.evolve(self, low=least, high=greatest, log=log, step=step, shape=shape)

    def ends(self) -> tuple[Any, Any]:
        return self.low, self.high

    def detail(self) -> str:
        return f"step {self.step:g}" if self.step else "log" * self.log

    def rule(self) -> str:
        if self.step:
            return f"a whole number of steps of {self.step:g} from its lower bound"
        return "a whole number" if self.whole else "a number"


@attrs.frozen(slots=False)
class Real(_Interval):
    """A number from `low` to `high`, or an array of them.

    Attributes:
        low: The lower bound: a number, or an array that broadcasts to `shape`.
        high: The upper bound, in the same forms.
        log: Give each decade an equal share of the search.
        step: Allow only `low`, `low + step`, and so on up to `high`.
        shape: The shape of the array. By default it is the shape of the bounds.
        when: Other variables' names, each with a value or a list of values. Unless all have one
            of those, this variable is absent.
        periodic: `low` and `high` are the same point, as of an angle, and the search passes
            freely from one to the other.
    """

    periodic: bool = attrs.field(default=False, kw_only=True, metadata={"stored_if_set": True})
    type_name: ClassVar[str] = "real"

    def checked(self) -> Self:
        real = attrs.evolve(super().checked(), periodic=convert(self.periodic, bool, "periodic"))
        if real.periodic and real.log:
            raise ConfigError("give periodic or log, but not both")
        if real.periodic and real.step:
            raise ConfigError(
                "give periodic or step, but not both. For steps round a circle, list them in a "
                "Choice, whose ends meet too"
            )
        return real

    def detail(self) -> str:
        return "periodic" if self.periodic else super().detail()

    def scale(self, low: Floats, high: Floats) -> Scale:
        if self.periodic:
            return scales.Periodic(low, high)
        if self.step:
            return scales.Steps.of(low, high, self.step)
        return (scales.Logarithm if self.log else Scale)(low, high)


@attrs.frozen(slots=False)
class Integer(_Interval):
    """A whole number from `low` to `high`, both included.

    `log`, `step`, `shape` and `when` are as for `Real`.
    """

    type_name: ClassVar[str] = "integer"
    whole: ClassVar[bool] = True

    def scale(self, low: Floats, high: Floats) -> Scale:
        if self.step:
            return scales.Steps.of(low, high, float(self.step))
        if self.log and high.max() > _MAX_LOG_INTEGER:
            raise ConfigError(f"it is log-scaled, so high may be at most {_MAX_LOG_INTEGER:g}")
        return (scales.WholeLogarithm if self.log else scales.Whole)(low, high)


def _listed(values: Iterable[Any]) -> tuple[Any, ...]:
    # A set has no order that a seed could repeat.
    if isinstance(values, str | bytes | set | frozenset) or not np.iterable(values):
        raise ConfigError(f"a Choice or Permutation takes a list, got {reprlib.repr(values)}")
    listed = tuple(itertools.islice(values, limits.MAX_VARIABLES + 1))
    if len(listed) > limits.MAX_VARIABLES:
        raise ConfigError(f"a Choice or Permutation takes at most {limits.MAX_VARIABLES:,} items")
    return listed


@attrs.frozen(slots=False)
class Choice(Variable):
    """One of the given values, or an array of them. In `result.x` it is its position in the list.

    `shape` and `when` are as for `Real`.
    """

    values: tuple[Any, ...] = attrs.field(converter=_listed)
    shape: Shape = attrs.field(default=None, kw_only=True)
    when: When = attrs.field(default=None, kw_only=True)
    type_name: ClassVar[str] = "choice"
    whole: ClassVar[bool] = True
    needs_name: ClassVar[bool] = True

    def checked(self) -> Self:
        if not self.values:
            raise ConfigError("it has no values to choose from")
        return attrs.evolve(self, shape=checked_shape(self.shape))

    def ends(self) -> tuple[Any, Any]:
        return 0, len(self.values) - 1

    def scale(self, low: Floats, high: Floats) -> Scale:
        return scales.Positions(low, high)

    def detail(self) -> str:
        return f"{'each ' * bool(self.shape)}one of {len(self.values)}"

    def rule(self) -> str:
        return "a whole number"

    @property
    def options(self) -> Sequence[Any]:
        return self.values

    def reader(self) -> Callable[[Any], Any]:
        return self._array if self.shape else dict(enumerate(self.values)).__getitem__


def _count_or_list(items: int | Iterable[Any]) -> Any:
    return items if isinstance(items, Number) else _listed(items)  # type: ignore[arg-type]


@attrs.frozen(slots=False)
class Permutation(Variable):
    """An order: of the numbers below `items` as an array, or of a list of items as a list.

    `when` is as for `Real`.
    """

    items: int | tuple[Any, ...] = attrs.field(converter=_count_or_list)
    when: When = attrs.field(default=None, kw_only=True)
    type_name: ClassVar[str] = "permutation"
    whole: ClassVar[bool] = True
    needs_name: ClassVar[bool] = True

    def checked(self) -> Self:
        items = self.options if self.options is not None else convert(self.items, int, "items")
        checked = attrs.evolve(self, items=items)
        checked_shape(checked.shape)
        return checked

    @property
    def shape(self) -> tuple[int]:
        return (len(self.items) if isinstance(self.items, tuple) else self.items,)

    def ends(self) -> tuple[Any, Any]:
        return 0, self.size - 1

    def scale(self, low: Floats, high: Floats) -> Scale:
        seen: set[Any] = set()
        for item in self.options or ():
            with contextlib.suppress(TypeError):  # it has no hash
                if (type(item), item) in seen:  # two orders would then be one model
                    raise ConfigError(
                        f"it has the item {item!r} twice. Order their positions instead, with "
                        f"Permutation({self.size})"
                    )
                seen.add((type(item), item))
        return scales.RandomKeys(low, high)

    def detail(self) -> str:
        return "any order"

    def rule(self) -> str:
        return f"part of an order that has each of {self.size} items once"

    @property
    def options(self) -> Sequence[Any] | None:
        return self.items if isinstance(self.items, tuple) else None

    def reader(self) -> Callable[[Any], Any]:
        return self._array if self.options is None else self._list

    def _list(self, numbers: Floats) -> list[Any]:
        assert self.options is not None
        return [*map(self.options.__getitem__, numbers.astype(int).tolist())]


@attrs.frozen(slots=False)
class Simplex(Variable):
    """An array of `n` shares, which are at least 0 and add up to `total`.

    With `at_most`, no more than so many are above 0. `when` is as for `Real`.
    """

    n: int
    total: float = 1.0
    at_most: int | None = None
    when: When = attrs.field(default=None, kw_only=True)
    type_name: ClassVar[str] = "simplex"

    def checked(self) -> Self:
        (n,) = checked_shape(convert(self.n, int, "n"))
        total = convert(self.total, float, "total")
        at_most = convert(self.at_most, int | None, "at_most")
        if not 1e-100 <= total <= 1e100:
            raise ConfigError(f"total must be above 0, from 1e-100 to 1e100, got {total:g}")
        if at_most is not None and at_most < 1:
            raise ConfigError(f"at_most must be 1 or more, got {at_most}")
        return attrs.evolve(self, n=n, total=total, at_most=min(at_most or n, n))

    @property
    def shape(self) -> tuple[int]:
        return (self.n,)

    def ends(self) -> tuple[Any, Any]:
        return 0, self.total

    def scale(self, low: Floats, high: Floats) -> Scale:
        return scales.SimplexShares(low, high, self.at_most or self.n)

    def rule(self) -> str:
        sparse = f", at most {self.at_most} of them above 0" * (self.at_most != self.n)
        return f"one of {self.n} shares that add up to {self.total:g}{sparse}"


@attrs.frozen(slots=False)
class Constant(Variable):
    """Any object, passed on as it is. A number, text, truth value or None needs no wrapping."""

    value: Any
    type_name: ClassVar[str] = "constant"
    shape: ClassVar[tuple[int]] = (0,)
    when: ClassVar[None] = None
    needs_name: ClassVar[bool] = True

    def checked(self) -> Self:
        return self

    def ends(self) -> tuple[Any, Any]:
        return 0, 0

    def scale(self, low: Floats, high: Floats) -> Scale:
        return Scale(low, high)

    def detail(self) -> str:
        return "constant"

    def rule(self) -> str:
        return reprlib.repr(self.value)

    def reader(self) -> Callable[[Any], Any]:
        return self.batch

    def batch(self, numbers: Floats) -> Any:
        return self.value

    def read(self, value: Any) -> Floats:
        position(value, [self.value])
        return np.empty(0)


KINDS: dict[str, type[Variable]] = {
    kind.type_name: kind for kind in (Real, Integer, Choice, Permutation, Simplex, Constant)
}
