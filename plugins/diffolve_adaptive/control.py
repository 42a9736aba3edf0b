"""The controls of jDE, JADE and SHADE, whose F and CR adapt to what succeeds.

Each trial's F and CR travel as columns of `params`, so the state holds only the means that were
learnt. Those start anew with each population.
"""

from typing import Any, ClassVar, Literal

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Floats, Outcome, Params, Points, Run, component, hookimpl, option
from diffolve_adaptive.memory import SuccessMemory
from diffolve_adaptive.schedule import Schedule, check_schedule, value_at


@component
class Jde:
    """Each member has its own F and CR, which a trial sometimes redraws (Brest et al. 2006).

    With chance `tau_F` a trial takes a uniform F from `F_range`, and with chance `tau_CR` a
    uniform CR from `CR_range`. Otherwise it inherits its parent's. An accepted trial keeps what it
    used.
    """

    F: float = option(0.5, within="[0, 2)", doc="A new member's F")
    CR: float = option(0.9, within="[0, 1]", doc="A new member's CR")
    tau_F: float = option(0.1, within="[0, 1]", doc="Chance of redrawing F")
    tau_CR: float = option(0.1, within="[0, 1]", doc="Chance of redrawing CR")
    F_range: tuple[float, float] = option((0.1, 1.0), within="[0, 2]", doc="Ends of a redrawn F")
    CR_range: tuple[float, float] = option((0.0, 1.0), within="[0, 1]", doc="Ends of a redrawn CR")

    @hookimpl
    def control(self, parents: Points, rng: Generator) -> Params:
        return self._draw(parents, rng, self.F_range, self.CR_range)

    def _draw(self, parents: Points, rng: Generator, F_range: Any, CR_range: Any) -> Params:
        """Inherit or redraw F and CR. A range is a pair of numbers, or of (n, 1) columns."""
        coin_F, new_F, coin_CR, new_CR = rng.random((4, len(parents), 1))
        F, CR = _inherited(parents, "F", self.F), _inherited(parents, "CR", self.CR)
        return {
            "F": np.where(coin_F < self.tau_F, _within(F_range, new_F), F),
            "CR": np.where(coin_CR < self.tau_CR, _within(CR_range, new_CR), CR),
        }


def _within(ends: Any, shares: Floats) -> Any:
    return ends[0] + (ends[1] - ends[0]) * shares


def _inherited(parents: Points, name: str, start: float) -> Floats:
    column = parents.columns.get(name, np.nan)
    return np.where(np.isnan(column), start, column)


@component
class Jade:
    """Draw F and CR around means that drift towards the successes (Zhang and Sanderson 2009).

    F = Cauchy(μF, 0.1), drawn again while at most 0 and capped at 1. CR = Normal(μCR, 0.1),
    clipped to [0, 1]. Over a generation's successes, μF ← (1 - c)·μF + c·ΣF²/ΣF and
    μCR ← (1 - c)·μCR + c·mean(CR).
    """

    F: float = option(0.5, within="(0, 1]", doc="μF at the start")
    CR: float = option(0.5, within="[0, 1]", doc="μCR at the start")
    c: float = option(0.1, within="[0, 1]", doc="Learning rate")
    means: SuccessMemory = attrs.field(init=False)
    asynchronous: ClassVar[bool] = True

    @hookimpl
    def on_start(self) -> None:
        self.means = SuccessMemory(F=[self.F], CR=[self.CR], rate=self.c, lehmer_CR=False)

    @hookimpl
    def control(self, parents: Points, rng: Generator) -> Params:
        F, CR = self.means.draw(rng, len(parents.f))
        return {"F": F, "CR": CR}

    @hookimpl
    def after_generation(self, outcome: Outcome) -> None:
        self.means.learn(outcome.params["F"], outcome.params["CR"], np.sign(outcome.gain))

    @hookimpl
    def trace(self) -> dict[str, float]:
        return self.means.trace()


@component
class Shade:
    """Draw F and CR around one of several remembered means (Tanabe and Fukunaga 2013, 2014).

    A trial picks a slot at random. F = Cauchy(M_F, 0.1), drawn again while at most 0 and capped
    at 1. CR = Normal(M_CR, 0.1), clipped to [0, 1]. After a generation with successes, the next
    slot takes their Lehmer means Σ gain·s² / Σ gain·s. If all their CR were 0, that mean counts
    as -1, and a negative slot gives CR = 0. The last four options are jSO's (Brest et al. 2017).
    """

    memory: int = option(5, within="[1, 100000]", doc="Number of slots")
    F: float = option(0.5, within="(0, 1]", doc="M_F at the start")
    CR: float = option(0.5, within="[0, 1]", doc="M_CR at the start")
    CR_mean: Literal["lehmer", "arithmetic"] = option(
        "lehmer", doc="The weighted mean of CR; SHADE 1.0 has the arithmetic one"
    )
    rate: float = option(1.0, within="[0, 1]", doc="How far a slot moves towards the new means")
    anchor: float | None = option(
        None, within="(0, 1]", doc="Both means of the last slot, whatever it learns"
    )
    F_cap: Schedule = option((), doc="[until, greatest F] pairs, by share of the budget")
    CR_floor: Schedule = option((), doc="[until, least CR] pairs, by share of the budget")
    history: SuccessMemory = attrs.field(init=False)
    asynchronous: ClassVar[bool] = True

    def __attrs_post_init__(self) -> None:
        check_schedule("F_cap", self.F_cap, 1)
        check_schedule("CR_floor", self.CR_floor, 1)

    @hookimpl
    def on_start(self) -> None:
        self.history = SuccessMemory(
            F=[self.F] * self.memory,
            CR=[self.CR] * self.memory,
            rate=self.rate,
            lehmer_CR=self.CR_mean == "lehmer",
            anchor=self.anchor,
        )

    @hookimpl
    def control(self, run: Run, parents: Points, rng: Generator) -> Params:
        F, CR = self.history.draw(rng, len(parents.f))
        if self.F_cap:
            F = np.minimum(F, value_at(self.F_cap, run.progress, 1.0))
        if self.CR_floor:
            CR = np.maximum(CR, value_at(self.CR_floor, run.progress, 0.0))
        return {"F": F, "CR": CR}

    @hookimpl
    def after_generation(self, outcome: Outcome) -> None:
        self.history.learn(outcome.params["F"], outcome.params["CR"], outcome.gain)

    @hookimpl
    def trace(self) -> dict[str, float]:
        return self.history.trace()
