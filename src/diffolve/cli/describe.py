"""Words for components and their options, for listings and for TOML comments."""

import inspect
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

import attrs
import tomli_w

from diffolve.config.parts import Part, child_options
from diffolve.config.values import option_fields, plain


def summary(documented: object) -> str:
    """The first paragraph of a docstring, on one line."""
    return " ".join(inspect.cleandoc(documented.__doc__ or "").split("\n\n")[0].split())


def inline(value: Any) -> str:
    """Plain data as a TOML value on one line, which tomli-w offers only for scalars."""
    if isinstance(value, dict):
        keys = (tomli_w.dumps({str(key): 0}).removesuffix("0\n") for key in value)
        pairs = (key + inline(item) for key, item in zip(keys, value.values(), strict=True))
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    if isinstance(value, str | int | float):
        return tomli_w.dumps({"it": value}).removeprefix("it = ").strip()
    return repr(value)


def options(part: Part) -> Iterator[tuple[str, Any, str]]:
    """Each option's name, plain value (None if unset, `attrs.NOTHING` if required) and meaning."""
    tables = part.to_dict()
    for name, (field, kind) in option_fields(part.cls).items():
        value: Any = part.options.get(name, field.default)
        if isinstance(value, attrs.Factory):  # type: ignore[arg-type]
            value = None if value.takes_self else value.factory()
        within = field.metadata.get("within")
        allowed = " or ".join(map(inline, get_args(kind))) if get_origin(kind) is Literal else None
        if held := child_options(part.cls).get(name):
            allowed = f"{'a list of parts' if held.many else 'a part'} for the {held.slot} slot"
            value = tables.get(name, value)
        notes = filter(None, [field.metadata.get("doc"), within and f"in {within}", allowed])
        meaning = "; ".join(note.rstrip(".") for note in notes)
        yield name, value if value is attrs.NOTHING else plain(value), " ".join(meaning.split())
