"""What a fit of a likelihood adds to any config, and the last step that measures its curvature.

That step evaluates the best point again, then rounds of two probes for each variable until their
steps are right, and then stencils. A point's row holds its value and then its constraints. It
measures once for each budget.
"""

from typing import Any, ClassVar

import attrs
import numpy as np

from diffolve import ConfigError, Floats, Points, Rows, Run, component, hookimpl
from diffolve_fit import measured
from diffolve_fit.hessian import Curvature, curvature_of, stencil, stencil_size
from diffolve_fit.uncertainty import ACCURACY, uncertainty_of

LIKELIHOOD_GOAL = {
    "preset": "auto",
    "extras": ["likelihood-errors"],
    "stopping": {"name": "confirmed", "searches": 8, "tolerance": 1e-5},
}
MAX_VARIABLES = 100
_RISE = 0.05  # the second difference that a step aims at, which is at a fifth of a standard error
_SIZING_ROUNDS, _MOST_ATTEMPTS = 6, 3
_FINER = 20


@component
class LikelihoodErrors:
    """After the search for a likelihood's maximum, measure its curvature, in about 2·d² points.

    Each variable's step is sized to a fifth of its standard error, whatever its units and the
    function's offset. Central differences with those steps and with their halves give the Hessian
    and its accuracy. If that is worse than 1%, or a probe fails, shorter steps are tried.
    """

    served_budget: int = attrs.field(init=False, default=0)
    x: Floats | None = attrs.field(init=False, default=None)
    """The best point, while it is being probed."""
    at_x: Floats | None = attrs.field(init=False, default=None)
    free: Rows = attrs.field(init=False)
    steps: Floats = attrs.field(init=False)
    too_long: Floats = attrs.field(init=False)
    """The shortest step of each variable that has failed or risen too far."""
    sizing_rounds: int = attrs.field(init=False, default=0)
    """How many more rounds of probes may be spent on sizing the steps."""
    attempts: int = attrs.field(init=False, default=0)
    curvature: Curvature | None = attrs.field(init=False, default=None)
    asynchronous: ClassVar[bool] = True
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def reserve(self, run: Run, budget: int) -> int:
        if not (run.fit and run.fit.likelihood):
            return 0
        free = measured.ordered_rows(run.box)
        if len(free) > MAX_VARIABLES:
            raise ConfigError(f"a likelihood may have {MAX_VARIABLES} variables, got {len(free):,}")
        needed = _needed(free)
        measured.check_budget(budget, needed)
        return needed + min(2 * (_MOST_ATTEMPTS - 1) * stencil_size(len(free)), budget // 10)

    @hookimpl
    def propose(self, run: Run) -> Floats | None:
        box = run.box
        if not run.closing:
            return None
        if self.served_budget != run.budget:
            self._begin(run)
        if self.x is None:
            return None
        if self.at_x is None:
            return self.x[None]
        if self.sizing_rounds:
            offsets = measured.offsets_within(box, self.x, self.free, self.steps)
            return measured.moved_singly(self.x, self.free, offsets)
        return np.concatenate(
            [stencil(box, self.x, self.free, steps) for steps in (self.steps, self.steps / 2)]
        )

    @hookimpl
    @np.errstate(all="ignore")
    def receive(self, run: Run, points: Points) -> None:
        table = np.column_stack([points.f, points.inequalities, points.equalities])
        if self.at_x is None:
            self.at_x = table[0]
            if not np.isfinite(self.at_x).all():
                self.x = None
        elif self.sizing_rounds:
            self._resize(run, points)
        else:
            self._end_attempt(run, table, points.inequalities.shape[1])

    @hookimpl
    def conclude(self, run: Run) -> dict[str, Any] | None:
        if not (run.fit and run.fit.likelihood):
            return None
        return uncertainty_of(run, self.curvature if run.closing else None)._asdict()

    def _begin(self, run: Run) -> None:
        if run.remaining < _needed(free := measured.ordered_rows(run.box)):
            return
        self.served_budget, self.sizing_rounds, self.attempts = run.budget, _SIZING_ROUNDS, 0
        self.x = self.at_x = self.curvature = None
        if run.best.f < np.inf and len(free):
            self.x, self.free = run.box.snap(run.best.x), free
            self.steps = measured.first_steps(run.box, self.x, free)
            self.too_long = np.full(len(free), np.inf)

    def _resize(self, run: Run, points: Points) -> None:
        assert self.x is not None and self.at_x is not None
        box, x, free, steps = run.box, self.x, self.free, self.steps
        _, second = measured.parabolas(x, free, self.at_x[:1], points.x, points.f[:, None])
        rises, rounding = abs(second[0]) * steps**2, np.spacing(abs(self.at_x[0]))
        factors = np.sqrt(max(_RISE, 3000 * rounding) / rises)
        failed = ~np.isfinite(rises)
        self.too_long = np.where(failed | (factors < 0.5), steps, self.too_long)
        # Far beyond the standard error, the rise no longer grows with the square of the step.
        wanted = steps * np.where(factors < 0.1, np.minimum(factors, 0.01), factors)
        wanted = np.where(rises <= 4 * rounding, measured.lost_steps(box, free, steps), wanted)
        wanted = np.where(failed, steps / 10, np.minimum(wanted, self.too_long / 2))
        self.steps = measured.possible_steps(box, x, free, wanted)
        self.sizing_rounds -= 1
        if (abs(np.log2(self.steps / steps)) < 1).all():
            self.sizing_rounds = 0
        if not self.sizing_rounds:
            usable = box.smooth[free] | (rises < 100)  # else a single step is many errors long
            self.free, self.steps = free[usable], self.steps[usable]
            if not usable.any():
                self.x = None

    def _end_attempt(self, run: Run, table: Floats, inequalities: int) -> None:
        assert self.x is not None and self.at_x is not None
        box, x, free, shorter = run.box, self.x, self.free, self.steps / 3
        if np.isfinite(table).all():
            new = curvature_of(box, x, free, self.steps, self.at_x, table, inequalities)
            earlier, shorter = self.curvature, self.steps / _FINER
            if earlier is None or _doubt(new) < _doubt(earlier):
                self.curvature = new
            if earlier or _doubt(new) < ACCURACY:
                self.x = None
        self.steps, self.attempts = (
            measured.possible_steps(box, x, free, shorter),
            self.attempts + 1,
        )
        if self.attempts == _MOST_ATTEMPTS or run.remaining < len(table):
            self.x = None


def _doubt(curvature: Curvature) -> float:
    """The shares by which the errors may be wrong, summed, with 1 for an undetermined direction."""
    return float(curvature.axes(np.ones(len(curvature.free), bool)).doubts.clip(max=1).sum())


def _needed(free: Rows) -> int:
    return 1 + 2 * _SIZING_ROUNDS * len(free) + 2 * stencil_size(len(free))
