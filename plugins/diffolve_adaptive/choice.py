"""How a group of pools gives trials to its parts.

A `Chooser` holds a chance for each part, and these add up to 1. It keeps nothing about single
trials: its choices travel in `params`, and it learns from those that come back in an outcome.
"""

from itertools import accumulate
from typing import Literal, TypeAlias

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Floats, Outcome, Params, Rows, Run
from diffolve_adaptive.memory import relative

Rule: TypeAlias = Literal["success", "fixed", "all", "accepted", "gain", "control"]

CHOICE = "choice"
"""The parameter, from 0 to 1, through which a control picks the part under the rule "control"."""


@attrs.define(eq=False, kw_only=True)
class Chooser:
    """Picks each trial's part for all pools of a group, as the parameter named `column`."""

    column: str
    size: int
    rule: Rule | None = None
    shares: tuple[float, ...] | None = None
    window: float | None = None
    floor: float | None = None
    start: float | None = None
    of_controls: bool = False
    """Whether the group has a pool of controls."""
    stride: int = 1
    """Under "all", how many trials in a row get the same part."""
    chances: list[float] = attrs.field(factory=list)
    tried: list[float] = attrs.field(factory=list)
    won: list[float] = attrs.field(factory=list)
    recent: list[Rows] = attrs.field(factory=list)
    """Under "accepted", for each generation of the window: all rejections by part, then wins."""
    totals: Rows = attrs.field(factory=lambda: np.empty(0, np.intp))
    """The sum of `recent`."""

    def reset(self) -> None:
        self.chances = self._given_chances()
        self.recent, self.totals = [], np.zeros(2 * self.size, np.intp)
        self.tried, self.won = [0.0] * self.size, [0.0] * self.size

    def present_chances(self, run: Run) -> list[float]:
        return [1.0] + [0.0] * (self.size - 1) if self._waits(run) else self.chances

    def draw(self, run: Run, rng: Generator, n: int, params: Params) -> Floats:
        """Choose a part for each trial, and return their numbers as an (n, 1) column."""
        if self.rule == "all":
            return np.arange(float(n))[:, None] // self.stride % self.size
        if self._waits(run):
            return np.zeros((n, 1))
        if self.rule == "accepted":  # stochastic universal sampling
            places = (rng.permutation(n)[:, None] + rng.random()) / n
        elif self.rule == "control" and CHOICE in params:
            places = np.full((n, 1), params[CHOICE])
        else:
            places = rng.random((n, 1))
        edges = np.array([*accumulate(self.chances[:-1])])
        return edges.searchsorted(places, "right").astype(float)

    def learn(self, run: Run, outcome: Outcome) -> None:
        rule = self.rule or ("fixed" if self.shares else "success")
        if rule in _LEARNERS and not self._waits(run):
            _LEARNERS[rule](self, np.ravel(outcome.params[self.column]).astype(np.intp), outcome)

    def _by_success(self, chosen: Rows, outcome: Outcome) -> None:
        """Follow the rates of strict gains. A tie would reward a part that changes nothing."""
        tried = np.bincount(chosen, None, self.size).tolist()
        won = np.bincount(chosen, np.sign(outcome.gain), self.size).tolist()
        keep = 1 - 1 / (self.window or 20)
        self.tried = [keep * old + new for old, new in zip(self.tried, tried, strict=True)]
        self.won = [keep * old + new for old, new in zip(self.won, won, strict=True)]
        # One made-up trial of the overall rate keeps a part that was hardly tried in the running.
        if overall := sum(self.won) / sum(self.tried):
            rates = [(w + overall) / (n + 1) for w, n in zip(self.won, self.tried, strict=True)]
            least = sum(rates) * (0.02 if self.floor is None else self.floor)
            self.chances = _normalized([max(rate, least) for rate in rates])

    def _by_acceptance(self, chosen: Rows, outcome: Outcome) -> None:
        """Follow the rates of acceptance (SaDE), once the window is full."""
        counts = np.bincount(chosen + self.size * outcome.accepted, None, 2 * self.size)
        self.totals += counts
        self.recent.append(counts)
        if len(self.recent) >= (self.window or 50):
            lost, won = self.totals.reshape(2, -1)
            rates = won / np.maximum(lost + won, 1) + (0.01 if self.floor is None else self.floor)
            self.chances = _normalized(rates.tolist()) if rates.any() else self._given_chances()
            self.totals -= self.recent.pop(0)

    def _by_gain(self, chosen: Rows, outcome: Outcome) -> None:
        """Follow the gains (RDEx). If a part had none, all start over, or it would drop out."""
        weights = relative(outcome.gain)
        gains = [0.0] if weights is None else np.bincount(chosen, weights, self.size).tolist()
        self.chances = _normalized(gains) if all(gains) else self._given_chances()

    def _given_chances(self) -> list[float]:
        return _normalized([*(self.shares or [1.0] * self.size)])

    def _waits(self, run: Run) -> bool:
        return self.start is not None and run.progress < self.start


_LEARNERS = {
    "success": Chooser._by_success,
    "accepted": Chooser._by_acceptance,
    "gain": Chooser._by_gain,
}


def _normalized(weights: list[float]) -> list[float]:
    total = sum(weights)
    return [weight / total for weight in weights]
