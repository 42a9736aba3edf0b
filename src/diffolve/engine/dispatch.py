"""Calls hooks. Pluggy registers, checks and wraps them; unwrapped ones are called directly."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import attrs
import pluggy

from diffolve.config.parts import Part
from diffolve.draws import Stream
from diffolve.errors import ConfigError, PluginError
from diffolve.hookspecs import HOOK_NAMES, Hooks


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
        # Pluggy's careful look at every attribute would take most of a short run's time.
        if name.startswith("__") or not callable(getattr(type(plugin), name, None)):
            return None
        return super().parse_hookimpl_opts(plugin, name)

    def parse_hookspec_opts(self, module_or_class: Any, name: str) -> pluggy.HookspecOpts | None:
        return super().parse_hookspec_opts(module_or_class, name) if name in HOOK_NAMES else None


class Dispatcher:
    """Fresh components for one run, their random streams, and their hooks."""

    def __init__(self, parts: Sequence[Part], seed: int) -> None:
        self.parts = parts
        self.components = [part.build() for part in parts]
        self.streams: dict[str, Stream] = {}
        self._seed = seed
        self._manager = _Manager("diffolve")
        self._manager.add_hookspecs(Hooks)
        # Pluggy calls the last registered first, and the config's order should hold.
        for index in reversed(range(len(parts))):
            try:
                self._manager.register(self.components[index], str(index))
            except pluggy.PluginValidationError as error:
                raise ConfigError(f"{parts[index].label}: {error}") from None

    def hook(self, name: str) -> Hook:
        """All implementations of a hook, called as one."""
        return self._bind(getattr(self._manager.hook, name))

    def hooks_by_component(self, name: str) -> dict[int, Hook]:
        """Each implementation on its own, within the hook's wrappers, by component number."""
        impls = getattr(self._manager.hook, name).get_hookimpls()
        plain = [impl for impl in reversed(impls) if not _wraps(impl)]
        return {
            int(impl.plugin_name): self._bind(
                self._manager.subset_hook_caller(
                    name, [other.plugin for other in plain if other is not impl]
                )
            )
            for impl in plain
        }

    def _bind(self, caller: pluggy.HookCaller) -> Hook:
        assert caller.spec is not None
        name, spec = caller.name, caller.spec
        impls = caller.get_hookimpls()[::-1]
        labels = [self.parts[int(impl.plugin_name)].label for impl in impls]
        providers = " with ".join(reversed(labels))
        if name not in self.streams and any("rng" in i.argnames + i.kwargnames for i in impls):
            self.streams[name] = Stream(self._seed, name)
        rng = self.streams.get(name)

        def through_pluggy(*arguments: Any) -> Any:
            return caller(**dict(zip(spec.argnames, arguments, strict=True)))

        if any(_wraps(impl) or impl.kwargnames for impl in impls):
            takers = [(through_pluggy, spec.argnames, providers)]
        else:
            takers = [(i.function, i.argnames, who) for i, who in zip(impls, labels, strict=True)]
        calls = [
            _adapter(spec.argnames, wanted)(function, rng, f"{who}: {name}")
            for function, wanted, who in takers
        ]
        if len(calls) == 1:
            return Hook(name, calls[0], providers)
        return Hook(name, _in_turn(calls, spec.opts["firstresult"]), providers)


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
