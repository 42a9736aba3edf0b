"""`Problem`: what to optimize, apart from how."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
from numpy.typing import ArrayLike

from diffolve.run.minimize import maximize, minimize
from diffolve.run.result import Result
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
    optimum: float | None = None
    """The best known value, if there is one."""

    @property
    def dim(self) -> int:
        """The number of variables."""
        return Space(self.bounds).dim

    def solve(self, **settings: Any) -> Result:
        """Run `minimize` or `maximize`, with `settings` as its other arguments."""
        arguments = attrs.asdict(self, recurse=False)
        del arguments["name"], arguments["optimum"]
        search = maximize if arguments.pop("maximize") else minimize
        return search(**{**arguments, **settings})
