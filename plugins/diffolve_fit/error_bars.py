"""The last step of a fit: measuring the slopes from which its standard errors follow."""

from typing import Any, ClassVar

import attrs
import numpy as np

from diffolve import Box, ConfigError, Floats, Points, Rows, Run, component, hookimpl
from diffolve_fit.slopes import Slopes, derivatives
from diffolve_fit.uncertainty import uncertainty_of

MAX_VARIABLES = 2000
_SIZING_ROUNDS = 3
_MOST_BEND = 0.05
_MOST_RETRIES, _NEARER = 5, 0.9


@component
class ErrorBars:
    """After a fit's search, measure the Jacobian at the best point, in 8·d + 1 evaluations or so.

    Each variable's step is sized to move the residuals by about their own scatter. It is lengthened
    where rounding or a solver's noise shows, and cut where the model bends. A last round halves
    the steps, which both refines the slopes and shows how far they can be trusted. A probe that
    fails is tried again a little nearer, for which it reserves up to 1% of the budget more.
    """

    served_budget: int = attrs.field(init=False, default=0)
    x: Floats | None = attrs.field(init=False, default=None)
    """The best point, while it is being probed."""
    residuals: Floats | None = attrs.field(init=False, default=None)
    offsets: Floats = attrs.field(init=False)
    probed: Floats | None = attrs.field(init=False, default=None)
    """The round's (2·k, d) points, while some of them are being tried again."""
    at_probes: Floats | None = attrs.field(init=False, default=None)
    """The residuals at the `probed` points."""
    failed: Rows = attrs.field(init=False)
    retries: int = attrs.field(init=False, default=0)
    cramped: bool = attrs.field(init=False, default=False)
    rounds: int = attrs.field(init=False, default=0)
    bends: Floats | None = attrs.field(init=False, default=None)
    """By what share each variable's two probes disagreed on its slope in the round before."""
    coarse: Floats | None = attrs.field(init=False, default=None)
    slopes: Slopes | None = attrs.field(init=False, default=None)
    needs_residuals: ClassVar[bool] = True
    asynchronous: ClassVar[bool] = True
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def reserve(self, run: Run, budget: int) -> int:
        if not run.least_squares:
            return 0
        if run.dim > MAX_VARIABLES:
            raise ConfigError(f"a fit may have {MAX_VARIABLES:,} variables, got {run.dim:,}")
        if budget < 1.5 * (needed := _needed(run.box)):
            raise ConfigError(
                f"the standard errors take up to {needed} evaluations, so this fit needs a budget "
                f"of at least {int(1.5 * needed + 0.5)}, got {budget}"
            )
        return needed + min(needed, budget // 100)

    @hookimpl
    def propose(self, run: Run) -> Floats | None:
        box, free = run.box, run.box.smooth_rows
        if not run.closing:
            return None
        if self.served_budget != run.budget and run.remaining >= _needed(box):
            self.served_budget, self.rounds, self.retries = run.budget, 0, 0
            self.x = self.residuals = self.bends = self.coarse = self.slopes = None
            self.probed = self.at_probes = None
            if run.best.f < np.inf and len(free):
                self.x, width = run.best.x, box.width[free]
                sizes = np.minimum(np.where(self.x[free], abs(self.x[free]), 1e-5), width)
                self._choose_offsets(box, 1e-4 * sizes)
        if self.x is None:
            return None
        if self.residuals is None:
            return self.x[None]
        if self.probed is None:
            return box.one_at_a_time(self.x, self.x[free] + self.offsets)
        return box.clip(self.x + _NEARER * (self.probed[self.failed] - self.x))

    @hookimpl
    @np.errstate(all="ignore")
    def receive(self, run: Run, points: Points) -> None:
        if self.residuals is None:
            if points.f[0] < np.inf:
                self.residuals, self.retries = points.residuals[0].copy(), 0
            elif not self._retries(run, 1, rounds_to_come=2):
                self.x = None
            return
        if self.probed is None or self.at_probes is None:
            self.probed, self.failed = points.x.copy(), np.arange(len(points))
            self.at_probes, self.cramped = (
                np.full((len(points), len(self.residuals)), np.nan),
                False,
            )
        valued = points.f < np.inf
        self.probed[self.failed] = points.x
        if valued.any():
            self.at_probes[self.failed[valued]] = points.residuals[valued]
        self.cramped |= bool(points.violation[valued].any())
        self.failed = self.failed[~valued]
        if not (len(self.failed) and self._retries(run, len(self.failed), self.coarse is None)):
            self._end_round(run, self.probed, self.at_probes)
            self.probed, self.at_probes, self.retries = None, None, 0

    @hookimpl
    def conclude(self, run: Run) -> dict[str, Any] | None:
        if not run.least_squares:
            return None
        return uncertainty_of(run, self.slopes if run.closing else None)._asdict()

    def _retries(self, run: Run, count: int, rounds_to_come: int) -> bool:
        self.retries += 1
        spare = run.remaining - rounds_to_come * 2 * len(run.box.smooth_rows)
        return self.retries <= _MOST_RETRIES and count <= spare

    def _end_round(self, run: Run, probed: Floats, at_probes: Floats) -> None:
        assert self.x is not None and self.residuals is not None
        free, r = run.box.smooth_rows, self.residuals
        jacobian = derivatives(self.x, free, r, probed, at_probes)
        if self.coarse is not None:
            change = jacobian - self.coarse
            table = np.column_stack([jacobian + change / 3, r])  # Richardson's extrapolation
            if np.isfinite(table).all():
                factor, doubt = (np.asarray(np.linalg.qr(each, "r")) for each in (table, change))
                self.slopes = Slopes(
                    self.x, free, self.offsets, factor, doubt, len(r), self.cramped
                )
            self.x = self.residuals = self.coarse = None
            return
        self.rounds += 1
        steps, wanted = abs(self.offsets[0]), self._wanted_steps(run.box, probed, at_probes)
        may_resize = self.rounds < _SIZING_ROUNDS and run.remaining >= 2 * len(probed)
        if may_resize and (abs(np.log(wanted / steps)) > 1).any():
            self._choose_offsets(run.box, wanted)
        else:
            self.coarse, self.offsets = jacobian, self.offsets / 2

    def _wanted_steps(self, box: Box, probed: Floats, at_probes: Floats) -> Floats:
        """The step for each variable in the next round.

        It goes by each probe's own change, since probes on both sides of a narrow peak show no
        slope between them.
        """
        assert self.x is not None and self.residuals is not None
        free, r, steps = box.smooth_rows, self.residuals, abs(self.offsets[0])
        offsets = (probed - self.x).sum(axis=1, keepdims=True)  # each has one that is not 0
        secants = ((at_probes - r) / offsets).reshape(2, len(free), -1)
        rates, width = np.linalg.norm(secants, axis=2).max(axis=0), box.width[free]
        before, self.bends = self.bends, np.linalg.norm(secants[0] - secants[1], axis=1) / rates
        # Noise makes the probes disagree as a curve does, but less so with a longer step.
        curved = self.bends > (np.inf if before is None else 3 * before)
        noise = np.where(curved, 0.0, np.nan_to_num(self.bends * rates * steps))
        length = np.linalg.norm(r)
        change = (100 * noise).clip(0.3 * length / len(r) ** 0.25, length)
        least = 1e-10 * np.nanmax(rates * abs(self.x[free]), initial=1e-150)  # for exact data
        wanted = np.where(np.isfinite(rates), change.clip(least) / rates, steps / 100)
        wanted = np.where(curved, np.minimum(wanted, steps * _MOST_BEND / self.bends), wanted)
        # A first step that changed nothing was lost in rounding, or came from an x of about 0.
        most = np.maximum(1e4 * steps, 1e-5 * width.clip(max=1)) if self.rounds == 1 else np.inf
        limited: Floats = np.minimum(wanted.clip(1e-4 * steps, most), width / 50)
        return limited

    def _choose_offsets(self, box: Box, steps: Floats) -> None:
        """Probe each variable on both sides where the box allows, and else twice on one side."""
        assert self.x is not None
        free = box.smooth_rows
        x, steps = self.x[free], np.maximum(steps, 1024 * np.spacing(abs(self.x[free])))
        first = np.where(x + 2 * steps <= box.upper[free], steps, -steps)
        fits = (x - first >= box.lower[free]) & (x - first <= box.upper[free])
        self.offsets = np.array([first, np.where(fits, -first, 2 * first)])


def _needed(box: Box) -> int:
    return 2 * (_SIZING_ROUNDS + 1) * len(box.smooth_rows) + 1
