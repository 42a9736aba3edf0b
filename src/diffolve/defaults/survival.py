"""The default parts that decide which points stay, and for how long."""

from typing import ClassVar, Literal

from numpy import where

from diffolve.authoring import (
    REJECTED,
    Floats,
    Points,
    Rows,
    Run,
    all_rows,
    component,
    hookimpl,
    option,
)

_NO_ROW = REJECTED[None]
_USUAL_SIZE = 40


@component
class FixedPopulation:
    """A constant number of members."""

    size: int = option(_USUAL_SIZE, within="[4, inf)", doc="Members")
    per_variable: float | None = option(
        None,
        within="(0, 1e6]",
        doc="Members for each variable, in place of `size`; never fewer than the parts need",
    )
    _unused_beside: ClassVar[dict[str, str]] = {"size": "per_variable"}

    def __attrs_post_init__(self) -> None:
        # A resolved config lists the usual size beside `per_variable`, and must load again.
        if self.per_variable and self.size != _USUAL_SIZE:
            raise ValueError(
                f"size and per_variable are both set; for {self.size} members, write "
                f"population = {self.size}"
            )

    @hookimpl
    def population_size(self, run: Run) -> int:
        if self.per_variable is None:
            return self.size
        return max(int(self.per_variable * run.dim + 0.5), run.min_population)


@component
class Deferred:
    """Every member gets a trial from the frozen generation; winners are installed together."""

    @hookimpl
    def choose_targets(self, run: Run) -> Rows:
        return all_rows(len(run.population.f))


@component
class Feasibility:
    """Less violation wins, and then the lower value (Deb 2000)."""

    @hookimpl
    def sort_key(self, points: Points) -> tuple[Floats, Floats]:
        return points.violation, points.f


@component
class Greedy:
    """A trial replaces its own target if it is no worse."""

    ties: Literal["trial", "target"] = option("trial", doc="Who stays when both are equally good")

    @hookimpl
    def rows_at_stake(self, targets: Rows) -> Rows:
        return targets

    @hookimpl
    def select(self, targets: Rows, parents: Points, trials: Points) -> Rows:
        wins = trials.key <= parents.key if self.ties == "trial" else trials.key < parents.key
        if len(wins) == 1:  # as under immediate update, where this is much faster
            return targets if wins.item() else _NO_ROW
        return where(wins, targets, REJECTED)


@component
class Budget:
    """Stop when the budget is spent. The engine holds that cap under any other rule too."""

    @hookimpl
    def should_stop(self, run: Run) -> str | None:
        return "budget" if run.nfev >= run.budget else None
