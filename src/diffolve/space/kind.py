"""`Variable`, the interface of the kinds of variable.

A declaration is checked by the `Space` that takes it, which knows its name. All methods but
`checked` are for the checked copy.
"""

import abc
import functools
import itertools
import math
import operator
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import attrs
import numpy as np

from diffolve.authoring.arrays import Array, Floats
from diffolve.errors import ConfigError
from diffolve.space.arrays import numbers_in, packed, position
from diffolve.space.outline import label
from diffolve.space.scales import Scale

When: TypeAlias = Mapping[str, Any] | None


class Variable(abc.ABC):
    """A kind of variable. Its value takes up `size` numbers of a decoded point."""

    type_name: ClassVar[str]
    """The name of this kind in TOML files and checkpoints."""
    whole: ClassVar[bool] = False
    """Whether the variable's numbers are whole."""
    needs_name: ClassVar[bool] = False
    """Whether the variable needs a name, since its numbers mean nothing in an array of floats."""
    if TYPE_CHECKING:

        @property
        def shape(self) -> Any: ...
        @property
        def when(self) -> When: ...

    @abc.abstractmethod
    def checked(self) -> Self:
        """A checked copy in normal form, whose `shape` is a tuple. It allocates no such array."""

    @abc.abstractmethod
    def ends(self) -> tuple[Any, Any]:
        """The least and the greatest number, as declared. They broadcast to `shape`."""

    @abc.abstractmethod
    def scale(self, low: Floats, high: Floats) -> Scale:
        """The scale on which the variable is searched, given each coordinate's checked ends."""

    @abc.abstractmethod
    def rule(self) -> str:
        """Words for an error message: what each number must be, besides within the bounds."""

    def detail(self) -> str:
        """What a printed result says of the variable besides its bounds, such as "log"."""
        return ""

    @functools.cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def options(self) -> Sequence[Any] | None:
        """The objects that the variable's numbers index, or None if they are plain numbers."""
        return None

    def reader(self) -> Callable[[Any], Any]:
        """The function that turns the variable's decoded numbers into what the objective gets.

        It is called for each variable of each point, and so is a built-in one where it can be.
        """
        return self._array if self.shape else int if self.whole else float

    def batch(self, numbers: Floats) -> Any:
        """What a vectorized objective gets for (n, size) numbers. It may share their memory."""
        numbers = numbers.reshape(-1, *self.shape)
        if not self.when:
            return self._present(numbers) if self.whole else numbers
        if self.options is None:
            return numbers
        return np.where(np.isnan(numbers), np.array(None), self._present(np.nan_to_num(numbers)))

    def _array(self, numbers: Floats) -> Array:
        numbers = numbers.reshape(self.shape)
        return self._present(numbers) if self.whole else numbers.copy()

    def _present(self, numbers: Floats) -> Array:
        """Whole numbers as integers, or as the options that they stand for."""
        integers = numbers.astype(int)
        return integers if self.options is None else self._packed.take(integers)

    @functools.cached_property
    def _packed(self) -> Array:
        return packed(self.options or (), plain=bool(self.shape))

    def read(self, value: Any) -> Floats:
        """A user's value as (size,) numbers. Whether they are valid is for the scale to say."""
        if self.options is not None:
            return np.array([position(each, self.options) for each in self._entries(value)], float)
        numbers = numbers_in(value)
        if numbers is None or numbers.shape != self.shape:
            wanted = f"numbers of shape {self.shape}" if self.shape else "a number"
            raise ConfigError(f"must be {wanted}, got {reprlib.repr(value)}")
        return numbers.reshape(-1)

    def labels(self, name: str) -> list[str]:
        return [label(name, index) for index in np.ndindex(self.shape)]

    def declaration(self) -> dict[str, Any]:
        """The variable as a table: its type, and the options that differ from their defaults."""
        table: dict[str, Any] = {"type": self.type_name}
        for field in attrs.fields(type(self)):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            if value is not field.default and (field.name != "shape" or value):
                table[field.name] = value
        return table

    def _entries(self, value: Any) -> list[Any]:
        entries = [value]
        for length in self.shape:
            if not all(
                np.iterable(each) and operator.length_hint(each) == length for each in entries
            ):
                raise ConfigError(f"must have the shape {self.shape}, got {reprlib.repr(value)}")
            entries = [*itertools.chain.from_iterable(entries)]
        return entries
