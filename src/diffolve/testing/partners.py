"""Well-behaved components that use the freedoms of their slots, to run beside the one checked."""

from typing import Any

from numpy.random import Generator

from diffolve import Params, Points, Rows, Run, component, hookimpl


@component
class SomeTargets:
    @hookimpl
    def choose_targets(self, run: Run, rng: Generator) -> Rows:
        size = len(run.population)
        return rng.integers(size, size=size - 1)


@component
class Columns:
    @hookimpl
    def control(self, parents: Points, rng: Generator) -> Params:
        return {"F": rng.random((len(parents), 1)), "CR": rng.random((len(parents), 1))}


@component
class Resizing:
    @hookimpl
    def population_size(self, run: Run) -> int:
        return run.min_population + (8, 4, 10)[run.generation % 3]


@component
class RestartOnce:
    @hookimpl
    def should_restart(self, run: Run) -> bool:
        return run.generation == 2 and not run.restarts


PARTNERS: dict[str, tuple[str, Any]] = {
    "immediate update": ("update", {"name": "immediate", "ahead": 3}),
    "targets that repeat or are left out": ("update", SomeTargets),
    "F and CR as columns": ("control", Columns),
    "a population that shrinks and grows": ("population", Resizing),
    "a restart": ("extras", RestartOnce),
}
"""The slot of each partner and its setting in a config, by the partner's description."""

NEIGHBOURHOOD_PARTNERS: dict[str, tuple[str, Any]] = {
    "islands that exchange members": ("neighbourhood", {"name": "islands", "count": 2, "every": 2}),
    "donors from a ring": ("neighbourhood", "ring"),
}
"""More partners, which have a rule of their own since they refuse some mutations."""

ALL_PARTNERS = PARTNERS | NEIGHBOURHOOD_PARTNERS
