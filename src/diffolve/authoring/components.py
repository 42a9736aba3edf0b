"""What a plugin author uses to declare a component."""

import operator
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, dataclass_transform

import attrs
import pluggy

_T = TypeVar("_T")

hookimpl = pluggy.HookimplMarker("diffolve")
"""Marks a method as the implementation of the hook with the same name."""


def option(
    default: Any = attrs.NOTHING,
    *,
    within: str | None = None,
    doc: str = "",
    slot: str | None = None,
) -> Any:
    """Declare an option with a description and a valid interval, such as `"[0, 2)"`.

    With `slot`, the option holds components of that slot. Its type is then `Child`,
    `Child | None` or `tuple[Child, ...]`, and its default is written as in a config.
    """
    return attrs.field(
        default=default,
        validator=_interval(within) if within else None,
        metadata={"within": within, "doc": doc, "slot": slot},
    )


class Child:
    """A component that another holds as an option.

    Calling it asks its slot's hook, with all that hook's parameters but `donors` and `rng`, and
    checks the answer. A control, mutation, repair or crossover also takes `rows`, the numbers of
    the trials that it is to answer for. The engine calls its other hooks, and saves its state.
    """

    # Python calls what this slot holds, which spares a frame on each call.
    __slots__ = ("__call__", "component", "name")

    def __init__(self, name: str, component: Any) -> None:
        self.name = name
        """The child's registered name, or else the name of its class or function."""
        self.component = component
        """The child's instance, with its options and its state."""
        self.__call__: Callable[..., Any] = self._refuse

    def _refuse(self, *arguments: Any, **named: Any) -> NoReturn:
        raise TypeError(f"{self.name!r} is not in a run yet, or is an extra, which has no hook")


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(attrs.field, option))
def component(cls: type[_T]) -> type[_T]:
    """Turn a class into a component.

    Its annotated fields are its options. Those declared with `attrs.field(init=False)` are its
    state: arrays, numbers, text, and lists, dicts or attrs classes of those. It may have these
    attributes or properties:

    - `min_population`: the fewest members that it can work with. A mutation needs as many in each
      neighbourhood, the target included.
    - `whole_population`: as a neighbourhood, it restricts nothing. As a mutation, it draws rows
      itself, and so suits only such a neighbourhood.
    - `reads_only_donors`: its trial depends on no member but the parent and those from `donors`.
      A subclass that overrides the hook must declare this again.
    - `needs_constraints`, `needs_exact_values`: a run without constraints, or a noisy one, spares
      it all hooks but `on_start` and its slot's own.
    - `needs_residuals`: in a fit, its proposals come back with their residuals.
    - `needs_start`: it works only from `x0`, so a tuning tries it only where it is named.
    - `asynchronous`, `several_objectives`: whether it suits such runs.
    - `pipelined`: in an asynchronous run, it may propose while its points are under way, and
      receives them one by one.
    - `sees_all_trials`: its outcome is the whole generation's, even when it is a `Child`.
    """
    return attrs.define(cls, eq=False, kw_only=True, auto_attribs=True)


def _interval(text: str) -> Callable[[object, "attrs.Attribute[Any]", Any], None]:
    low, high = map(float, text[1:-1].split(","))
    above = operator.ge if text[0] == "[" else operator.gt
    below = operator.le if text[-1] == "]" else operator.lt

    def check(_: object, field: "attrs.Attribute[Any]", value: Any) -> None:
        for number in value if isinstance(value, (tuple, list)) else (value,):
            if number is not None and not (above(number, low) and below(number, high)):
                raise ValueError(f"{field.name} must be in {text}, got {value!r}")

    return check
