"""A Gaussian process, and the fit of its settings.

The kernel is Matérn 5/2 with a length for each variable (Rasmussen and Williams 2006), plus a
constant and two quadratic trends. Two different values of a choice are a distance of 1 apart. The
kernel's overall scale has a closed form, so the settings are only these logarithms: the d lengths,
the weights of the two trends, the noise, and the shift of the warp.

SciPy is imported on first use, since most runs of `auto` never need a model.
"""

import math
from typing import Self

import attrs
import numpy as np

from diffolve import Floats, Mask

# For each logarithm: the mean and deviation of its normal prior, and its limits.
_SEPARABLE_TREND = (-1, 4, -10, 14)
_FULL_TREND = (-2, 4, -10, 14)
_NOISE = (-5, 2, -16, 1)  # values are exact, but a rough f has detail that no model can follow
_SHIFT = (0, 3, -4, 9)
_TYPICAL_LENGTH, _TYPICAL_CHOICE_LENGTH = 0.2, 0.36  # times √d
_MOST_STEPS = 15
_JITTER = 1e-12  # of the kernel's greatest entry


def warped(gaps: Floats, settings: Floats) -> Floats:
    """log(gap + shift), for gaps to the least value. A small shift tames the worst values."""
    return np.log(gaps + math.exp(settings[-1]))


@attrs.frozen(eq=False)
class Posterior:
    """What a Gaussian process expects of m outputs, given their values at some points."""

    points: Floats
    unordered: Mask
    settings: Floats
    whitening: Floats
    """The inverse of the Cholesky factor of the points' kernel."""
    level: Floats
    """(m,) the mean of each output."""
    surprises: Floats
    """(n, m) the whitened values."""
    scale: Floats

    @classmethod
    def given(
        cls, points: Floats, values: Floats, pending: Floats, unordered: Mask, settings: Floats
    ) -> Self:
        """Learn (n, m) values, and assume that the `pending` points will turn out as expected."""
        n, points = len(points), np.vstack([points, pending])
        kernel = _kernel(points, points, unordered, settings)
        whitening = _whitening(kernel, math.exp(settings[-2]))
        level, surprises = values.mean(axis=0), np.zeros((len(points), values.shape[1]))
        surprises[:n] = whitening[:n, :n] @ (values - level)
        scale = np.sqrt(np.square(surprises).sum(axis=0) / n).clip(1e-12)
        return cls(points, unordered, settings, whitening, level, surprises, scale)

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """The (n, m) means and standard deviations at these points."""
        shared = _kernel(points, self.points, self.unordered, self.settings) @ self.whitening.T
        squares, (separable, full) = points[:, ~self.unordered] ** 2, np.exp(self.settings[-4:-2])
        prior = 2 + separable * (squares + squares**2).sum(axis=1) + full * squares.sum(axis=1) ** 2
        variance = (prior - np.square(shared).sum(axis=1)).clip(1e-14)
        return self.level + shared @ self.surprises, np.sqrt(variance)[:, None] * self.scale

    def errors(self, n: int) -> Floats:
        """For the first n points, each value less what the other n - 1 would have predicted."""
        whitening = self.whitening[:n, :n]
        errors: Floats = whitening.T @ self.surprises[:n] / np.square(whitening).sum(0)[:, None]
        return errors


@attrs.define(eq=False)
class Evidence:
    """The (n, m) values at some points, as a measure of how well any settings suit them."""

    points: Floats
    values: Floats
    unordered: Mask
    warp: bool
    """Whether the values are one column of gaps, which the model sees `warped`."""
    _squares: Floats = attrs.field(init=False)
    _trends: tuple[Floats, Floats] = attrs.field(init=False)
    _priors: Floats = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        steps, d = self.points[:, None] - self.points, len(self.unordered)
        self._squares = np.where(self.unordered, steps != 0, steps**2).reshape(-1, d)
        ordered = self.points[:, ~self.unordered]
        self._trends = _trends(ordered, ordered)
        typical = np.where(self.unordered, _TYPICAL_CHOICE_LENGTH, _TYPICAL_LENGTH) * math.sqrt(d)
        lengths = [(math.log(each), 1, -4, 5) for each in typical]
        self._priors = np.array([*lengths, _SEPARABLE_TREND, _FULL_TREND, _NOISE, _SHIFT]).T

    def best_settings(self, start: Floats | None = None) -> Floats:
        """The settings after a few steps towards the most probable ones."""
        from scipy.optimize import Bounds, minimize

        settings: Floats = minimize(
            self.cost,
            self._priors[0] if start is None else start,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(self._priors[2], self._priors[3]),
            options={"maxfun": _MOST_STEPS, "ftol": 1e-4},
        ).x
        return settings

    def cost(self, settings: Floats) -> tuple[float, Floats]:
        """Minus the log of the settings' posterior density, up to a constant, and its gradient."""
        (n, m), weights = self.values.shape, np.exp(-2 * settings[:-4])
        separable, full, noise, shift = np.exp(settings[-4:])
        r = np.sqrt(5 * self._squares @ weights).reshape(n, n)
        trends = separable * self._trends[0], full * self._trends[1]
        whitening = _whitening(_matern(r) + 1 + trends[0] + trends[1], noise)
        inverse = whitening.T @ whitening
        values = warped(self.values, settings) if self.warp else self.values
        values = values - values.mean(axis=0)
        solved = inverse @ values
        misfit = (values * solved).sum(axis=0).clip(1e-100)
        cost = n / 2 * np.log(misfit).mean() - np.log(whitening.diagonal()).sum()

        by_kernel = (inverse - n / m * (solved / misfit) @ solved.T) / 2
        gradient = np.zeros_like(settings)
        by_length = by_kernel * 5 / 3 * (1 + r) * np.exp(-r)
        gradient[:-4] = by_length.ravel() @ self._squares * weights
        gradient[-4:-2] = [np.vdot(by_kernel, trend) for trend in trends]
        gradient[-2] = noise * by_kernel.trace()
        if self.warp:  # the density is that of the gaps, so the warp's slope counts too
            cost += warped(self.values, settings).sum()
            moves = shift / (self.values + shift)
            gradient[-1] = n * np.vdot(solved, moves - moves.mean()) / misfit[0] + moves.sum()

        mean, deviation = self._priors[:2]
        off = (settings - mean) / deviation
        return float(cost + off @ off / 2), gradient + off / deviation


def _kernel(a: Floats, b: Floats, unordered: Mask, settings: Floats) -> Floats:
    from scipy.spatial.distance import cdist

    lengths, (separable, full) = np.exp(settings[:-4]), np.exp(settings[-4:-2])
    left, right = a[:, ~unordered], b[:, ~unordered]
    squares = cdist(left / lengths[~unordered], right / lengths[~unordered], "sqeuclidean")
    for column in np.flatnonzero(unordered):
        squares += (a[:, column, None] != b[:, column]) / lengths[column] ** 2
    trends = _trends(left, right)
    kernel: Floats = _matern(np.sqrt(5 * squares)) + 1 + separable * trends[0] + full * trends[1]
    return kernel


def _matern(r: Floats) -> Floats:
    return (1 + r + r * r / 3) * np.exp(-r)


def _trends(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The kernels of a parabola in each variable, and of all products of two variables."""
    linear = a @ b.T
    return linear + (a * a) @ (b * b).T, linear * linear


def _whitening(kernel: Floats, noise: float) -> Floats:
    from scipy.linalg import lapack

    factor = np.linalg.cholesky(kernel + (noise + _JITTER * kernel.max()) * np.eye(len(kernel)))
    inverse: Floats = lapack.dtrtri(factor, lower=True)[0]
    return inverse
