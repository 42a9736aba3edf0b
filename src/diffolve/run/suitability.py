"""Refuses the parts whose declarations do not suit an asynchronous run, or several objectives.

No hook is called here. Whether a declaration is true is for `diffolve check` to find out.
"""

import attrs

from diffolve.engine.dispatch import Dispatcher
from diffolve.engine.search import Search
from diffolve.errors import ConfigError

_TRIAL_HOOKS = (
    "choose_targets",
    "control",
    "choose_neighbours",
    "mutate",
    "repair",
    "crossover",
    "select",
)


def check_parts_suit(search: Search) -> None:
    """Raise `ConfigError` for the first part that cannot serve this kind of run."""
    hooks = search.hooks
    for number in range(len(hooks.parts)):
        if search.run.objectives > 1:
            _check_suits_a_front(hooks, number)
        if search.run.in_flight:
            _check_suits_overlap(hooks, number)


def may_confuse_points(hooks: Dispatcher, number: int) -> bool:
    """Whether this component could match what it remembers with the wrong points.

    In an asynchronous run, the points that come back are not those that were last made. That can
    mislead a component with state if it builds or selects trials, or if it proposes points and
    listens to all evaluations.
    """

    def has(hook: str) -> bool:
        return hooks.parameters(number, hook) is not None

    has_state = any(not field.init for field in attrs.fields(hooks.parts[number].cls))
    overhears = has("propose") and has("after_evaluation")
    return has_state and (overhears or any(map(has, _TRIAL_HOOKS)))


def _check_suits_overlap(hooks: Dispatcher, number: int) -> None:
    part, declared = hooks.parts[number], getattr(hooks.components[number], "asynchronous", None)
    if declared is None and may_confuse_points(hooks, number):
        raise ConfigError(
            f"{part.label} keeps state and makes or selects points, so an asynchronous run could "
            "mislead it. Run `diffolve check` on it. If that finds it safe, declare "
            "`asynchronous: ClassVar[bool] = True` in its class."
        )
    if declared is not None and not declared:
        raise ConfigError(f"{part.label} does not support asynchronous runs")


def _check_suits_a_front(hooks: Dispatcher, number: int) -> None:
    part = hooks.parts[number]
    # A constraint handling ranks by `f` unless it says otherwise, and a front has no such value.
    suits = getattr(
        hooks.components[number], "several_objectives", part.slot != "constraint_handling"
    )
    if not suits or (part.slot == "selection" and not hooks.survivors.providers):
        raise ConfigError(
            f"{part.label} needs one value, so it cannot serve several objectives. Choose "
            "another part, or a preset without it."
        )
