"""A rehearsal, which finds the state that an asynchronous run would match with the wrong points.

In such a run, the trials that come back are not those that were last bred. A component that notes
something while breeding, and reads it when trials are judged, would credit it to the wrong ones,
and raise no error. So a search of its own goes through some generations on made-up values, while
each field's reads and changes are watched. The components of the real run are never called.
"""

import contextlib
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np

from diffolve import limits
from diffolve.authoring import Floats, Points
from diffolve.authoring.outcome import outcome_of, params_at
from diffolve.engine import checks
from diffolve.engine.search import Search
from diffolve.run.suitability import may_confuse_points
from diffolve.space.values import Values
from diffolve.testing.watcher import contents

_GENERATIONS = 12
_COLUMN = "Return that from control as a column, and read it from outcome.params."
_ADVICE = {
    ("breeding", "after_evaluation"): _COLUMN,
    ("breeding", "select"): _COLUMN,
    ("breeding", "after_generation"): _COLUMN,
    ("select", "after_generation"): "Work that out from the outcome.",
    ("propose", "after_evaluation"): "Take a proposal back in receive.",
}
"""The steps between which a field must not carry anything, and what to do instead."""


class CarriedField(NamedTuple):
    """A field that was changed in one step, and read in a later one that sees other points."""

    name: str
    changed_in: str
    read_in: str
    is_scalar: bool
    """Whether it holds a single value, which may be a harmless running total."""

    def __str__(self) -> str:
        return (
            f"its {self.name} is set in {self.changed_in} and read in {self.read_in}, which then "
            f"sees other points. {_ADVICE[self.changed_in, self.read_in]}"
        )


def carried_fields(search: Search, seed: int) -> list[CarriedField]:
    """Rehearse new components of the same parts as those of this asynchronous search."""
    run, hooks = search.run, search.hooks
    suspects = [number for number in range(len(hooks.parts)) if may_confuse_points(hooks, number)]
    if not suspects:
        return []
    parts = [part for part in hooks.parts if not part.place]
    settings = {"equality_tolerance": run.equality_tolerance, "in_flight": run.in_flight}
    stage = Search(parts, run.box, seed, search.goal, budget=run.budget + run.reserved, **settings)
    return _Rehearsal(stage, suspects).play(_GENERATIONS)


class _Rehearsal:
    def __init__(self, stage: Search, suspects: list[int]) -> None:
        self._stage, hooks = stage, stage.hooks
        self._suspects = [_Suspect(hooks.components[number]) for number in suspects]
        self._learners = [
            suspect
            for number, suspect in zip(suspects, self._suspects, strict=True)
            if "outcome" in (hooks.parameters(number, "after_generation") or ())
        ]
        self._carried: set[CarriedField] = set()
        self._rng = np.random.default_rng(0)
        if any(getattr(hooks.components[each], "needs_constraints", False) for each in suspects):
            stage.constrain(1, 0)

    def play(self, generations: int) -> list[CarriedField]:
        stage = self._stage
        stage.start()
        stage.traces.due = limits.MAX_BUDGET  # `trace` may read any field
        x = stage.whole_batch()
        # Just enough, so that a part which acts late in the budget gets its turn.
        stage.facts["budget"] = (generations + 1) * (len(x) + generations)
        stage.admit(self._evaluated(x))
        stage.review()
        for number in range(generations):
            self._generation(stage.members.size + 1 + number)
            self._proposal()
            if not number:  # a field may be given its first value late
                for suspect in self._suspects:
                    suspect.written.clear()
        return sorted(self._carried)

    def _generation(self, size: int) -> None:
        stage, select = self._stage, self._stage.hooks.select
        with self._step("breeding"):
            targets, parents, params = stage.choose_targets(at_least=size)
        # A first call may put a store in order, such as an archive. A second has no such need.
        with self._step("breeding", only=_is_scalar):
            x = stage.breed(targets, parents, params).copy()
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
        """Give the points made-up values, which fall with time so that some trials win."""
        stage = self._stage
        f = self._rng.random(len(x)) / (1 + stage.run.generation)
        width = sum(stage.tally.constraint_counts)
        g = self._rng.random((len(x), width)) - 0.5 if stage.run.constrained else None
        with self._step("after_evaluation"):
            return stage.shown(stage.count(x, Values(f, constraints=g)))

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
            self._carried.update(suspect.carried_into(step))
        for suspect, old in zip(self._suspects, before, strict=True):
            state = suspect.state().items()
            changed = {name: new for name, new in state if new != old[name] and only(new)}
            suspect.written |= {(name, step, _is_scalar(new)) for name, new in changed.items()}


class _Suspect:
    """A component, with the fields that it has read in this step, and changed in any."""

    def __init__(self, component: Any) -> None:
        self._component = component
        self.read: set[str] = set()
        self.written: set[tuple[str, str, bool]] = set()
        """Each changed field's name, the step that changed it, and whether it is a scalar."""
        cls: Any = type(component)

        def noting(instance: Any, name: str) -> Any:
            self.read.add(name)
            return cls.__getattribute__(instance, name)

        watched = type(cls.__name__, (cls,), {"__slots__": (), "__getattribute__": noting})
        object.__setattr__(component, "__class__", watched)

    def state(self) -> dict[str, Any]:
        return {
            field.name: dict(contents("", getattr(self._component, field.name, None)))
            for field in attrs.fields(type(self._component))
        }

    def carried_into(self, step: str) -> Iterator[CarriedField]:
        for name, earlier, is_scalar in self.written:
            if name in self.read and (earlier, step) in _ADVICE:
                yield CarriedField(name, earlier, step, is_scalar)


def _is_scalar(content: dict[str, Any]) -> bool:
    """Whether these `contents` of a field are one value, rather than an array or a container."""
    return isinstance(content.get(""), str)
