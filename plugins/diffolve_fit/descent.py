"""One Levenberg-Marquardt descent on finite differences, within the box.

SciPy's `least_squares` owns its loop, so it could neither share the budget nor be saved midway.
A Jacobian costs an evaluation for each variable, so each one serves for several trial steps. Steps
are worked out along its singular vectors, where their cost is free of the number of residuals.
"""

import math

import attrs
import numpy as np
from numpy import maximum, minimum

from diffolve import Box, Floats, Points, Rows, Run
from diffolve_fit.consensus import End

_MOST_TRIES, _MOST_CORRECTIONS, _MOST_RETRIES = 10, 2, 3
_CONVERGED = 1e-11  # of the sum of squares
_IDLE = 0.01  # of the residuals' length
_NEGLIGIBLE = 0.1  # standard errors
_ROUNDING = 1e-12  # of each variable


@attrs.define(eq=False)
class Place:
    """An evaluated point."""

    x: Floats
    f: float
    violation: float
    residuals: Floats

    @classmethod
    def of(cls, points: Points, row: int) -> "Place":
        violation = points.violation.item(row) if "violation" in points.columns else 0.0
        return cls(
            points.x[row].copy(), points.f.item(row), violation, points.residuals[row].copy()
        )

    def beats(self, other: "Place") -> bool:
        return self.f < np.inf and (self.violation, self.f) < (other.violation, other.f)


@attrs.define(eq=False)
class Model:
    """The Jacobian as U·diag(s)·Vᵀ in scaled variables. A step z moves the variables by z·Vᵀ."""

    left: Floats
    singular: Floats
    right: Floats
    """Vᵀ, with the scale undone, and with a column for every variable."""
    residuals: Floats
    """Uᵀ·r."""

    def damped(self, damping: float) -> Floats:
        """The factors that turn residuals along U into the step against them."""
        s = self.singular
        return s / (-damping * s.item(0) ** 2 - s * s)

    def promise(self, damped: Floats) -> float:
        """The fall in the sum of squares that it expects of that step."""
        change = self.singular * damped * self.residuals
        return -float(2 * change.dot(self.residuals) + change.dot(change))


@attrs.define(eq=False)
class Descent:
    """Alternates between probing the slopes at `here`, and trying steps from there."""

    here: Place
    relative: bool
    """Whether steps are measured against the variables' sizes, or else against their effects."""
    probe: float
    """The finite differences' step, as a share of each variable's size."""
    damping: float = 1e-3
    sizes: Floats = attrs.field(init=False)
    jacobian: Floats | None = None
    """Only while the probes of the variables that have `failed` are being tried again."""
    failed: Rows = attrs.field(init=False)
    retries: int = 0
    slopes: Floats | None = None
    """How fast each variable moved the residuals at the last probing."""
    responses: int = 0
    """How many entries of that Jacobian were not 0."""
    effects: Floats | float = 0.0
    """The steepest that each variable has been."""
    model: Model | None = None
    """None while it is probing."""
    damped: Floats = attrs.field(init=False)
    promise: float = 0.0
    step: Floats = attrs.field(init=False)
    corrections: int = 0
    tries: int = 0
    found: Place | None = None
    gains: list[float] = attrs.field(factory=list)
    """The falls in the sum of squares of the last three moves."""
    done: bool = False
    stalled: bool = False
    """Whether it ended though its slopes were all 0, or promised a gain."""

    def ask(self, box: Box) -> Floats:
        if self.model:
            return box.clip(self.here.x + self.step.dot(self.model.right))[None]
        free = box.smooth_rows
        x, width = self.here.x[free], box.width[free]
        self.sizes = minimum(maximum(abs(x), minimum(width * 1e-3, 1.0)), width)
        self.sizes = np.where(box.periodic[free], width / 2, self.sizes)  # its 0 is arbitrary
        offsets = self.probe * 0.9**self.retries * self.sizes
        ahead = x + offsets
        probes = box.one_at_a_time(
            self.here.x, np.where(ahead > box.upper[free], x - offsets, ahead)
        )
        return probes[self.failed] if self.retries else probes

    @np.errstate(all="ignore")
    def tell(self, box: Box, points: Points) -> None:
        if self.model:
            self._judge(self.model, Place.of(points, 0))
        else:
            self._take_probes(box, points)
        self.done |= bool(self.model) and not math.isfinite(self.step.dot(self.step))

    @np.errstate(all="ignore")
    def idle(self, box: Box) -> Rows:
        """The variables whose doubling would have next to no effect."""
        if self.slopes is None:
            return box.smooth_rows[:0]
        return box.smooth_rows[self.slopes * self.sizes < _IDLE * math.sqrt(self.here.f)]

    @np.errstate(all="ignore")
    def end(self, run: Run) -> End:
        here, box, free = self.here, run.box, run.box.smooth_rows
        if self.slopes is None or here.violation:
            return End()
        rounding = np.nan_to_num(_ROUNDING * self.slopes * here.x[free], posinf=0.0, neginf=0.0)
        on_bound = ((here.x == box.walls[0]) | (here.x == box.walls[1]))[free].any()
        discrete = np.count_nonzero(box.width) > len(free)
        return End(
            here.f,
            margin=here.f * _NEGLIGIBLE**2 / len(here.residuals) + float(rounding.dot(rounding)),
            plateau=not (self.slopes * box.width[free] > _IDLE * math.sqrt(here.f)).all(),
            held=bool(on_bound or discrete) or (run.constrained and self.stalled),
        )

    def _take_probes(self, box: Box, points: Points) -> None:
        here, free, probed = self.here, box.smooth_rows, points.residuals
        asked = self.failed if self.retries else np.arange(len(free))
        if len(points) < len(asked):  # the budget cut it short
            self.done = True
            return
        if not probed.size:  # all failed
            probed = np.full((len(asked), len(here.residuals)), np.nan)
        moved = free[asked]
        jacobian = (probed - here.residuals).T / (
            points.x[np.arange(len(asked)), moved] - here.x[moved]
        )
        if self.jacobian is not None:
            self.jacobian[:, asked] = jacobian
            jacobian = self.jacobian
        self.failed = asked[points.f == np.inf]
        if len(self.failed) and self.retries < _MOST_RETRIES:
            self.jacobian, self.retries = jacobian, self.retries + 1
        else:
            self.jacobian, self.retries = None, 0
            self._linearize(box, jacobian)

    def _linearize(self, box: Box, jacobian: Floats) -> None:
        here, free = self.here, box.smooth_rows
        x = here.x[free]
        self.responses = int(np.count_nonzero(jacobian))
        self.slopes = norms = np.sqrt(np.einsum("ij,ij->j", jacobian, jacobian))
        ends = np.where(here.residuals.dot(jacobian) < 0, box.walls[1][free], box.walls[0][free])
        moving = (x != ends) & (norms > 0) & (norms < np.inf)
        if not (count := np.count_nonzero(moving)):
            self.done = self.stalled = True
            return
        self.effects = maximum(self.effects, np.where(moving, norms, 0.0))
        scale = self.sizes if self.relative else 1 / self.effects
        if count < len(free):
            jacobian, scale, free = jacobian[:, moving], scale[moving], free[moving]
        if not np.isfinite(scaled := jacobian * scale).all():
            self.done = self.stalled = True
            return
        left, singular, right = np.linalg.svd(scaled, full_matrices=False)
        moves, along = np.zeros((len(right), len(here.x))), here.residuals.dot(left)
        moves[:, free] = right * scale
        self.model, self.tries, self.found = Model(left, singular, moves, along), 0, None
        self.done = bool(along.dot(along) <= _CONVERGED * here.f)
        self._aim(self.model, 1.0)

    def _aim(self, model: Model, factor: float) -> None:
        self.damping, self.corrections = max(self.damping * factor, 1e-24), 0
        self.damped = model.damped(self.damping)
        self.step, self.promise = self.damped * model.residuals, model.promise(self.damped)

    def _judge(self, model: Model, trial: Place) -> None:
        here, promise = self.here, self.promise
        self.tries += 1
        if better := trial.beats(self.found or here):
            self.found = trial
        ratio = (here.f - trial.f) / promise if promise > 0 else 0.0
        if self.tries < _MOST_TRIES:
            if better and ratio > 0.6 and self._promise_with(self.damping / 100) > 1.2 * promise:
                self._aim(model, 0.1)
                return
            if ratio < 0.6 and trial.f < np.inf and self._bends(model, trial):
                return
            if not self.found and promise > _CONVERGED * here.f:
                self._aim(model, 2.0 ** (self.tries + 1))
                return
        if not self.found:
            self.done, self.stalled = True, self._promise_with(1e-12) > 1e-6 * here.f
            return
        self.damping *= 3.0 if ratio < 0.25 else 0.2 if ratio > 0.6 else 1.0
        self.gains = [*self.gains[-2:], here.f - self.found.f]
        self.here, self.model = self.found, None

    def _promise_with(self, damping: float) -> float:
        assert self.model is not None
        return self.model.promise(self.model.damped(damping))

    def _bends(self, model: Model, trial: Place) -> bool:
        """Correct the step for how the trial shows the valley to bend (Transtrum, Sethna 2012)."""
        if self.corrections == _MOST_CORRECTIONS:
            return False
        plain = self.damped * model.residuals
        expected = model.residuals + model.singular * plain
        bend = self.damped * (trial.residuals.dot(model.left) - expected)
        if not 4 * bend.dot(bend) < plain.dot(plain):
            return False
        self.step, self.corrections = self.step + bend, self.corrections + 1
        return True
