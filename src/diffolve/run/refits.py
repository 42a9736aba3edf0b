"""Fits a finished fit again, with one variable held at a time.

Each refit is a small run of its own, without files, in a space with a single variable for each
number of `x`. All share one evaluator, which has the user's own space, so the workers open once.
"""

import math
from typing import Any

import attrs
import numpy as np

from diffolve.authoring import Floats
from diffolve.errors import ConfigError
from diffolve.results.fit_result import FitResult
from diffolve.run.driver import Driver
from diffolve.run.evaluator import Evaluator
from diffolve.run.goals import with_preset_for
from diffolve.space.space import Space
from diffolve.space.variables import Constant, Integer, Real

_MOST_DISCRETE = 2
"""Each such variable multiplies the number of refits by up to some tens."""
_SEARCH_BUDGET = 200
"""The evaluations for each variable of a refit that the preset `local` cannot serve."""


def single_variables(space: Space) -> list[Real | Integer]:
    """A variable for each number of a point. Kinds whose numbers are tied together are refused."""
    kinds: list[Any] = []
    for name, kind in space.declared.items():
        if kind.when or not isinstance(kind, Real | Integer | Constant):
            what = "has a condition" if kind.when else f"is a {type(kind).__name__}"
            raise ConfigError(
                f"intervals serve only Real and Integer variables without `when`, but {name!r} "
                + what
            )
        kinds += [kind] * kind.size
    kinds = kinds or [Integer(0, 0) if whole else Real(0, 0) for whole in space.whole]
    ends = zip(kinds, space.outline.least, space.outline.greatest, strict=True)
    return [attrs.evolve(kind, low=low, high=high, shape=None) for kind, low, high in ends]


class Refits:
    """The refits of one result. `best` is the feasible point with the least value among them."""

    def __init__(self, result: FitResult, evaluator: Evaluator, equality_tolerance: float) -> None:
        self._result, self._evaluator, self._tolerance = result, evaluator, equality_tolerance
        self.variables = single_variables(evaluator.task.space)
        self.space = Space(self.variables)
        box = self.space.box
        self._discrete = np.flatnonzero(~box.smooth & (box.width > 0)).tolist()
        if len(self._discrete) > _MOST_DISCRETE:
            names = ", ".join(map(result.outline.label, self._discrete[:10]))
            raise ConfigError(
                f"intervals serve at most {_MOST_DISCRETE} whole or stepped variables, but the fit "
                f"has {len(self._discrete)}: {names}. Fix some, or drop their steps"
            )
        self.best, self.least = result.x, result.fun

    def holding(self, column: int, starts: Floats) -> tuple[float, Floats]:
        """The least value, and its point, with one variable held as it is in the (n, d) `starts`.

        The value is inf if no point was feasible, and NaN if the model failed at all of them.
        """
        return self._least([column], starts)

    def _least(self, held: list[int], starts: Floats) -> tuple[float, Floats]:
        """The least value with these variables held, by a walk over the next discrete one.

        A descent cannot move such a variable, and a short search would not follow it down a narrow
        valley. So it is held too, at values whose distance doubles as long as that gains.
        """
        column = next((each for each in self._discrete if each not in held), None)
        if column is None:
            return self._refit(held, starts)
        kind, held = self.variables[column], [*held, column]
        (least, x), steps = self._least(held, starts), 1
        tried = {x[column]}
        while steps:
            for signed in (steps, -steps):
                moved = x.copy()
                moved[column] = np.clip(x[column] + signed * (kind.step or 1), kind.low, kind.high)
                start = self.space.settled(moved[None], rounding=np.inf)[0]
                if start[0, column] not in tried:
                    tried.add(start[0, column])
                    f, found = self._least(held, start)
                    if f < np.fmin(least, np.inf):
                        least, x, steps = f, found, 2 * steps
                        break
            else:
                steps //= 2
        return least, x

    def _refit(self, held: list[int], starts: Floats) -> tuple[float, Floats]:
        variables, starts = [*self.variables], starts.copy()
        starts[:, held] = starts[0, held]
        for column in held:
            variables[column] = Real(starts[0, column], starts[0, column])
        space, goal = Space(variables, x0=starts), self._evaluator.task.goal
        if goal.residuals and not self._result.constraints:
            config = with_preset_for("local", goal, seed=0)
        else:
            budget = _SEARCH_BUDGET * len(space.box.smooth_rows) + 20
            config = with_preset_for(None, goal, budget=budget, seed=0)
        driver = Driver(space, config, goal, equality_tolerance=self._tolerance)
        driver.residual_log = None  # whose checks would refuse a model that fails at `held`
        driver.begin()
        while driver.search.phase != "done":
            self._evaluator.submit(*driver.suggest(driver.search.run.budget), driver.tell)
            self._evaluator.finish(driver.tell)
        best = driver.flow.tally().best
        x = space.decode(best.x[None])[0]
        if not best.feasible:
            return math.nan if best.f == math.inf else math.inf, x
        if best.f < self.least:
            self.best, self.least = x, best.f
        return best.f, x
