"""The one rule for whether stored work belongs to this problem: evaluate some of its points again.

A witness is a point in the user's units, with a row of its value and then its constraint values.
NaN in a stored row is an entry that is not known. Where a new row differs, all witnesses are
repeated, and the gap is judged against the noise that those repeats show.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from diffolve.authoring import Floats

Witness: TypeAlias = tuple[Floats, Floats]
Probe: TypeAlias = Callable[[Floats], Sequence[Floats | BaseException]]
"""Evaluates (k, d) points, and gives each one's row, or what it raised."""

_TOLERANCE = 1e-9
_QUIET_ROUNDS, _NOISY_ROUNDS = 3, 10
# In ranges of the repeats. A value that was picked for being the best may be far out by luck.
_UNPICKED_MARGIN, _PICKED_MARGIN = 5, 1000


def disagreement(
    picked: Sequence[Witness], unpicked: Sequence[Witness], probe: Probe
) -> str | BaseException | None:
    """None if the witnesses agree. Else what differs, or the error of one that always raises."""
    witnesses = [*picked, *unpicked]
    if not witnesses:
        return None
    points = np.array([x for x, _ in witnesses])
    stored = np.array([row for _, row in witnesses])
    margin = np.repeat([_PICKED_MARGIN, _UNPICKED_MARGIN], [len(picked), len(unpicked)])[:, None]
    errors: dict[int, BaseException] = {}
    rounds: list[Floats] = []
    while True:
        rounds.append(np.full_like(stored, np.nan))
        for number, row in enumerate(probe(points)):
            if isinstance(row, BaseException):
                errors[number] = row
            elif len(row) != stored.shape[1]:
                return "a problem with other constraints"
            else:
                rounds[-1][number] = row
        low, high = np.fmin.reduce(rounds), np.fmax.reduce(rounds)
        differs, noisy = _beyond_noise(stored, low, high, margin)
        if not differs.any():
            return None
        finite = np.isfinite(rounds)
        flaky = (finite != finite[0]).any()
        if len(rounds) >= (_NOISY_ROUNDS if noisy or flaky else _QUIET_ROUNDS):
            break
    column, number = np.argwhere(differs.T)[0]
    if np.isnan(low[number]).all() and number in errors:
        return errors[number]
    what = "a problem with other constraints, one of" if column else "another objective,"
    then, now = stored[number, column], low[number, column]
    return f"{what} which gave {then:.10g} at a point where it now gives {now:.10g}"


@np.errstate(all="ignore")
def _beyond_noise(stored: Floats, low: Floats, high: Floats, margin: Floats) -> tuple[Floats, bool]:
    """Which stored entries lie too far outside their repeats, and whether any repeats differ."""
    spread = np.nan_to_num(high - low, posinf=0.0)
    # Noise in whole steps may not show at every point.
    noise = np.where(spread > 0, spread, spread.max(axis=0))
    size = np.nan_to_num(abs(stored), posinf=0.0)
    # Near a value of 0, rounding is large beside the value itself.
    rounding = _TOLERANCE * size + np.minimum(1e-14 * size.max(axis=0), 1e-12)
    slack = margin * noise + rounding
    agrees = np.isnan(stored) | ((low - slack <= stored) & (stored <= high + slack))
    return ~agrees, bool(spread.any())
