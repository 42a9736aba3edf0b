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
_REACH = 8.0
"""How many standard errors the first box of a refit reaches beyond its starts."""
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
        usable = (result.stderr > 1e3 * np.spacing(abs(result.x))) & ~box.periodic
        self._errors = np.where(usable, result.stderr, np.inf)
        self.best, self.least = result.x, result.fun

    def holding(self, held: list[int], starts: Floats) -> tuple[float, Floats]:
        """The least value, and its point, with some variables held as in the first of `starts`.

        The value is inf if no point was feasible, and NaN if the model failed at all of them.
        """
        # A descent cannot move a discrete variable, and a short search would not follow it down a
        # narrow valley. So it is held too, at values whose distance doubles as long as that gains.
        column = next((each for each in self._discrete if each not in held), None)
        if column is None:
            return self._refit(held, starts)
        kind, held = self.variables[column], [*held, column]
        (least, x), steps = self.holding(held, starts), 1
        tried = {x[column]}
        while steps:
            for signed in (steps, -steps):
                moved = x.copy()
                moved[column] = np.clip(x[column] + signed * (kind.step or 1), kind.low, kind.high)
                start = self.space.settled(moved[None], rounding=np.inf)[0]
                if start[0, column] not in tried:
                    tried.add(start[0, column])
                    f, found = self.holding(held, start)
                    if f < np.fmin(least, np.inf):
                        least, x, steps = f, found, 2 * steps
                        break
            else:
                steps //= 2
        return least, x

    def _refit(self, held: list[int], starts: Floats) -> tuple[float, Floats]:
        """Fit the other variables in a small box round the starts, which grows if it is in the way.

        That box gives the search the scale of the errors, and keeps it from other minima, such as
        the same model with two terms swapped.
        """
        starts, reach = starts.copy(), _REACH * self._errors
        starts[:, held], reach[held] = starts[0, held], 0.0
        while True:
            low = np.maximum(starts.min(axis=0) - reach, self.space.lower)
            high = np.minimum(starts.max(axis=0) + reach, self.space.upper)
            f, x = self._run(low, high, starts)
            margin = reach / 10
            near_low = (x - low < margin) & (low > self.space.lower)
            near_high = (high - x < margin) & (high < self.space.upper)
            if not (near_low | near_high).any():
                return f, x
            starts, reach = x[None], 10 * reach

    def _run(self, low: Floats, high: Floats, starts: Floats) -> tuple[float, Floats]:
        variables = [
            attrs.evolve(kind, low=least, high=most) if least < most else Real(least, most)
            for kind, least, most in zip(self.variables, low, high, strict=True)
        ]
        space, goal = Space(variables, x0=starts), self._evaluator.task.goal
        if goal.residuals and not self._result.constraints:
            config = with_preset_for("local", goal, seed=0)
        else:
            free = len(space.box.smooth_rows)
            budget = 20 + _SEARCH_BUDGET * free + 6 * free**2  # a curvature takes the square
            config = with_preset_for(None, goal, budget=budget, seed=0)
        driver = Driver(space, config, goal, equality_tolerance=self._tolerance)
        driver.residual_log = None  # whose checks would refuse a model that fails at the start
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
