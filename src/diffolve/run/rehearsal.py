"""Refuses the components that an asynchronous run, or several objectives, would mislead.

In the first, the trials that come back are not those that were last bred. A component that notes
something in its state while breeding, and reads it when trials are judged, would credit it to the
wrong ones. To see whether any does, copies go through a few generations on made-up values.
"""

import contextlib
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from diffolve import limits
from diffolve.authoring import Floats, Points
from diffolve.authoring.outcome import outcome_of, params_at
from diffolve.config.parts import Part, child_options
from diffolve.engine import checks
from diffolve.engine.dispatch import Dispatcher
from diffolve.engine.search import Search
from diffolve.errors import ConfigError, PluginError
from diffolve.hookspecs import LIST_SLOTS

GENERATIONS = 4
_BREEDING = ("choose_targets", "control", "mutate", "repair", "crossover")
_COLUMN = "Return that from control as a column, and read it from outcome.params."
_ADVICE = {
    ("breeding", "after_evaluation"): _COLUMN,
    ("breeding", "select"): _COLUMN,
    ("breeding", "after_generation"): _COLUMN,
    ("select", "after_generation"): "Work that out from the outcome.",
    ("propose", "after_evaluation"): "Take a proposal back in receive.",
}
"""The steps between which a field must not carry anything, and what to do instead."""


def check_asynchronous(search: Search, seed: int, generations: int = GENERATIONS) -> None:
    """A component's attribute `asynchronous` settles the matter either way."""
    hooks = search.hooks
    for part, component in zip(hooks.parts, hooks.components, strict=True):
        if getattr(component, "asynchronous", None) is False:
            raise ConfigError(f"{part.label} does not support asynchronous runs")
    if not any(_is_suspect(hooks, number) for number in range(len(hooks.parts))):
        return
    # A mere listener, which may keep a log, is spared the made-up values.
    cast = [
        part
        for number, part in enumerate(hooks.parts)
        if not part.place
        and (
            part.slot not in LIST_SLOTS
            or child_options(part.cls)
            or _is_suspect(hooks, number)
            or _has_any(hooks, number, *_BREEDING)
        )
    ]
    rehearsal = _Rehearsal(_stage(search, cast, seed))
    try:
        rehearsal.play(generations)
    except PluginError as error:
        raise ConfigError(
            f"{error}. That was in a rehearsal of the asynchronous run, where trials are bred in "
            "pieces and may outnumber the members."
        ) from error


def check_several_objectives(search: Search, seed: int) -> None:
    """The rehearsal finds the parts that read `run.best`. Others must say so themselves."""
    hooks = search.hooks
    for part, component in zip(hooks.parts, hooks.components, strict=True):
        suits = getattr(component, "several_objectives", None)
        if part.slot == "constraint_handling":
            suits = bool(suits)
        if suits is False or (part.slot == "selection" and not hooks.survivors.providers):
            raise ConfigError(
                f"{part.label} needs one value, so it cannot serve several objectives. Choose "
                "another part, or a preset without it."
            )
    acting = (*_BREEDING, "should_stop", "propose", "should_restart")
    cast = [
        part
        for number, part in enumerate(hooks.parts)
        if not part.place and (part.slot not in LIST_SLOTS or _has_any(hooks, number, *acting))
    ]
    stage = _stage(search, cast, seed)
    _Rehearsal(stage, overlaps=False).play(2)
    stage.hooks.should_stop.call(stage.run)
    stage.should_restart()


def _stage(search: Search, cast: list[Part], seed: int) -> Search:
    run = search.run
    settings = {"equality_tolerance": run.equality_tolerance, "in_flight": run.in_flight}
    return Search(cast, run.box, seed, search.goal, budget=run.budget + run.reserved, **settings)


def _has_any(hooks: Dispatcher, number: int, *names: str) -> bool:
    return any(hooks.parameters(number, name) is not None for name in names)


def _is_suspect(hooks: Dispatcher, number: int) -> bool:
    component: Any = hooks.components[number]
    has_state = any(not field.init for field in attrs.fields(type(component)))
    if not has_state or getattr(component, "asynchronous", None) is not None:
        return False
    listens = _has_any(hooks, number, "after_evaluation")
    return _has_any(hooks, number, *_BREEDING, "select", *["propose"] * listens)


class _Rehearsal:
    def __init__(self, stage: Search, overlaps: bool = True) -> None:
        self._stage, hooks = stage, stage.hooks
        chosen = [each for each in range(len(hooks.parts)) if overlaps and _is_suspect(hooks, each)]
        self._suspects = [_Suspect(hooks.parts[each], hooks.components[each]) for each in chosen]
        self._learners = [
            suspect
            for number, suspect in zip(chosen, self._suspects, strict=True)
            if "outcome" in (hooks.parameters(number, "after_generation") or ())
        ]
        self._overlaps = overlaps
        self._rng = np.random.default_rng(0)
        if any(getattr(hooks.components[each], "needs_constraints", False) for each in chosen):
            stage.constrain(len(stage.goal.objectives) + 1, 0)

    def play(self, generations: int) -> None:
        stage = self._stage
        stage.start()
        stage.traces.due = limits.MAX_BUDGET  # `trace` may read any field
        x = stage.whole_batch()
        # Just enough, so that a part which acts late in the budget gets its turn.
        stage.facts["budget"] = (generations + 1) * (len(x) + generations)
        stage.admit(self._evaluated(x))
        stage.review()
        for number in range(generations):
            self._generation((stage.members.size + 1 + number) * self._overlaps)
            self._proposal()
            if not number:  # a field may be given its first value late
                for suspect in self._suspects:
                    suspect.written.clear()

    def _generation(self, size: int) -> None:
        stage, select = self._stage, self._stage.hooks.select
        with self._step("breeding"):
            targets, parents, params = stage.choose_targets(at_least=size)
        # A first call may put a store in order, such as an archive. A second has no such need.
        with self._step("breeding", only=_is_scalar):
            x = stage.breed(targets, parents, params).copy()
        if self._overlaps:
            with self._step("breeding"):
                x[:1] = stage.breed(targets[:1], parents[:1], params_at(params, slice(1)))
        trials = self._evaluated(x)
        # A count of verdicts is as true in one order as in another.
        with self._step("select", only=lambda value: not _is_scalar(value)):
            claims = select.call(stage.run, targets, parents, trials)
        winners = stage.members.install(select, claims, trials, params)
        with self._step("after_generation", self._learners):
            stage.end_generation(outcome_of(targets, parents, trials, params, winners), params, 0.0)

    def _proposal(self) -> None:
        stage, propose = self._stage, self._stage.hooks.propose
        with self._step("propose"):
            x = propose.call(stage.run)
        if x is not None:
            x = checks.new_points(propose, x, stage.run.box, 1)
            stage.facts["budget"] += len(x)
            stage.receive(stage.hooks.latest_proposer(), self._evaluated(x))

    def _evaluated(self, x: Floats) -> Points:
        """The values fall with time, so that some trials win and some lose."""
        stage = self._stage
        f = self._rng.random(len(x)) / (1 + stage.run.generation)
        width = sum(stage.tally.constraint_counts)
        g = self._rng.random((len(x), width)) - 0.5 if stage.run.constrained else None
        with self._step("after_evaluation"):
            return stage.shown(stage.count(x, f, g))

    @contextlib.contextmanager
    def _step(
        self,
        step: str,
        readers: "Collection[_Suspect] | None" = None,
        only: Callable[[Any], bool] = lambda value: True,
    ) -> Iterator[None]:
        """Judge what the `readers` read, and note the changed fields whose value passes `only`."""
        before = [suspect.state() for suspect in self._suspects]
        for suspect in self._suspects:
            suspect.read.clear()
        yield
        for suspect in self._suspects if readers is None else readers:
            suspect.check_reads(step)
        for suspect, old in zip(self._suspects, before, strict=True):
            state = suspect.state().items()
            suspect.written |= {(step, n) for n, new in state if new != old[n] and only(new)}


class _Suspect:
    """A component, with the fields that it has read in this step, and changed in any."""

    def __init__(self, part: Part, component: Any) -> None:
        self._part, self._component = part, component
        self.read: set[str] = set()
        self.written: set[tuple[str, str]] = set()
        cls: Any = type(component)

        def noting(instance: Any, name: str) -> Any:
            self.read.add(name)
            return cls.__getattribute__(instance, name)

        watched = type(cls.__name__, (cls,), {"__slots__": (), "__getattribute__": noting})
        object.__setattr__(component, "__class__", watched)

    def state(self) -> dict[str, Any]:
        return {
            field.name: _content(getattr(self._component, field.name, None))
            for field in attrs.fields(type(self._component))
        }

    def check_reads(self, step: str) -> None:
        for earlier, name in sorted(self.written):
            if name in self.read and (advice := _ADVICE.get((earlier, step))):
                raise ConfigError(
                    f"{self._part.label} cannot run asynchronously: its {name} is set in "
                    f"{earlier} and read in {step}, which then sees other points. {advice} If it "
                    "is not matched with those points, declare asynchronous: ClassVar[bool] = True."
                )


def _content(value: Any) -> Any:
    """A copy that compares by what the value holds."""
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    if attrs.has(type(value)):
        return [_content(getattr(value, each.name, None)) for each in attrs.fields(type(value))]
    if isinstance(value, Mapping):
        return [(key, _content(item)) for key, item in value.items()]
    if isinstance(value, list | tuple | deque):
        return [*map(_content, value)]
    return repr(value)


def _is_scalar(content: Any) -> bool:
    return isinstance(content, str)
