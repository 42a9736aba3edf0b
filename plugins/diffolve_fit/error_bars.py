"""The last step of a fit of residuals: measuring the slopes from which its standard errors follow.

It evaluates the best point again, and then rounds of two probes for each variable. A point's row
holds its weighted residuals and then its constraints. It measures once for each budget.
"""

from typing import Any, ClassVar

import attrs
import numpy as np

from diffolve import Box, ConfigError, Floats, Points, Rows, Run, component, hookimpl
from diffolve_fit import measured
from diffolve_fit.measured import norms
from diffolve_fit.slopes import Slopes
from diffolve_fit.steps import MOST_BEND, BestSlopes, Reading
from diffolve_fit.uncertainty import ACCURACY, uncertainty_of

MAX_VARIABLES = 2000
_RESERVED_ROUNDS, _MOST_ROUNDS = 4, 8
_MOST_RETRIES, _NEARER = 5, 0.9
# A median residual beyond so many times `f_scale` leaves too few data to judge the errors by.
_MOST_SCALES = 2


@component
class ErrorBars:
    """After a fit's search, measure the Jacobian at the best point, in 2·d + 1 evaluations or more.

    The rounds of probes end once the slopes give the errors to 1%. Until then, each variable's step
    is lengthened where rounding or a solver's noise shows, and cut where the model bends. It
    reserves four rounds, and up to 1% of the budget for four more and to try failed probes again.
    """

    served_budget: int = attrs.field(init=False, default=0)
    x: Floats | None = attrs.field(init=False, default=None)
    """The best point, while it is being probed."""
    free: Rows | None = attrs.field(init=False, default=None)
    """The k variables that are probed. None stands for the smooth ones."""
    residuals: Floats | None = attrs.field(init=False, default=None)
    """The row of `x`."""
    constraint_counts: tuple[int, int] = attrs.field(init=False, default=(0, 0))
    """How many inequalities and equalities a row ends with."""
    offsets: Floats = attrs.field(init=False)
    probed: Floats | None = attrs.field(init=False, default=None)
    """The round's (2·k, d) points, while some of them are being tried again."""
    at_probes: Floats | None = attrs.field(init=False, default=None)
    """The rows of the `probed` points."""
    failed: Rows = attrs.field(init=False)
    retries: int = attrs.field(init=False, default=0)
    cramped: bool = attrs.field(init=False, default=False)
    rounds: int = attrs.field(init=False, default=0)
    bends: Floats | None = attrs.field(init=False, default=None)
    """The bends of the round before; NaN for a variable whose step was not then halved."""
    coarse: Floats | None = attrs.field(init=False, default=None)
    """The slopes of the round before."""
    best: BestSlopes | None = attrs.field(init=False, default=None)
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
        needed = _needed(run.box.smooth_rows)
        measured.check_budget(budget, needed)
        if budget >= 3 * (with_stepped := _needed(measured.ordered_rows(run.box))):
            needed = with_stepped
        return needed + min(needed, budget // 100)

    @hookimpl
    def propose(self, run: Run) -> Floats | None:
        box = run.box
        if not run.closing:
            return None
        if self.served_budget != run.budget and run.remaining >= _needed(box.smooth_rows):
            self._begin(run)
        if self.x is None:
            return None
        if self.residuals is None:
            return self.x[None]
        if self.probed is None:
            return measured.moved_singly(self.x, self._free(box), self.offsets)
        return box.snap(box.clip(self.x + _NEARER * (self.probed[self.failed] - self.x)))

    @hookimpl
    @np.errstate(all="ignore")
    def receive(self, run: Run, points: Points) -> None:
        valued = points.f < np.inf
        if self.residuals is None:
            if valued[0]:
                self.constraint_counts = points.inequalities.shape[1], points.equalities.shape[1]
                self.residuals, self.retries = self._rows(points)[0], 0
            elif not self._retries(run, 1):
                self.x = None
            return
        if self.probed is None or self.at_probes is None:
            self.probed, self.failed = points.x.copy(), np.arange(len(points))
            self.at_probes = np.full((len(points), len(self.residuals)), np.nan)
        self.probed[self.failed] = points.x
        if valued.any():
            self.at_probes[self.failed] = self._rows(points)
            self.cramped |= not any(self.constraint_counts) and bool(points.violation[valued].any())
        self.failed = self.failed[~valued]
        self.at_probes[self.failed] = np.nan
        if not (len(self.failed) and self._retries(run, len(self.failed))):
            self._end_round(run, self.probed, self.at_probes)
            self.probed, self.at_probes, self.retries = None, None, 0

    @hookimpl
    def conclude(self, run: Run) -> dict[str, Any] | None:
        if not run.least_squares:
            return None
        return uncertainty_of(run, self.slopes if run.closing else None)._asdict()

    def _begin(self, run: Run) -> None:
        box, ordered = run.box, measured.ordered_rows(run.box)
        self.served_budget, self.rounds, self.retries, self.cramped = run.budget, 0, 0, False
        self.slopes = self.probed = self.at_probes = None
        self._forget_probes()
        self.free = free = ordered if run.remaining >= _needed(ordered) else box.smooth_rows
        if run.best.f < np.inf and len(free):
            self.x = x = box.snap(run.best.x)
            self.offsets = measured.offsets_within(box, x, free, measured.first_steps(box, x, free))

    def _forget_probes(self) -> None:
        self.x = self.residuals = self.bends = self.coarse = self.best = None

    def _free(self, box: Box) -> Rows:
        return box.smooth_rows if self.free is None else self.free

    def _rows(self, points: Points) -> Floats:
        constraints = (points.inequalities, points.equalities) * any(self.constraint_counts)
        return np.concatenate([points.weighted_residuals, *constraints], axis=1)

    def _retries(self, run: Run, count: int) -> bool:
        self.retries += 1
        first_round = 2 * self.offsets.shape[1] * (self.residuals is None)
        return self.retries <= _MOST_RETRIES and count + first_round <= run.remaining

    def _end_round(self, run: Run, probed: Floats, at_probes: Floats) -> None:
        assert self.x is not None and self.residuals is not None
        free, m = self._free(run.box), len(self.residuals) - sum(self.constraint_counts)
        columns, second = measured.parabolas(self.x, free, self.residuals, probed, at_probes)
        reading = Reading.of(self.residuals[:m], at_probes[:, :m], self.offsets, second[:m])
        best, self.rounds = self._keep_best(columns, reading, m), self.rounds + 1
        sloped = best.doubts < np.inf
        idle = ~best.has_effect & (abs(self.offsets[0]) >= measured.longest_steps(run.box, free))
        is_last = self.rounds >= _MOST_ROUNDS or run.remaining < len(probed)
        if is_last or (sloped | idle).all():
            slopes = self._slopes(run, best, m)
            if is_last or (slopes and (slopes.axes(sloped).doubts < ACCURACY).all()):
                self.slopes = slopes
                self._forget_probes()
                return
        self._choose_offsets(run.box, reading, m)
        self.coarse = columns

    def _choose_offsets(self, box: Box, reading: Reading, m: int) -> None:
        assert self.x is not None and self.residuals is not None
        x, free, steps = self.x, self._free(box), abs(self.offsets[0])
        rounding = 1e-12 * np.fmax.reduce(reading.change / steps * abs(x[free]), initial=0.0)
        scatter = float(max(np.linalg.norm(self.residuals[:m]), rounding))  # even of exact data
        factors = reading.factors(scatter, np.nan if self.bends is None else self.bends)
        lost, halved = reading.change == 0, factors == 0.5
        wanted = np.where(lost, measured.lost_steps(box, free, steps), factors * steps)
        steps = measured.possible_steps(box, x, free, wanted)
        self.offsets = np.where(
            halved, self.offsets / 2, measured.offsets_within(box, x, free, steps)
        )
        self.bends = np.where(halved, reading.bends, np.nan)

    def _keep_best(self, columns: Floats, reading: Reading, m: int) -> BestSlopes:
        doubts = reading.bends / 2  # the slope is the mean of the two that disagree
        if self.coarse is not None and self.bends is not None:
            halved = ~np.isnan(self.bends)
            change = np.where(halved, columns - self.coarse, 0.0)
            doubts = np.where(halved, norms(change[:m]) / norms(columns[:m]), doubts)
            columns = columns + change / 3  # Richardson's extrapolation
        doubts = np.where((reading.bends < MOST_BEND) & (doubts < MOST_BEND), doubts, np.inf)
        new = BestSlopes(columns, doubts, self.offsets, reading.change > 0)
        if self.best:
            self.best.update(new)
        self.best = self.best or new
        return self.best

    def _slopes(self, run: Run, best: BestSlopes, m: int) -> Slopes | None:
        """None if the probes of a smooth variable have failed in every round."""
        assert self.x is not None and self.residuals is not None and run.fit is not None
        free, r = self._free(run.box), self.residuals[:m]
        failed, sloped = ~np.isfinite(best.columns).all(axis=0), best.doubts < np.inf
        if (failed & run.box.smooth[free]).any():
            return None
        jacobian = np.where(sloped & ~failed, best.columns[:m], 0.0)
        data = (r != 0) | jacobian.any(axis=1)
        (influence, stiffness), softened = run.fit.influence(r), run.fit.softened(r)
        robust = run.fit.loss != "linear" and data.any()
        constraints = np.column_stack([np.where(failed, 0.0, best.columns[m:]), self.residuals[m:]])
        return Slopes(
            x=self.x,
            free=free,
            offsets=best.offsets,
            f=float(softened @ softened),
            rough=(failed | (best.has_effect & ~sloped)).nonzero()[0],
            inequalities=constraints[: self.constraint_counts[0]],
            equalities=constraints[self.constraint_counts[0] :],
            cramped=self.cramped,
            factor=np.asarray(np.linalg.qr(np.column_stack([jacobian, influence]), "r")),
            doubt=np.diag(np.where(sloped, best.doubts, 0.0) * norms(jacobian)),
            count=int(np.count_nonzero(data)),
            stiffness=float(stiffness[data].mean()) if robust else 1.0,
            stiffness_variance=float(stiffness[data].var()) if robust else 0.0,
            scale_too_small=bool(
                robust and np.median(abs(r[data])) > _MOST_SCALES * run.fit.f_scale
            ),
        )


def _needed(free: Rows) -> int:
    return 2 * _RESERVED_ROUNDS * len(free) + 1
