"""Makes the components of a run, and binds their methods into one callable for each hook.

Pluggy finds, checks and orders the methods. They are then called directly, since a call through
pluggy takes 5 µs. A component is known by its number, which is its index in `components`.

Each component has a random stream of its own for each hook. A stream's name says nothing of the
other components, so adding, removing or moving one leaves their draws as they were.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pluggy

from diffolve.authoring import Child, Donors, Run
from diffolve.authoring.draws import Stream
from diffolve.config.parts import Part
from diffolve.engine.family import CheckedCalls, family, on_own_trials
from diffolve.engine.hook import Hook
from diffolve.engine.neighbours import DonorSource, donors_within
from diffolve.engine.reads import Reads
from diffolve.errors import ConfigError, PluginError
from diffolve.hookspecs import HOOK_NAMES, LIST_SLOTS, SLOTS, Hooks

_ALWAYS_ASKED = {"on_start", *(hook for slot, hook in SLOTS.items() if slot not in LIST_SLOTS)}
_SUPPLIED = frozenset({"rng", "donors"})
"""The parameters that each component gets for itself, so that no caller of a hook passes them."""


class _Method(NamedTuple):
    component: int
    attribute: str
    parameters: tuple[str, ...]
    """The method's `required` parameters, then those with a default, which are passed by name."""
    required: int
    wraps: bool


class Dispatcher:
    """Fresh components for one run, their random streams, and their hooks."""

    def __init__(self, parts: Sequence[Part], seed: int, noisy: bool) -> None:
        self._family, self._seed, self._noisy = list(family(parts)), seed, noisy
        self.parts = [member.part for member in self._family]
        """All parts of the run, including those inside other parts, which have a `place`."""
        self.components = [member.component for member in self._family]
        self.streams: dict[str, Stream] = {}
        self.busy: set[int | None] = set()
        """The components that are not to be asked for a proposal."""
        self.closers: set[int] = set()
        """The components that reserve evaluations. Only they may propose while the run closes."""
        self._proposer: int | None = None
        self.reads = Reads()
        self._donors: DonorSource = Donors
        try:
            self._all_methods = _methods_of(tuple(map(type, self.components)))
        except pluggy.PluginValidationError as error:
            culprit = next(part for part in self.parts if part.cls is type(error.plugin))
            raise ConfigError(f"{culprit.label}: {error}") from None
        self.wire(constrained=False)

    def wire(self, constrained: bool) -> None:
        """Bind the hooks. A component with an unmet need keeps `on_start` and its slot's hook."""
        unmet = ["needs_constraints"] * (not constrained) + ["needs_exact_values"] * self._noisy
        idle = [any(getattr(c, need, False) is True for need in unmet) for c in self.components]
        self._methods = methods = {
            name: [
                method
                for method in listed
                if (not idle[method.component] or name in _ALWAYS_ASKED)
                and not self._is_for_parent(name, method)
            ]
            for name, listed in self._all_methods.items()
        }
        self.outcome_wanted = any("outcome" in m.parameters for m in methods["after_generation"])
        hook = self._hook
        self.choose_neighbours = hook("choose_neighbours")
        self.restricts_donors = not self._all_promise("whole_population", "choose_neighbours")
        self.reads_only_donors = not self.restricts_donors and self._all_promise(
            "reads_only_donors", "mutate", "repair", "crossover"
        )
        if self.restricts_donors:
            self._donors = donors_within(self.choose_neighbours)
        elif methods["lookahead"]:
            self._donors = self.reads.donors
        self.members_for_donors = hook("members_for_donors")
        self.choose_migrants = hook("choose_migrants")
        self.on_start, self.population_size = hook("on_start"), hook("population_size")
        self.initialize, self.choose_targets = hook("initialize"), hook("choose_targets")
        self.lookahead, self.control = hook("lookahead"), hook("control")
        self.mutate, self.repair, self.crossover = hook("mutate"), hook("repair"), hook("crossover")
        self.sort_key, self.after_evaluation = hook("sort_key"), hook("after_evaluation")
        self.select, self.after_generation = hook("select"), hook("after_generation")
        self.should_stop, self.should_restart = hook("should_stop"), hook("should_restart")
        self.propose, self.survivors = hook("propose"), hook("survivors")
        # The answer holds only for the `select` of the same component, with no other round it.
        select, *others = self._all_methods["select"]
        stakes = self._of_each("rows_at_stake").get(select.component)
        holds = not others and self._promises(select, "rows_at_stake")
        self.rows_at_stake = stakes if holds else None
        self.receivers = self._of_each("receive")
        self.reservers = self._of_each("reserve")
        self.tracers = [(self.parts[n], each) for n, each in self._of_each("trace").items()]
        self.concluders = [(self.parts[n], each) for n, each in self._of_each("conclude").items()]
        self._wire_children()
        # A wrapper may propose by itself.
        proposers = methods["propose"]
        self.proposer_count = sum(not each.wraps for each in proposers) or len(proposers[:1])

    def _all_promise(self, flag: str, *hooks: str) -> bool:
        """Whether every component that implements or wraps one of these hooks sets the flag."""
        return all(self._promises(each, flag) for hook in hooks for each in self._all_methods[hook])

    def _promises(self, method: _Method, name: str) -> bool:
        """Whether the method's component has this flag or hook, and not from before an override."""
        component = self.components[method.component]
        owners = (vars(each) for each in type(component).__mro__)
        latest = next(own for own in owners if name in own or method.attribute in own)
        return name in latest and bool(getattr(component, name))

    def _wire_children(self) -> None:
        """Give each parent its children's answers to their slot's hook."""
        for name, listed in self._all_methods.items():
            for method in listed:
                part, _, _, child, _ = self._family[method.component]
                if child and self._is_for_parent(name, method):
                    own = Hook(name, self._bound(name, method), part.label)
                    child.__call__ = getattr(CheckedCalls(own, method.parameters, self.reads), name)

    def parameters(self, number: int, hook: str) -> set[str] | None:
        """The parameters that a component takes in a hook, or None if it has no part in it."""
        methods = [each for each in self._all_methods[hook] if each.component == number]
        return {name for each in methods for name in each.parameters} if methods else None

    def latest_proposer(self) -> int | None:
        """The component whose points `propose` has just given; None if they are a wrapper's."""
        proposer, self._proposer = self._proposer, None
        methods = self._methods["propose"]
        return methods[0].component if len(methods) == 1 and not methods[0].wraps else proposer

    def _is_for_parent(self, hook: str, method: _Method) -> bool:
        part = self.parts[method.component]
        return bool(part.place) and SLOTS[part.slot] == hook and not method.wraps

    def _of_each(self, name: str) -> dict[int, Hook]:
        """A hook that is asked of one component at a time, by that component's number."""
        numbers = [method.component for method in self._methods[name] if not method.wraps]
        return {number: self._hook(name, number) for number in numbers}

    def _sorters(self, number: int) -> list[tuple[Hook, Child]]:
        """The hooks that tell a component's own trials from the others."""
        _, _, _, child, parent = self._family[number]
        if child is None:
            return []
        above = next(n for n, each in enumerate(self.components) if each is parent)
        hook = self._of_each("trials_of").get(above)
        return self._sorters(above) + ([(hook, child)] if hook else [])

    def _hook(self, name: str, only: int | None = None) -> Hook:
        """A hook that calls all implementations, or `only` one component's, inside all wrappers."""
        methods = [m for m in self._methods[name] if m.wraps or only in (None, m.component)]
        if len(methods) == 1 and not methods[0].wraps:  # as for most hooks
            return Hook(name, self._bound(name, methods[0]), self.parts[methods[0].component].label)
        labels = dict.fromkeys(self.parts[m.component].label for m in reversed(methods))
        providers = " with ".join(labels)
        wrapped = any(method.wraps for method in methods)
        inner = [method for method in methods if not method.wraps]
        calls = [self._bound(name, method, wrapped) for method in inner]
        if name == "propose":
            call = self._first_proposal([*zip((m.component for m in inner), calls, strict=True)])
        elif name == "should_restart":
            call = _first_yes(calls)
        else:
            call = calls[0] if len(calls) == 1 else _in_turn(calls, name)
        for method in reversed([each for each in methods if each.wraps]):
            who = f"{providers}: {name}" if method is methods[0] else None
            call = _wrapped(call, self._bound(name, method), who)
        return Hook(name, call, providers)

    def _bound(self, name: str, method: _Method, wrapped: bool = False) -> Callable[..., Any]:
        number = method.component
        rng = self._stream(name, number) if _SUPPLIED.intersection(method.parameters) else None
        function = getattr(self.components[number], method.attribute)
        bind = _adapter(name, method.parameters, method.required)
        # A wrapper gets to see an inner exception as it is.
        who = None if wrapped else f"{self.parts[number].label}: {name}"
        call: Callable[..., Any] = bind(function, rng, self._donors, who)
        if name == "after_generation" and "outcome" in method.parameters and not method.wraps:
            sees_all = getattr(self.components[number], "sees_all_trials", False)
            sorters = [] if sees_all else self._sorters(number)
            return on_own_trials(call, sorters) if sorters else call
        return call

    def _first_proposal(self, calls: list[tuple[int, Callable[..., Any]]]) -> Callable[..., Any]:
        """Ask each component that is free to propose, by its number, and note who answers."""

        def call(run: Run) -> Any:
            for number, propose in calls:
                if number in self.busy or (run.closing and number not in self.closers):
                    continue
                answer = propose(run)
                if not (answer is None or answer is False or answer is np.False_):
                    self._proposer = number
                    return answer
            return None

        return call

    def _stream(self, hook: str, number: int) -> Stream:
        identity = self._family[number].identity
        name = hook if SLOTS.get(identity) == hook else f"{hook} of {identity}"
        if name not in self.streams:
            self.streams[name] = Stream.named(self._seed, name)
        return self.streams[name]


class _PluginManager(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        # Pluggy's careful look at every dunder attribute would take milliseconds.
        return None if name.startswith("__") else super().parse_hookimpl_opts(plugin, name)


def _manager() -> pluggy.PluginManager:
    manager = _PluginManager("diffolve")
    manager.add_hookspecs(Hooks)
    return manager


_SPECS = {name: caller.spec for name, caller in vars(_manager().hook).items()}


@functools.lru_cache(maxsize=64)
def _methods_of(classes: tuple[type, ...]) -> dict[str, list[_Method]]:
    """Each hook's methods in the order of calling.

    Pluggy is given blank instances of the classes, so that later runs can reuse the answer.
    """
    manager = _manager()
    # Pluggy calls the last registered first, and the config's order should hold.
    for number in reversed(range(len(classes))):
        manager.register(object.__new__(classes[number]), str(number))
    return {
        name: [_method(each) for each in reversed(getattr(manager.hook, name).get_hookimpls())]
        for name in HOOK_NAMES
    }


def _method(found: pluggy.HookImpl) -> _Method:
    blank = found.plugin
    methods = [n for n in dir(blank) if callable(getattr(type(blank), n, None))]
    attribute = next(name for name in methods if getattr(blank, name) == found.function)
    parameters = found.argnames + found.kwargnames
    return _Method(
        int(found.plugin_name), attribute, parameters, len(found.argnames), found.wrapper
    )


_ADAPTER = """
def bind(function, rng, donors, who):
    def call({given}):
        try:
            return function({wanted})
        except Exception as error:
            blame(who, error)
    return call
"""


@functools.lru_cache(maxsize=256)
def _adapter(hook: str, parameters: tuple[str, ...], required: int) -> Any:
    """Binds a function that takes some of a hook's parameters into one that takes them all.

    The adapter is compiled from text, because picking from *args costs four times as much. All
    names in that text are the specification's own, since pluggy has refused any others.
    """
    offered = _SPECS[hook].argnames
    values = {name: "donors(run, targets, rng)" if name == "donors" else name for name in offered}
    optional = [f"{name}={values[name]}" for name in parameters[required:] if name in offered]
    wanted = ", ".join([*(values[name] for name in parameters[:required]), *optional])
    given = ", ".join(name for name in offered if name not in _SUPPLIED)
    namespace: dict[str, Any] = {"blame": _blame}
    exec(_ADAPTER.format(given=given, wanted=wanted), namespace)
    return namespace["bind"]


def _blame(who: str | None, error: Exception) -> NoReturn:
    if who is None or isinstance(error, PluginError):  # which names a child already
        raise error
    if isinstance(error, ConfigError):
        raise ConfigError(f"{who}: {error}") from None
    raise PluginError(f"{who} raised {type(error).__name__}: {error}") from error


def _in_turn(calls: Sequence[Callable[..., Any]], hook: str) -> Callable[..., Any]:
    first_answer = _SPECS[hook].opts["firstresult"]

    def call(*arguments: Any) -> Any:
        for each in calls:
            answer = each(*arguments)
            if first_answer and answer is not None:
                return answer
        return None

    return call


def _first_yes(calls: Sequence[Callable[..., Any]]) -> Callable[..., Any]:
    """Ask in turn, and go on after False, which pluggy would take for the answer."""

    def call(run: Run) -> Any:
        for each in calls:
            answer = each(run)
            if not (answer is None or answer is False or answer is np.False_):
                return answer
        return None

    return call


def _wrapped(
    inner: Callable[..., Any], wrapper: Callable[..., Any], who: str | None
) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        steps = wrapper(*arguments)
        try:
            if next(steps, steps) is steps:
                raise RuntimeError("a wrapper did not yield")
            try:
                answer = inner(*arguments)
            except BaseException as error:
                steps.throw(error)
            else:
                steps.send(answer)
            raise RuntimeError("a wrapper yielded twice")
        except StopIteration as end:
            return end.value
        except Exception as error:
            _blame(who, error)

    return call
