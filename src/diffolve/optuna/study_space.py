"""What a study's trials show of its search space, which Optuna's users never declare."""

import math
from collections.abc import Sequence
from typing import Any, Self

import attrs
from optuna.trial import FrozenTrial, TrialState

from diffolve.optuna.distributions import Distribution, covering, ends, levels, nearest, variable


@attrs.frozen
class Finished:
    """A finished trial, in the numbers that an `Optimizer` takes."""

    number: int
    point: dict[str, float]
    distributions: dict[str, Any]
    losses: list[float]
    """The objectives, all to be minimized. They are NaN if the trial failed or was pruned."""
    constraints: dict[str, float]

    @classmethod
    def of(cls, trial: FrozenTrial, signs: Sequence[int]) -> Self:
        given = trial.distributions
        values = trial.values if trial.state == TrialState.COMPLETE else [math.nan] * len(signs)
        point = {name: given[name].to_internal_repr(value) for name, value in trial.params.items()}
        losses = [sign * value for sign, value in zip(signs, values, strict=True)]
        return cls(trial.number, point, given, losses, trial.constraints)

    @property
    def complete(self) -> bool:
        return not math.isnan(self.losses[0])


@attrs.frozen
class StudySpace:
    """The parameters that can vary, the conditions under which they exist, and the constraints."""

    distributions: dict[str, Distribution]
    conditions: dict[str, dict[str, list[int]]]
    constraints: list[str]
    added: list[str]
    """The parameters that the objective gained during the study. Trials without them are stale."""

    @classmethod
    def of(cls, trials: Sequence[Finished]) -> Self:
        seen: dict[str, list[Distribution]] = {}
        for trial in trials:
            for name, distribution in trial.distributions.items():
                seen.setdefault(name, []).append(distribution)
        space = cls({}, {}, sorted({name for trial in trials for name in trial.constraints}), [])
        for name, each in seen.items():
            if not (distribution := covering(each)).single():
                if when := space._condition(name, trials):
                    space.conditions[name] = when
                elif _was_added(name, trials):
                    space.added.append(name)
                space.distributions[name] = distribution
        return space

    def _condition(self, name: str, trials: Sequence[Finished]) -> dict[str, list[int]] | None:
        """An earlier parameter whose value has always told whether `name` is asked for.

        A wrong answer does not last: the first trial that contradicts it changes the space.
        """
        # A trial that failed or was pruned may just have ended before it came to the parameter.
        without = [each.point for each in trials if each.complete and name not in each.point]
        if not without:
            return None
        having = [each.point for each in trials if name in each.point]
        candidates = {parent: levels(given) for parent, given in self.distributions.items()}
        for parent in sorted(candidates, key=lambda each: len(candidates[each])):
            allowed = set(candidates[parent]) - {point.get(parent) for point in without}
            if all(point.get(parent) in allowed for point in having):
                return {parent: sorted(allowed)}
        return None

    def variables(self) -> dict[str, Any]:
        given = self.distributions.items()
        return {name: variable(each, self.conditions.get(name)) for name, each in given}

    def row(self, trial: Finished) -> list[float] | None:
        """The trial's coordinates, or None if it lies outside the space or is stale.

        A parameter that the trial did not ask for is put at its low end.
        """
        if any(name not in trial.point for name in self.added):
            return None
        row = []
        for name, distribution in self.distributions.items():
            low, high = ends(distribution)
            if not low <= (number := trial.point.get(name, low)) <= high:
                return None
            row.append(nearest(distribution, number))
        return row


def _was_added(name: str, trials: Sequence[Finished]) -> bool:
    """Whether some complete trials lack the parameter, and all came before its first use."""
    first_use = min(each.number for each in trials if name in each.point)
    without = [each.number for each in trials if each.complete and name not in each.point]
    return bool(without) and max(without) < first_use
