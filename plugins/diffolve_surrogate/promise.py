"""What a model of some evaluated points expects to gain from another."""

import math

import attrs
import numpy as np

from diffolve import Floats, Rows, Run
from diffolve_surrogate.history import History, features
from diffolve_surrogate.model import Evidence, Posterior, warped

_MOST_CONSTRAINTS = 40
_MOST_PENDING = 64
_LINEAR_UP_TO = 3  # times a constraint's median size
_GREATEST_GAP = 3  # times the median gap, or that of the best point if infeasible ones are lower
_ROUGH_FROM = 0.04  # times the deviation of the values
_HUGE = 1e100


@attrs.frozen(eq=False)
class Promise:
    """Expected improvement (Jones et al. 1998), times the chance to meet the constraints.

    A failed point counts as the worst so far. While no point is feasible, only the chance counts.
    """

    objective: Posterior
    constraints: Posterior | None
    to_beat: float | None
    """The warped value of the best feasible point, if there is one."""
    rough: bool
    """Whether the model predicts the better half of its points badly, each from all the others."""
    centre: Floats | float
    width: float
    """With `centre`, the part of the unit cube that the models see as their own cube."""

    @classmethod
    def of(
        cls,
        run: Run,
        history: History,
        rows: Rows,
        pending: Floats,
        settings: dict[str, Floats],
        refit: bool,
        centre: Floats | float = 0.5,
        width: float = 1.0,
    ) -> "Promise":
        """Model these rows, the first of which is the best. A fit updates `settings` in place."""
        points = (features(run, history.x[rows]) - centre) / width
        pending = (features(run, pending[-_MOST_PENDING:]) - centre) / width
        unordered = run.box.unordered

        def model(name: str, values: Floats, warp: bool) -> tuple[Posterior, Floats]:
            if refit or name not in settings:
                evidence = Evidence(points, values, unordered, warp)
                settings[name] = evidence.best_settings(settings.get(name))
            values = warped(values, settings[name]) if warp else values
            return Posterior.given(points, values, pending, unordered, settings[name]), values

        objective, values = model("objective", _gaps(history.f[rows]), warp=True)
        limits = _broken_limits(history.limits[rows])
        constraints = model("constraints", limits, warp=False)[0] if limits.size else None
        to_beat, rough = None, False
        if not history.violation[rows[0]]:
            expected = objective.predict(pending)[0][:, 0]
            if constraints:
                expected = expected[(constraints.predict(pending)[0] <= 0).all(axis=1)]
            to_beat = float(expected.min(initial=values.item(0)))
            errors = objective.errors(len(rows))[: len(rows) // 2]
            rough = bool(np.median(abs(errors)) > _ROUGH_FROM * values.std())
        return cls(objective, constraints, to_beat, rough, centre, width)

    def logarithm(self, unit: Floats) -> Floats:
        """The logarithm of the promise, for each row of `features`."""
        from scipy.special import log_ndtr

        points, total = (unit - self.centre) / self.width, np.zeros(len(unit))
        if self.to_beat is not None:
            mean, deviation = self.objective.predict(points)
            total += log_expected_improvement(self.to_beat - mean[:, 0], deviation[:, 0])
        if self.constraints:
            mean, deviation = self.constraints.predict(points)
            total += log_ndtr(-mean / deviation).sum(axis=1)
        return total


def log_expected_improvement(mean: Floats, deviation: Floats) -> Floats:
    """log E[max(gain, 0)] for normal gains, in a form that does not underflow."""
    from scipy.special import erfcx

    z = (mean / deviation).clip(-1e4, 30)
    scaled = 1 / math.sqrt(2 * math.pi) + z / 2 * erfcx(-z / math.sqrt(2))
    logarithm: Floats = np.log(np.maximum(deviation, mean / 30) * scaled) - z * z / 2
    return logarithm


def _gaps(f: Floats) -> Floats:
    """A column of each value's gap to the least, in units of the median gap.

    The worst values are cut off, since a model of their cliffs would blur the good region.
    """
    failed = f == np.inf
    gaps = f.clip(-_HUGE, _HUGE)
    gaps -= gaps.min()
    gaps[failed] = gaps[~failed].max() or 1.0
    gaps = (gaps / _typical_size(gaps)).clip(max=_HUGE)
    column: Floats = gaps.clip(max=_GREATEST_GAP * max(gaps[0], 1))[:, None]
    return column


def _broken_limits(limits: Floats) -> Floats:
    """The columns that are most often above 0, with their large values drawn in."""
    broken = np.count_nonzero(limits > 0, axis=0)
    columns = np.argsort(-broken, kind="stable")[: min(np.count_nonzero(broken), _MOST_CONSTRAINTS)]
    limits = limits[:, columns].clip(-_HUGE, _HUGE)
    limits = np.where(np.isnan(limits), np.fmax.reduce(limits), limits)
    return np.arcsinh(limits / [_LINEAR_UP_TO * _typical_size(each) for each in limits.T])


def _typical_size(values: Floats) -> float:
    return max(float(np.median(abs(values[values != 0]))), 1 / _HUGE) if values.any() else 1.0
