"""What a plugin author uses to declare a component."""

from typing import Any, TypeVar, dataclass_transform

import attrs
import pluggy

_T = TypeVar("_T")

hookimpl = pluggy.HookimplMarker("diffolve")
"""Marks a method as the implementation of the hook with the same name."""


def option(default: Any = attrs.NOTHING, *, within: str | None = None, doc: str = "") -> Any:
    """Declare an option with a description and a valid interval, such as `"[0, 2)"`."""
    return attrs.field(
        default=default,
        validator=_Interval(within) if within else None,
        metadata={"within": within, "doc": doc},
    )


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(attrs.field, option))
def component(cls: type[_T]) -> type[_T]:
    """Turn a class into a component.

    Its annotated fields are its options. Those declared with `attrs.field(init=False)` are its
    state: arrays, numbers, text, and lists, dicts or attrs classes of those. An attribute or
    property `min_population` states the fewest members that it can work with. If one named
    `needs_constraints` is True, a run without constraints spares it all hooks but `on_start` and
    its slot's own. One named `asynchronous` says whether it suits such runs.
    """
    return attrs.define(cls, eq=False, kw_only=True, auto_attribs=True)


@attrs.frozen
class _Interval:
    text: str

    def __call__(self, _: object, field: "attrs.Attribute[Any]", value: Any) -> None:
        low, high = map(float, self.text[1:-1].split(","))
        for number in value if isinstance(value, tuple | list) else [value]:
            if number is None:
                continue
            above = number >= low if self.text[0] == "[" else number > low
            below = number <= high if self.text[-1] == "]" else number < high
            if not (above and below):
                raise ValueError(f"{field.name} must be in {self.text}, got {value!r}")
