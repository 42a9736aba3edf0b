"""The controls of SaDE and EPSDE, which go with a pool of mutations.

Both remember the parameters of successful trials, as they come back in an outcome, and forget
them at a restart.
"""

from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import (
    Floats,
    Outcome,
    Params,
    Points,
    component,
    drawn_ahead,
    hookimpl,
    option,
    random_rows,
)
from diffolve_adaptive.choice import CHOICE

_MOST_STORED = 10_000


@component
class Sade:
    """Draw CR round the median of those recently accepted (Qin, Huang and Suganthan 2009).

    F = Normal(`F`, 0.3), with no limits. CR = Normal(CRm, 0.1), drawn again until within [0, 1].
    From generation `period` on, CRm is the median of the remembered CR, or uniform if there are
    none, and each generation the oldest generation's are forgotten.
    """

    F: float = option(0.5, within="[0, 2)", doc="Mean of F")
    CR: float = option(0.5, within="[0, 1]", doc="CRm at the start")
    period: int = option(50, within="[1, 100000]", doc="Generations before CRm first moves")
    centre: float = attrs.field(init=False)
    remembered: Floats = attrs.field(init=False)
    """The CR of the accepted trials, oldest first."""
    counts: list[int] = attrs.field(init=False)
    """How many of `remembered` came from each generation that had any."""
    finished: int = attrs.field(init=False)
    asynchronous: ClassVar[bool] = True

    @hookimpl
    def on_start(self) -> None:
        self.centre, self.remembered, self.counts, self.finished = self.CR, np.empty(0), [], 0

    @hookimpl
    def control(self, parents: Points, rng: Generator) -> Params:
        n = len(parents.f)
        CR = np.empty(0)
        while len(CR) < n:  # about half of the draws at least are kept
            drawn = rng.normal(self.centre, 0.1, 3 * n)
            CR = drawn[abs(drawn - 0.5) <= 0.5]
        return {"F": rng.normal(self.F, 0.3, (n, 1)), "CR": CR[:n, None]}

    @hookimpl
    def after_generation(self, outcome: Outcome, rng: Generator) -> None:
        accepted = _column(outcome, "CR")[outcome.accepted]
        if len(accepted):
            self.remembered = np.concatenate([self.remembered, accepted])
            self.counts.append(len(accepted))
        self.finished += 1
        if self.finished + 1 < self.period:
            return
        if self.counts:
            ordered = np.sort(self.remembered)  # several times as fast as np.median
            median = (ordered.item(len(ordered) // 2) + ordered.item((len(ordered) - 1) // 2)) / 2
            self.centre = min(max(median, 0.0), 1.0)  # a wrapper may have changed CR
            self.remembered = self.remembered[self.counts.pop(0) :]
        else:
            self.centre = rng.random()

    @hookimpl
    def trace(self) -> dict[str, float]:
        return {"memory CR": self.centre}


@component
class Epsde:
    """Draw F, CR and a pool's part afresh, or as they once succeeded (Mallipeddi et al. 2011).

    A trial recalls a stored combination with a chance equal to the share of trials that failed in
    the last 11 generations. Otherwise it takes any of `F`, any of `CR`, and a uniform number as the
    column `choice`, which a pool with the rule "control" follows. A success is stored, and if it
    was recalled, in the place of a random entry.
    """

    F: tuple[float, ...] = option(
        (0.4, 0.5, 0.6, 0.7, 0.8, 0.9), within="[0, 2)", doc="The values of F"
    )
    CR: tuple[float, ...] = option(
        (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9), within="[0, 1]", doc="The values of CR"
    )
    stored: Floats = attrs.field(init=False)
    """The combinations that succeeded, as rows of F, CR and choice."""
    failures: list[float] = attrs.field(init=False)
    asynchronous: ClassVar[bool] = True

    def __attrs_post_init__(self) -> None:
        if not (self.F and self.CR):
            raise ValueError("F and CR each need at least one value")

    @hookimpl
    def on_start(self) -> None:
        self.stored, self.failures = np.empty((0, 3)), []

    @hookimpl
    def control(self, parents: Points, rng: Generator) -> Params:
        n = len(parents.f)
        drawn, recalled = _combinations(rng, n, self.F, self.CR), np.zeros((n, 1))
        if len(self.stored):
            recalled = (rng.random((n, 1)) < self._recall_chance()).astype(float)
            old = self.stored.take(random_rows(rng, len(self.stored), n), 0)
            drawn = np.where(recalled, old, drawn)
        return {"F": drawn[:, :1], "CR": drawn[:, 1:2], CHOICE: drawn[:, 2:], "recalled": recalled}

    @hookimpl
    def after_generation(self, outcome: Outcome, rng: Generator) -> None:
        won = outcome.gain.nonzero()[0]
        self.failures = [*self.failures[-10:], 1 - len(won) / len(outcome.gain)]
        if not len(won):
            return
        table = np.array([_column(outcome, name) for name in ("F", "CR", CHOICE, "recalled")])
        successes = table.take(won, 1).T
        added = (successes[:, 3] == 0) & (len(self.stored) < _MOST_STORED)
        self.stored = np.concatenate([self.stored, successes[added, :3]])
        replacing = successes[~added, :3]
        self.stored[random_rows(rng, len(self.stored), len(replacing))] = replacing

    @hookimpl
    def trace(self) -> dict[str, float]:
        return {"recall chance": self._recall_chance(), "stored combinations": len(self.stored)}

    def _recall_chance(self) -> float:
        return sum(self.failures) / len(self.failures) if len(self.stored) else 0.0


@drawn_ahead
def _combinations(rng: Generator, n: int, F: tuple[float, ...], CR: tuple[float, ...]) -> Floats:
    return np.column_stack([rng.choice(F, n), rng.choice(CR, n), rng.random(n)])


def _column(outcome: Outcome, name: str) -> Floats:
    """A parameter as (n,) values, even if a wrapper of `control` has made it one number."""
    values = outcome.params[name]
    return np.full(len(outcome.gain), values) if isinstance(values, float) else values.ravel()
