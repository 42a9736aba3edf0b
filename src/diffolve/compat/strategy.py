"""SciPy's callable `strategy`, as a mutation whose mutant is the whole trial."""

import contextlib
from collections.abc import Callable, Generator, Iterator
from typing import Any

import attrs
import numpy as np

from diffolve import Floats, PluginError, Rows, Run, component, hookimpl
from diffolve.compat.arguments import Random
from diffolve.compat.objective import real_values


class _StrategyFailed(Exception):
    """Carries the user's exception, as its cause, out through the engine."""


@contextlib.contextmanager
def users_exceptions() -> Iterator[None]:
    """Let a strategy's exception out as it is, where the engine would blame a component."""
    try:
        yield
    except PluginError as error:
        carrier = error.__cause__
        if not isinstance(carrier, _StrategyFailed) or carrier.__cause__ is None:
            raise
        raise carrier.__cause__ from carrier.__cause__.__cause__


@component
class CallableStrategy:
    """A mutation that asks the user's strategy, and shows it the best member in row 0."""

    trial: Callable[[int, Floats], Floats]
    order: Rows = attrs.field(init=False, factory=lambda: np.arange(0))
    """The engine's row behind each row that the strategy sees."""

    @hookimpl(wrapper=True)
    def choose_targets(self, run: Run) -> Generator[None, Rows, Rows]:
        candidates = yield
        self._promote_best(run)
        return self.order[candidates]

    @hookimpl
    def mutate(self, run: Run, targets: Rows) -> Floats:
        self._promote_best(run)
        population = run.box.snap(run.population.x[self.order])
        candidates = self.order.argsort()[targets].tolist()
        return np.array([self.trial(candidate, population) for candidate in candidates])

    def _promote_best(self, run: Run) -> None:
        key = run.population.key
        if len(self.order) != len(key):
            self.order = np.arange(len(key))
        best = int(key[self.order].argmin())
        self.order[[0, best]] = self.order[[best, 0]]


def slots_for(strategy: Callable[..., Any], rng: Random, immediate: bool) -> dict[str, Any]:
    def trial(candidate: int, population: Floats) -> Floats:
        try:
            x = real_values(strategy(candidate, population, rng=rng), "strategy")
            if x.shape != population.shape[1:]:
                raise RuntimeError(
                    "strategy must have signature f(candidate, population, rng=None) and return "
                    f"an array of shape {population.shape[1:]}, but it returned shape {x.shape}"
                )
        except Exception as error:
            raise _StrategyFailed from error
        return x

    return {
        "mutation": CallableStrategy(trial=trial),
        "control": {"name": "fixed", "CR": 1.0},
        "crossover": "binomial",
        # Trials built ahead may be discarded, and a strategy expects one call for each.
        "update": {"name": "immediate", "ahead": 1} if immediate else "deferred",
    }
