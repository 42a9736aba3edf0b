"""Pools: several mutations, crossovers or controls in one slot.

The pools of a group share one `Chooser`. The first of them leads: it draws each trial's part when
the generation's parameters are made, and learns from the outcome. The choice is a column of
`params`, so it stays with its trial under any update order.
"""

from collections.abc import Generator as Wrapper
from collections.abc import Iterator
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import (
    Child,
    ConfigError,
    Donors,
    Floats,
    Mask,
    Outcome,
    Params,
    PerTrial,
    Points,
    Rows,
    Run,
    component,
    hookimpl,
    option,
)
from diffolve_adaptive.choice import Chooser, Rule

_OF_THE_GROUP = ("rule", "shares", "window", "floor", "start")


@component
class _StrategyPool:
    parts: tuple[Child, ...] = attrs.field(init=False)  # each kind of pool makes it an option
    group: str | None = option(
        None, doc="Pools of one group choose together. Any one of them may set the options below"
    )
    rule: Rule | None = option(
        None,
        doc='"success", the default: in proportion to recent success rates. "fixed": by `shares`. '
        '"all": every part makes a trial for each target. "accepted": by the rates of acceptance, '
        'ties included (SaDE). "gain": by the last generation\'s gains, or by `shares` if a part '
        'had none (RDEx). "control": by where the control\'s parameter `choice`, from 0 to 1, '
        "falls among `shares`, or at random if there is none (EPSDE)",
    )
    shares: tuple[float, ...] | None = option(
        None, within="[0, 1e100]", doc='A weight for each part. Without a rule, it implies "fixed"'
    )
    window: float | None = option(
        None,
        within="[1, 1e9]",
        doc='Generations over which successes fade, 20 by default; or that "accepted" counts, 50',
    )
    floor: float | None = option(
        None,
        within="[0, 1]",
        doc='About the least share of a part, 0.02 by default; or what "accepted" adds to each '
        "rate, 0.01",
    )
    start: float | None = option(
        None, within="[0, 1]", doc="Until this share of the budget, the first part makes all trials"
    )
    chooser: Chooser = attrs.field(init=False)
    leads: bool = attrs.field(init=False)
    asynchronous: ClassVar[bool] = True
    slot: ClassVar[str]

    def __attrs_post_init__(self) -> None:
        if not self.parts:
            raise ValueError("parts needs at least one part")
        if self.shares is not None and (
            len(self.shares) != len(self.parts) or not any(self.shares)
        ):
            raise ValueError(
                f"shares needs {len(self.parts)} weights, one for each part, not all 0"
            )

    @hookimpl
    def on_start(self, run: Run) -> None:
        groups: dict[str, Chooser] = run.shared.setdefault("pools", {})
        column = f"pool {self.group}" if self.group else f"{self.slot} pool {len(groups)}"
        self.leads = column not in groups
        self.chooser = groups.setdefault(column, Chooser(column=column, size=len(self.parts)))
        self._agree_with_the_group()
        self.chooser.reset()
        stride = 1
        for each in groups.values():  # so that a target meets every combination of parts
            if each.rule == "all":
                each.stride, stride = stride, stride * each.size
        for child in self.parts:
            inner = child.component
            if isinstance(inner, _StrategyPool) and (inner.group or inner.rule == "all"):
                raise ConfigError('a pool inside a pool can have no group, nor the rule "all"')

    def _agree_with_the_group(self) -> None:
        chooser = self.chooser
        if chooser.size != len(self.parts):
            raise ConfigError(
                f"it has {len(self.parts)} parts, but another pool of the group {self.group!r} "
                f"has {chooser.size}"
            )
        chooser.of_controls |= self.slot == "control"
        for name in _OF_THE_GROUP:
            ours, theirs = getattr(self, name), getattr(chooser, name)
            if None not in (ours, theirs) and ours != theirs:
                raise ConfigError(
                    f"its {name} is {ours!r}, but another pool of the group {self.group!r} has "
                    f"{theirs!r}; set it in one of them"
                )
            setattr(chooser, name, theirs if ours is None else ours)
        if chooser.shares and chooser.rule not in (None, "fixed", "gain", "control"):
            raise ConfigError(
                f'shares is for the rules "fixed", "gain" and "control", not for {chooser.rule!r}'
            )
        if chooser.start and chooser.rule == "all":
            raise ConfigError('the rule "all" can have no start')
        if chooser.rule == "control" and chooser.of_controls:
            raise ConfigError('the rule "control" is not for a group with a pool of controls')

    @hookimpl(wrapper=True)
    def choose_targets(self) -> Wrapper[None, Rows, Rows]:
        targets = yield
        repeats = self.leads and self.chooser.rule == "all"
        return np.repeat(targets, self.chooser.size) if repeats else targets

    @hookimpl
    def after_generation(self, run: Run, outcome: Outcome) -> None:
        if self.leads:
            self.chooser.learn(run, outcome)

    @hookimpl
    def trials_of(self, child: Child, outcome: Outcome) -> Mask:
        return np.equal(outcome.params[self.chooser.column], self.parts.index(child))

    @hookimpl
    def trace(self, run: Run) -> dict[str, float]:
        shares = enumerate(zip(self.parts, self.chooser.present_chances(run), strict=True))
        return {f"share of {self.slot} {i} ({child.name})": share for i, (child, share) in shares}

    def _assigned(self, choice: Any) -> Iterator[tuple[Child, Rows]]:
        """Each part that was given trials, with the numbers of those trials."""
        chosen = choice.ravel()
        for number, child in enumerate(self.parts):
            if len(rows := (chosen == float(number)).nonzero()[0]):
                yield child, rows


@component
class _BreedingPool(_StrategyPool):
    @hookimpl(wrapper=True)
    def control(self, run: Run, parents: Points, rng: Generator) -> Wrapper[None, Params, Params]:
        params = yield
        if not self.leads:
            return params
        return {**params, self.chooser.column: self.chooser.draw(run, rng, len(parents.f), params)}


@component
class MutationPool(_BreedingPool):
    """Give each trial to one of several mutations."""

    parts: tuple[Child, ...] = option(("rand", "current-to-pbest"), slot="mutation")
    slot: ClassVar[str] = "mutation"
    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def mutate(
        self, run: Run, targets: Rows, parents: Points, F: PerTrial, params: Params, donors: Donors
    ) -> Floats:
        # Naming `donors` says that the pool suits a neighbourhood. Each part gets its own.
        mutants = np.empty(parents.x.shape)
        for child, rows in self._assigned(params[self.chooser.column]):
            if len(rows) == len(mutants):
                return child(run, targets, parents, F, params)  # type: ignore[no-any-return]
            mutants[rows] = child(run, targets, parents, F, params, rows)
        return mutants


@component
class CrossoverPool(_BreedingPool):
    """Give each trial to one of several crossovers."""

    parts: tuple[Child, ...] = option(("binomial", "exponential"), slot="crossover")
    slot: ClassVar[str] = "crossover"
    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def crossover(
        self, run: Run, parents: Points, mutants: Floats, CR: PerTrial, params: Params
    ) -> Floats:
        trials = np.empty(mutants.shape)
        for child, rows in self._assigned(params[self.chooser.column]):
            trials[rows] = child(run, parents, mutants, CR, params, rows)
        return trials


@component
class ControlPool(_StrategyPool):
    """Take each trial's F and CR from one of several controls.

    A further parameter that only some of them give is 0 for the other trials.
    """

    parts: tuple[Child, ...] = option(("fixed", "shade"), slot="control")
    names: list[str] = attrs.field(init=False, factory=list)
    """The parameters seen so far. Each is given even when its part gets no trial."""
    slot: ClassVar[str] = "control"

    @hookimpl
    def control(self, run: Run, parents: Points, rng: Generator) -> Params:
        n = len(parents.f)
        choice = self.chooser.draw(run, rng, n, {})
        params = {name: np.zeros((n, 1)) for name in self.names}
        for child, rows in self._assigned(choice):
            for name, value in child(run, parents, rows).items():
                if name not in params:
                    self.names.append(name)
                    params[name] = np.zeros((n, 1))
                params[name].put(rows, value)
        return {**params, self.chooser.column: choice}
