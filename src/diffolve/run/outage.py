"""Tells an outage, in which every evaluation fails, from failures that are the points' own.

A failure is a skipped error, or a value of NaN. Failures are held back until something succeeds
after them, or nothing is under way any more. After a long streak, the best point is tried first. If
that fails too, the run stops, and the failures that are held back cost no budget.
"""

import math
from collections.abc import Callable

import numpy as np

from diffolve.authoring import Rows, Run
from diffolve.errors import add_note
from diffolve.run.scheduler import Deliver
from diffolve.space.values import Values
from diffolve.verification.comparison import Probe, Witness

_LONG_STREAK, _LONGEST_STREAK = 25, 800
_FEWEST_TRIES, _MOST_TRIES = 3, 200
_FALSE_ALARM_RATE = 1e-6


class OutageGuard:
    """Passes values on, and watches their failures. It finds outages once it has a run."""

    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._best: Callable[[], Witness | None] = lambda: None
        self._run: Run | None = None
        self._doubts_nan = False
        self._held: list[tuple[Values, Rows]] = []
        self._last_error: BaseException | None = None
        self._patience = _LONG_STREAK
        self.streak = 0
        """How many evaluations have failed since the last that gave a finite value."""

    def watch(self, run: Run, best: Callable[[], Witness | None], doubts_nan: bool) -> None:
        """Follow this run, whose best point `best` gives. Without `doubts_nan`, NaN is a value."""
        self._run, self._best, self._doubts_nan = run, best, doubts_nan
        self._patience = min(_LONG_STREAK, max(run.budget // 8, 5))

    @property
    def holds_values(self) -> bool:
        return bool(self._held)

    @property
    def is_suspicious(self) -> bool:
        """Whether the streak is so long that no more points should go out before `settle`."""
        return self.streak >= self._patience

    def take(
        self, values: Values, ids: Rows, deliver: Deliver, error: BaseException | None = None
    ) -> None:
        """Deliver these values, but hold back the failures at their end. `error` was skipped."""
        if not self.streak and math.isfinite(values.f.item(-1)):  # the usual case
            deliver(values, ids)
            return
        finite = np.isfinite(values.f)
        end = len(ids) - int(finite[::-1].argmax()) if finite.any() else 0
        doubted = error is not None or self._doubts_nan
        failed = int(np.count_nonzero(np.isnan(values.f[end:]))) if doubted else 0
        streak = failed if end else self.streak + failed
        # An asynchronous search feels any delay, so it gets its NaNs until the streak is long.
        prompt = error is None and self._run and self._run.in_flight and streak < self._patience
        if prompt or not failed:
            deliver(values, ids)
        elif end:
            deliver(values.take(np.arange(end)), ids[:end])
        if end:
            self._release(deliver)
        if failed and not prompt:
            self._held.append((values.take(np.arange(end, len(ids))), ids[end:]))
            self._last_error = error
        self.streak = streak

    def settle(self, deliver: Deliver, idle: bool) -> None:
        """Release what is held once nothing is under way, as `idle` says, or raise in an outage."""
        best = self._best() if self.is_suspicious else None
        if self.is_suspicious and best is None:
            self.streak = 0
            self._release(deliver)
        if idle:
            if best is not None:
                self._rule_out_an_outage(best)
            self._release(deliver)

    def _release(self, deliver: Deliver) -> None:
        while self._held:
            deliver(*self._held.pop(0))

    def _rule_out_an_outage(self, best: Witness) -> None:
        # An objective that fails at random fails at the best point too, so it gets more tries.
        assert self._run is not None
        rate = min(max(self._run.nfailed / max(self._run.nfev, 1), _FALSE_ALARM_RATE), 0.99)
        tries = math.ceil(math.log(_FALSE_ALARM_RATE) / math.log(rate))
        for _ in range(min(max(tries, _FEWEST_TRIES), _MOST_TRIES)):
            (row,) = self._probe(best.x[None])
            if not (isinstance(row, BaseException) or np.isnan(row[0])):
                self.streak, self._patience = 0, min(2 * self._patience, _LONGEST_STREAK)
                return
        error = self._last_error or RuntimeError("the objective returns NaN at every point")
        add_note(
            error,
            f"The last {self.streak} evaluations failed, and now the best point does too. "
            "The run stops here, and keeps the rest of its budget.",
        )
        raise error
