"""One Levenberg-Marquardt descent on finite differences, within the box.

SciPy's `least_squares` owns its loop, so it could neither share the budget nor be saved midway.
A Jacobian costs an evaluation for each variable, so each one serves for several trial steps. Steps
are worked out along its singular vectors, where their cost is free of the number of residuals.
"""

import math

import attrs
import numpy as np
from numpy import maximum, minimum

from diffolve import Box, Floats, Mask, Points, Rows, Run
from diffolve_fit.consensus import DescentEnd
from diffolve_fit.structure import has_structure

USUAL_PROBE = 1e-7
"""The step of the finite differences, as a share of each variable's size."""
_PROBES = (USUAL_PROBE, 1e-11, 1e-4, 1e-2, 1e-1)
"""The steps of finite differences that are tried in turn when the usual one is in doubt. The short
one resolves a narrow feature far from zero, and the long ones see through rounded residuals."""
_HOPELESS = 5  # a gap of this many times the last three gains
_MOST_TRIES, _MOST_CORRECTIONS, _MOST_RETRIES = 10, 2, 3
_FIRST_DAMPING = 1e-3
_CONVERGED = 1e-11  # of the sum of squares
_IDLE = 0.01  # of the residuals' length
_NEGLIGIBLE = 0.1  # standard errors
_ROUNDING = 1e-12  # of each variable


@attrs.define(eq=False)
class Place:
    """An evaluated point, with its residuals."""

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
        """The fall in the sum of squares that the model expects of the step with these factors."""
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
    pinned: Mask | None = None
    """The smooth variables that wait for two moves, lest they leave a narrow basin while the
    others are still far off."""
    damping: float = _FIRST_DAMPING
    sizes: Floats = attrs.field(init=False)
    jacobian: Floats | None = None
    """The unfinished Jacobian, while the probes that have `failed` are being tried again."""
    failed: Rows = attrs.field(init=False)
    retries: int = 0
    measured: Floats | None = None
    """(m, k) the Jacobian of the last probing."""
    slopes: Floats | None = None
    """How fast each variable moved the residuals at the last probing."""
    responses: int = 0
    """How many entries of the last Jacobian were not 0."""
    effects: Floats | float = 0.0
    """The steepest that each variable has been."""
    model: Model | None = None
    """The linear model at `here`; None while the slopes are being probed."""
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
    """Whether the descent ended though its slopes were all 0, or promised a gain."""

    def ask(self, box: Box) -> Floats:
        if self.model:
            return box.clip(self.here.x + self.step.dot(self.model.right))[None]
        x, self.sizes = self.here.x, _sizes(box, self.here.x)
        probes = box.one_at_a_time(x, nudged(box, x, self.probe * 0.9**self.retries))
        return probes[self.failed] if self.retries else probes

    @np.errstate(all="ignore")
    def tell(self, box: Box, points: Points) -> None:
        if self.model:
            self._judge(self.model, Place.of(points, 0))
        else:
            self._take_probes(box, points)
        self.done |= bool(self.model) and not math.isfinite(self.step.dot(self.step))
        if self.pinned is not None and (self.done or len(self.gains) == 2):
            self.pinned, self.model, self.gains, self.damping = None, None, [], _FIRST_DAMPING
            self.done = self.stalled = False

    def cannot_reach(self, goal: float) -> bool:
        """Whether the descent has ended, or gains too slowly to reach this sum of squares."""
        least = (1e-5 if self._overshoots else 1e-9) * self.here.f  # wrong slopes make it crawl
        return self.done or self._prospect < max(self.here.f - goal, least)

    def repeats(self, end: DescentEnd) -> bool:
        """Whether the descent has come as low as an earlier end, and has next to nothing to add."""
        return 0 <= self.here.f - end.f < end.margin and self._prospect < end.margin

    @property
    def _prospect(self) -> float:
        """The most that the descent is still expected to gain."""
        return _HOPELESS * sum(self.gains) if len(self.gains) == 3 else math.inf

    @property
    def _overshoots(self) -> bool:
        """Whether a usual probe changes the residuals so much that it may step over a feature."""
        if self.probe != USUAL_PROBE or self.slopes is None:
            return False
        return bool(self.probe * (self.slopes * self.sizes).max() > 0.1 * math.sqrt(self.here.f))

    def with_next_probe(self) -> "Descent | None":
        """A new descent from `here` with the next length of probes, if its slopes are in doubt.

        Every length gets its turn, since slopes that are mostly rounding can feign a minimum.
        """
        trusted = self.probe == USUAL_PROBE and not (self.stalled or self._overshoots)
        if trusted or self.probe == _PROBES[-1]:
            return None
        return Descent(self.here, self.relative, _PROBES[_PROBES.index(self.probe) + 1])

    @np.errstate(all="ignore")
    def idle(self, box: Box) -> Rows:
        """The variables whose doubling would have next to no effect."""
        if self.slopes is None:
            return box.smooth_rows[:0]
        return box.smooth_rows[self.slopes * self.sizes < _IDLE * math.sqrt(self.here.f)]

    @property
    def dof(self) -> int:
        """The number of data less that of the variables. A residual that stays 0 is no datum."""
        assert self.measured is not None
        counts = (self.here.residuals != 0) | self.measured.any(axis=1)
        return int(np.count_nonzero(counts) - self.measured.shape[1])

    @np.errstate(all="ignore")
    def margin(self, box: Box) -> float:
        """A difference in the sum of squares that means nothing at `here`."""
        assert self.slopes is not None
        here = self.here
        rounding = _ROUNDING * self.slopes * here.x[box.smooth_rows]
        rounding = rounding[np.isfinite(rounding)]
        return here.f * _NEGLIGIBLE**2 / len(here.residuals) + float(rounding.dot(rounding))

    @np.errstate(all="ignore")
    def at_minimum(self, box: Box) -> bool:
        """Whether no step within the box promises as much as moving by a standard error costs."""
        assert self.measured is not None and self.slopes is not None
        moving = self._movable(box, self.measured, self.slopes)
        columns, r = self.measured[:, moving] / self.slopes[moving], self.here.residuals
        explained = columns @ np.linalg.lstsq(columns, r, rcond=1e-5)[0]
        return bool(explained @ explained <= self.margin(box) / _NEGLIGIBLE**2)

    @np.errstate(all="ignore")
    def end(self, run: Run) -> DescentEnd:
        here, box, free = self.here, run.box, run.box.smooth_rows
        if self.slopes is None or self.measured is None or here.violation:
            return DescentEnd()
        margin = self.margin(box)
        structured = here.f > margin and has_structure(here.residuals, self.measured)
        live = self.slopes * box.width[free] > _IDLE * math.sqrt(here.f)
        # A variable without effect may belong to a term that has strayed from the data. But then
        # the feature that the term should explain is still in the residuals.
        plateau = not (live.all() if structured else live.any())
        discrete = np.count_nonzero(box.width) > len(free)
        held = bool(discrete) or (run.constrained and self.stalled)
        return DescentEnd(here.f, margin, plateau, held, structured)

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
        self.measured, self.responses = jacobian, int(np.count_nonzero(jacobian))
        self.slopes = norms = np.sqrt(np.einsum("ij,ij->j", jacobian, jacobian))
        moving = self._movable(box, jacobian, norms)
        if self.pinned is not None:
            moving &= ~self.pinned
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

    def _movable(self, box: Box, jacobian: Floats, norms: Floats) -> Mask:
        """Which smooth variables have a slope, and no bound in the way down."""
        here, free = self.here, box.smooth_rows
        ends = np.where(here.residuals.dot(jacobian) < 0, box.walls[1][free], box.walls[0][free])
        movable: Mask = (here.x[free] != ends) & (norms > 0) & (norms < np.inf)
        return movable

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


def nudged(box: Box, x: Floats, share: float) -> Floats:
    """Each smooth variable of x, moved by a share of its size, and upwards if the box allows."""
    free = box.smooth_rows
    x, offsets = x[free], share * _sizes(box, x)
    ahead = x + offsets
    return np.where(ahead > box.upper[free], x - offsets, ahead)


def _sizes(box: Box, x: Floats) -> Floats:
    free = box.smooth_rows
    width = box.width[free]
    sizes = minimum(maximum(abs(x[free]), minimum(width * 1e-3, 1.0)), width)
    return np.where(box.periodic[free], width / 2, sizes)  # a periodic variable's 0 is arbitrary
