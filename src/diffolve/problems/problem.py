"""`Problem`: what to optimize, apart from how."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
from numpy.typing import ArrayLike

from diffolve.authoring.fit import LossName
from diffolve.results.result import Result
from diffolve.run.call import Call
from diffolve.space.goal import Goal
from diffolve.space.space import BoundsLike, Space, StartLike


@attrs.frozen(eq=False, kw_only=True)
class Problem:
    """An objective with its box and constraints. Fields mean what they do for `minimize`."""

    name: str
    objective: Callable[..., Any]
    bounds: BoundsLike
    constraints: Any = ()
    vectorized: bool = False
    args: Sequence[Any] = ()
    x0: StartLike | None = None
    integrality: ArrayLike | None = None
    equality_tolerance: float = 1e-6
    maximize: bool = False
    """Whether the greatest value is sought."""
    residuals: bool = False
    """Whether the objective returns residuals, as for `fit`."""
    sigma: ArrayLike | None = None
    absolute_sigma: bool = False
    loss: LossName = "linear"
    f_scale: float = 1.0
    likelihood: bool = False
    """Whether the objective returns minus a log-likelihood, as for `fit`."""
    noisy: bool = False
    objectives: Any = None
    """The number or the names of the objectives, as for `pareto`. None if there is only one."""
    size: int | None = None
    optima: bool = False
    """Whether each distinct optimum is sought, as by `optima`. Giving `within` implies it."""
    within: float | None = None
    optimum: float | None = None
    """The best known value, if there is one."""
    reference: Sequence[float] | None = None
    """For several objectives, the point from which a study measures hypervolumes."""
    measure: Callable[[Any], float] | None = None
    """What a study compares in place of `fun`: a function of a run's result, lower being better."""
    official_budget: int | None = None
    """The evaluations that its competition allows, which a study takes as `budget = "official"`."""

    @property
    def dim(self) -> int:
        """The number of variables."""
        return Space(self.bounds).dim

    def solve(self, **settings: Any) -> Result | Any:
        """Run `minimize`, `maximize`, `fit`, `pareto` or `optima`, with `settings` as arguments."""
        fields = attrs.asdict(self, recurse=False) | settings
        goal = _goal_among(fields)
        for name in ("name", "optimum", "reference", "measure", "official_budget"):
            del fields[name]
        return Call(goal=goal, **fields).run()


def goal_of(problem: Problem) -> Goal:
    return _goal_among(attrs.asdict(problem, recurse=False))


def _goal_among(fields: dict[str, Any]) -> Goal:
    """The goal that these fields of a problem describe. Those fields are removed."""
    return Goal.read(**{name: fields.pop(name) for name in attrs.fields_dict(Goal)})
