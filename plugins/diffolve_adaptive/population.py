"""Population sizes that change during a run. Their state is set anew for each population."""

import math
from typing import Literal

import attrs

from diffolve import ConfigError, Run, component, hookimpl, option

_MOST_GROWN_COORDINATES = 10_000_000


@component
class Linear:
    """N = round(size + (final - size)·t), t being the budget's share spent (Tanabe, Fukunaga 2014).

    The worst members go. After a restart the line begins again, over the budget that is left.
    """

    size: int | None = option(
        None, within="[4, inf)", doc="Members at the start; if given, `per_variable` is not used"
    )
    per_variable: float = option(18.0, within="(0, 1e6]", doc="Members at the start, per variable")
    scaling: Literal["linear", "sqrt-log"] = option(
        "linear", doc="`per_variable` multiplies d, or √d·ln d as in jSO (with d at least 2)"
    )
    final: int | None = option(
        None,
        within="[4, inf)",
        doc="Members at the end; by default the fewest that the parts allow",
    )
    first: int = attrs.field(init=False)
    last: int = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        if self.size and self.final and self.final > self.size:
            raise ValueError(f"final must be at most size, got {self.final} and {self.size}")

    @hookimpl
    def on_start(self, run: Run) -> None:
        for name, given in (("size", self.size), ("final", self.final)):
            if given and given < run.min_population:
                raise ConfigError(
                    f"{name} is {given}, but these components need at least "
                    f"{run.min_population} members"
                )
        d = max(run.dim, 2)
        scale = run.dim if self.scaling == "linear" else math.sqrt(d) * math.log(d)
        self.last = self.final or run.min_population
        self.first = self.size or max(int(self.per_variable * scale + 0.5), self.last)

    @hookimpl
    def population_size(self, run: Run) -> int:
        return int(self.first + (self.last - self.first) * run.progress + 0.5)


@component
class Growing:
    """N = round(size·factor^restarts) (Auger and Hansen 2005). It needs an extra that restarts.

    Growth ends at ten million coordinates, members times variables.
    """

    size: int | None = option(
        None, within="[4, inf)", doc="Members at first; by default 5 for each variable, 20 to 100"
    )
    factor: float = option(2.0, within="[1, 100]", doc="Growth at each restart")
    members: float = attrs.field(init=False)

    @hookimpl
    def on_start(self, run: Run) -> None:
        if not run.restarts:
            self.members = self.size or max(min(5 * run.dim, 100), 20, run.min_population)
        else:
            most = max(self.members, _MOST_GROWN_COORDINATES // run.dim)
            self.members = min(self.members * self.factor, most)

    @hookimpl
    def population_size(self) -> int:
        return int(self.members + 0.5)
