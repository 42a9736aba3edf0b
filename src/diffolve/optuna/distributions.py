"""Optuna's distributions as variables. Both libraries hold a choice as its position in the list."""

import copy
from collections.abc import Sequence
from typing import Any, TypeAlias

from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from diffolve import Choice, Integer, Real

Distribution: TypeAlias = CategoricalDistribution | FloatDistribution | IntDistribution

_SETTLED_AFTER = 10  # trials
_MOST_LEVELS = 20  # of an integer on which another parameter may depend


def variable(given: Distribution, when: dict[str, Any] | None) -> Choice | Integer | Real:
    if isinstance(given, CategoricalDistribution):
        return Choice(range(len(given.choices)), when=when)
    if isinstance(given, IntDistribution):
        step = None if given.step == 1 else given.step
        return Integer(given.low, given.high, given.log, step=step, when=when)
    return Real(given.low, given.high, given.log, step=given.step, when=when)


def covering(seen: Sequence[Distribution]) -> Distribution:
    """The distribution to search, given those that one parameter has had, oldest first.

    It is the latest if that has settled, as after a user's edit. A range that varies from trial to
    trial is searched over all its extent.
    """
    latest = seen[-1]
    settled = all(each == latest for each in seen[-_SETTLED_AFTER:])
    if settled or isinstance(latest, CategoricalDistribution):
        return latest
    ranges: list[Any] = [each for each in seen if type(each) is type(latest)]
    whole: Any = copy.copy(latest)
    whole.low, whole.high = min(each.low for each in ranges), max(each.high for each in ranges)
    whole.step = min((each.step for each in ranges if each.step and latest.step), default=None)
    whole.high = nearest(whole, whole.high)
    return whole  # type: ignore[no-any-return]


def ends(given: Distribution) -> tuple[float, float]:
    if isinstance(given, CategoricalDistribution):
        return 0, len(given.choices) - 1
    return given.low, given.high


def nearest(given: Distribution, number: float) -> float:
    """The allowed number that is nearest to `number`."""
    low, high = ends(given)
    number = min(max(number, low), high)
    if step := getattr(given, "step", None):
        last = int((high - low) / step + 1e-8)
        return float(min(low + min(round((number - low) / step), last) * step, high))
    return float(number)


def levels(given: Distribution) -> range:
    """The numbers of a choice or of a short range of integers, on which others may depend."""
    if isinstance(given, CategoricalDistribution):
        return range(len(given.choices))
    if isinstance(given, IntDistribution) and given.high - given.low < _MOST_LEVELS * given.step:
        return range(given.low, given.high + 1, given.step)
    return range(0)
