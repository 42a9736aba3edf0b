"""Refuses the components that an asynchronous run would mislead.

There, an outcome holds the trials that came back, not those that were last bred. A component that
keeps something for each trial in its own state, to match it with the outcome later, would credit
it to the wrong trials. One generation is bred on made-up values, to see whether any does.
"""

from collections.abc import Sized
from typing import Any

import attrs
import numpy as np

from diffolve.engine.search import Search
from diffolve.errors import ConfigError

_BREEDING = ("choose_targets", "control", "mutate", "repair", "crossover", "select")


def check_asynchronous(search: Search, seed: int) -> None:
    """A component's attribute `asynchronous` settles the matter either way."""
    hooks, run, suspects = search.hooks, search.run, []
    for number, component in enumerate(hooks.components):
        declared = getattr(component, "asynchronous", None)
        if declared is False:
            raise ConfigError(f"{hooks.parts[number].label} does not support asynchronous runs")
        has_state = any(not field.init for field in attrs.fields(hooks.parts[number].cls))
        learns = "outcome" in (hooks.parameters(number, "after_generation") or ())
        breeds = any(hooks.parameters(number, hook) is not None for hook in _BREEDING)
        if declared is None and has_state and learns and breeds:
            suspects.append(number)
    if not suspects:
        return
    settings = {name: getattr(run, name) for name in ("budget", "equality_tolerance", "maximize")}
    stage = Search(hooks.parts, run.box, seed, **settings)
    stage.start()
    assert stage.points is not None
    x = np.concatenate([each for each in (stage.points, stage.beyond) if each is not None])
    stage.facts["budget"] = max(run.budget, 2 * len(x))
    stage.admit(stage.shown(stage.count(x, np.arange(len(x), dtype=float), None)))
    stage.review()
    before = [_state(stage.hooks.components[number]) for number in suspects]
    targets, parents, params = stage.choose_targets(at_least=stage.members.size + 1)
    stage.breed(targets, parents, params)
    for number, old in zip(suspects, before, strict=True):
        for name, (length, text) in _state(stage.hooks.components[number]).items():
            if length in (len(targets), stage.members.size) and old.get(name) != (length, text):
                raise ConfigError(
                    f"{hooks.parts[number].label} cannot run asynchronously: its {name} holds "
                    "something for each trial, but an outcome then has other trials. Return that "
                    "from control as a column, and read it from outcome.params. If it is not "
                    "matched with the outcome, declare asynchronous: ClassVar[bool] = True."
                )


def _state(component: Any) -> dict[str, tuple[int, Any]]:
    """The length and content of each field that has a length."""
    values = {
        field.name: getattr(component, field.name, None) for field in attrs.fields(type(component))
    }
    return {
        name: (len(value), value.tobytes() if isinstance(value, np.ndarray) else repr(value))
        for name, value in values.items()
        if isinstance(value, Sized) and getattr(value, "ndim", None) != 0
    }
