"""The success history of SHADE and its relatives: means of F and CR that worked.

`draw` reads only `table`, which mirrors the lists `F` and `CR`. So a slot must be changed through
`learn` or `write`, which keep both in step.
"""

import math

import attrs
import numpy as np
from numpy import maximum, minimum, tan
from numpy.random import Generator

from diffolve import Floats, PerTrial, drawn_ahead
from diffolve_adaptive.ranks import any_rows

_SPREAD = 0.1
_TERMINAL = -1.0
_ZERO, _ONE, _CAUCHY_SCALE = np.array(0.0), np.array(1.0), np.array(_SPREAD)


@attrs.define(eq=False, kw_only=True)
class SuccessMemory:
    """Slots that each hold a mean of F and of CR. A slot whose CR is negative gives CR = 0."""

    F: list[float]
    CR: list[float]
    rate: float = 1.0
    """How far a slot moves towards the means of a generation's successes."""
    lehmer_CR: bool = True
    """Whether CR has a Lehmer mean, like F, or an arithmetic one."""
    anchor: float | None = None
    """If set, the last slot reads as this for both means, whatever it has learnt."""
    cursor: int = 0
    table: Floats = attrs.field()
    """(3, slots): the means as `draw` reads them, and the arc of angles that give F > 0."""

    @table.default
    def _tabulate(self) -> Floats:
        return np.column_stack([self._reading(slot) for slot in range(len(self.F))])

    def draw(self, rng: Generator, n: int) -> tuple[Floats, Floats]:
        """Draw (n, 1) columns round random slots: a Cauchy F in (0, 1], a normal CR in [0, 1]."""
        # Flat arrays and array constants, because NumPy has a short way for those.
        noise = _noise(rng, n).T
        drawn = self.table.take(any_rows(rng, n, len(self.F)), 1)
        F, CR, arc = drawn[0], drawn[1], drawn[2]
        # A Cauchy draw is the cotangent of a uniform angle, so a shorter arc truncates it.
        F += _CAUCHY_SCALE / tan(arc * noise[0])
        CR += noise[1]
        maximum(minimum(drawn, _ONE, out=drawn), _ZERO, out=drawn)
        return F[:, None], CR[:, None]

    def learn(self, F: PerTrial, CR: PerTrial, gain: Floats) -> None:
        """Move the next slot towards the means weighted by the (n,) gains, unless all are 0."""
        weights = relative(gain)
        if weights is None:
            return
        if self.lehmer_CR:
            mean_CR = lehmer_mean(CR, weights) or _TERMINAL
        else:
            mean_CR = float((weights * np.ravel(CR)).sum() / weights.sum())
        slot, rate = self.cursor, self.rate
        self.write(
            slot,
            (1 - rate) * self.F[slot] + rate * lehmer_mean(F, weights),
            (1 - rate) * self.CR[slot] + rate * mean_CR,
        )
        self.cursor = (slot + 1) % len(self.F)

    def write(self, slot: int, F: float, CR: float) -> None:
        """Set a slot's means, for a rule that learns in its own way."""
        self.F[slot], self.CR[slot], table = F, CR, self.table
        table[0, slot], table[1, slot], table[2, slot] = self._reading(slot)

    def trace(self) -> dict[str, float]:
        """The means over the slots as `draw` reads them, for a component's `trace`."""
        F, CR = self.table[:2].clip(0).mean(axis=1).tolist()
        return {"memory F": F, "memory CR": CR}

    def _reading(self, slot: int) -> tuple[float, float, float]:
        F, CR = self.F[slot], self.CR[slot]
        if self.anchor is not None and slot == len(self.F) - 1:
            F = CR = self.anchor
        # No normal draw of this spread climbs from the terminal mark to above 0.
        return F, _TERMINAL if CR < 0 else CR, math.pi / 2 + math.atan(F / _SPREAD)


def relative(gain: Floats) -> Floats | None:
    """The gains as shares of the greatest, so that sums cannot overflow; None if all are 0."""
    greatest: float = gain.item(gain.argmax()) if len(gain) else 0.0
    return gain / greatest if greatest > 0 else None


def lehmer_mean(values: PerTrial, weights: Floats) -> float:
    """The weighted Lehmer mean Σ w·v² / Σ w·v, or 0 if every value with a weight is 0."""
    if isinstance(values, float):  # a wrapper of `control` may have fixed it
        return values
    values = values.ravel()
    total = float(weights.dot(values))
    return float(values.dot(weights * values)) / total if total else 0.0


@drawn_ahead
def _noise(rng: Generator, n: int) -> Floats:
    """Rows of a share of the arc in (0, 1], and a normal deviation."""
    return np.array([1 - rng.random(n), rng.normal(0, _SPREAD, n)]).T
