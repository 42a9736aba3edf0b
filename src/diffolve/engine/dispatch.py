"""Calls hooks. Pluggy registers, checks and wraps them; unwrapped ones are called directly."""

import functools
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any, NoReturn

import attrs
import pluggy

from diffolve.authoring.draws import Stream
from diffolve.config.parts import Part
from diffolve.errors import ConfigError, PluginError
from diffolve.hookspecs import Hooks


@attrs.frozen
class Hook:
    """One hook of one run, ready to call."""

    name: str
    call: Callable[..., Any]
    """Takes the arguments of the specification in order, without `rng`."""
    providers: str
    """Who takes part in a call, for messages. Empty if nobody does."""

    def mistake(self, what: str) -> PluginError:
        return PluginError(f"{self.providers}: {self.name} {what}")


class _Manager(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        # Pluggy's careful look at every dunder attribute would take milliseconds.
        return None if name.startswith("__") else super().parse_hookimpl_opts(plugin, name)


def _manager_of(components: Sequence[object]) -> pluggy.PluginManager:
    manager = _Manager("diffolve")
    manager.add_hookspecs(Hooks)
    # Pluggy calls the last registered first, and the config's order should hold.
    for index in reversed(range(len(components))):
        manager.register(components[index], str(index))
    return manager


@functools.lru_cache(maxsize=64)
def _wiring(classes: tuple[type, ...]) -> pluggy.HookRelay:
    """Pluggy's verdict on these classes, on blank instances, so that later runs can reuse it."""
    return _manager_of([object.__new__(cls) for cls in classes]).hook


class Dispatcher:
    """Fresh components for one run, their random streams, and their hooks."""

    def __init__(self, parts: Sequence[Part], seed: int) -> None:
        self.parts = parts
        self.components = [part.build() for part in parts]
        self.streams: dict[str, Stream] = {}
        self._seed = seed
        try:
            self._wiring = _wiring(tuple(map(type, self.components)))
        except pluggy.PluginValidationError as error:
            culprit = next(part for part in parts if part.cls is type(error.plugin))
            raise ConfigError(f"{culprit.label}: {error}") from None

    def hook(self, name: str) -> Hook:
        """All implementations of a hook, called as one."""
        return self._bind(name, self._implementations(name))

    def hooks_by_component(self, name: str) -> dict[int, Hook]:
        """Each implementation on its own, within the hook's wrappers, by component number."""
        impls = self._implementations(name)
        wrappers = [impl for impl in impls if _wraps(impl)]
        plain = [impl for impl in impls if not _wraps(impl)]
        return {int(impl.plugin_name): self._bind(name, [*wrappers, impl]) for impl in plain}

    def _implementations(self, name: str) -> list[pluggy.HookImpl]:
        return list(reversed(getattr(self._wiring, name).get_hookimpls()))

    def _bind(self, name: str, impls: Sequence[pluggy.HookImpl]) -> Hook:
        spec = getattr(self._wiring, name).spec
        labels = [self.parts[int(impl.plugin_name)].label for impl in impls]
        providers = " with ".join(reversed(labels))
        if name not in self.streams and any("rng" in i.argnames + i.kwargnames for i in impls):
            self.streams[name] = Stream(self._seed, name)
        if any(_wraps(impl) or impl.kwargnames for impl in impls):
            takers = [(self._through_pluggy(name, impls), spec.argnames, providers)]
        else:
            takers = [(self._own(i), i.argnames, who) for i, who in zip(impls, labels, strict=True)]
        calls = [
            _adapter(spec.argnames, wanted)(function, self.streams.get(name), f"{who}: {name}")
            for function, wanted, who in takers
        ]
        call = calls[0] if len(calls) == 1 else _in_turn(calls, spec.opts["firstresult"])
        return Hook(name, call, providers)

    def _own(self, impl: pluggy.HookImpl) -> Callable[..., Any]:
        """The implementation, bound to this run's component instead of the blank one."""
        function = impl.function
        if isinstance(function, MethodType) and function.__self__ is impl.plugin:
            return MethodType(function.__func__, self.components[int(impl.plugin_name)])
        return function

    def _through_pluggy(self, name: str, impls: Sequence[pluggy.HookImpl]) -> Callable[..., Any]:
        taking_part = sorted({int(impl.plugin_name) for impl in impls})
        caller = getattr(_manager_of([self.components[i] for i in taking_part]).hook, name)
        names = caller.spec.argnames
        return lambda *arguments: caller(**dict(zip(names, arguments, strict=True)))


def _wraps(impl: pluggy.HookImpl) -> bool:
    return impl.wrapper or impl.hookwrapper


_ADAPTER = """
def bind(function, rng, who):
    def call({given}):
        try:
            return function({wanted})
        except Exception as error:
            blame(who, error)
    return call
"""


@functools.lru_cache(maxsize=256)
def _adapter(offered: tuple[str, ...], wanted: tuple[str, ...]) -> Callable[..., Any]:
    """Binds a function that takes some of a hook's parameters into one that takes them all.

    Compiled, because picking from *args costs four times as much. All names are the
    specification's own: pluggy has refused any others.
    """
    given = ", ".join(name for name in offered if name != "rng")
    namespace: dict[str, Any] = {"blame": _blame}
    exec(_ADAPTER.format(given=given, wanted=", ".join(wanted)), namespace)
    bind: Callable[..., Any] = namespace["bind"]
    return bind


def _blame(who: str, error: Exception) -> NoReturn:
    if isinstance(error, ConfigError):
        raise ConfigError(f"{who}: {error}") from None
    raise PluginError(f"{who} raised {type(error).__name__}: {error}") from error


def _in_turn(calls: Sequence[Callable[..., Any]], first_answer: bool) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        for each in calls:
            answer = each(*arguments)
            if first_answer and answer is not None:
                return answer
        return None

    return call
