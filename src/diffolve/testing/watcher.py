"""A component that wraps every hook, and notices a change in any of its arguments."""

import functools
import inspect
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from diffolve import Run, component, hookimpl
from diffolve.hookspecs import HOOK_NAMES, Hooks


def contents(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Each array and single value inside `value`: its path, and a copy that compares exactly."""
    if isinstance(value, np.ndarray):
        yield path, (value.shape, value.tobytes())
    elif isinstance(value, Mapping | list | tuple | deque):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from contents(f"{path}[{key!r}]", item)
    elif attrs.has(type(value)):
        for field in attrs.fields(type(value)):
            if field is not attrs.fields(Run).shared:
                yield from contents(f"{path}.{field.name}", getattr(value, field.name, None))
    else:
        yield path, repr(value)


def _wrapper(hook: str) -> Callable[..., Any]:
    specification = getattr(Hooks, hook)
    names = list(inspect.signature(specification).parameters)[1:]

    def snapshot(arguments: tuple[Any, ...]) -> dict[str, Any]:
        named = zip(names, arguments, strict=True)
        return dict(item for name, value in named for item in contents(name, value))

    @hookimpl(wrapper=True, tryfirst=True)
    @functools.wraps(specification, updated=())
    def watch(_: object, *arguments: Any) -> Generator[None, Any, Any]:
        before = snapshot(arguments)
        answer = yield
        if changed := before.items() ^ snapshot(arguments).items():
            raise AssertionError(f"{hook} changed its argument {min(path for path, _ in changed)}")
        return answer

    return watch


# It wraps `choose_neighbours` too, but leaves the answer as it is.
_MEMBERS = {"whole_population": True, **{hook: _wrapper(hook) for hook in HOOK_NAMES}}
Watcher: type = component(type("Watcher", (), _MEMBERS))
