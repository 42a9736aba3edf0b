"""A quadratic model of f, on which CMA-ES can take generations that cost no evaluations.

The model is judged only by how it ranked samples before they were evaluated. The better it did, the
more generations it gets, as in saACM-ES (Loshchilov et al. 2012). Its weights, and the use of its
minimum as a sample, are those of lq-CMA-ES (Hansen 2019).
"""

import functools

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Box, Floats, Rows
from diffolve_auto.cma_es import Strategy

_POINTS_PER_TERM = 3
_USEFUL = 0.3  # Kendall's tau
_FINEST = 1e-14  # in box widths; samples much closer together are lost in rounding
_JUDGED = 30  # points
_REST = 3  # generations between fits while the model is of no use


@attrs.frozen(eq=False)
class Quadratic:
    """The model gradient·z + z·curvature·z, where z = (x - centre)·whitening."""

    centre: Floats
    whitening: Floats
    gradient: Floats
    curvature: Floats

    @classmethod
    def fitted(cls, x: Floats, f: Floats, centre: Floats, whitening: Floats) -> "Quadratic":
        """Fit the best three quarters by least squares. What they leave open stays spherical."""
        kept = f.argsort()[: (3 * len(f) + 3) // 4]
        z, f, d = (x.take(kept, 0) - centre).dot(whitening).T.copy(), f[kept], len(centre)
        (first, second), weights = _pairs(d), _weights(len(f))
        terms = np.empty((d + 2 + len(first), len(f)))
        terms[0], terms[1], terms[2 : d + 2] = 1.0, np.add.reduce(z * z), z
        np.multiply(z.take(first, 0), z.take(second, 0), out=terms[d + 2 :])
        terms *= weights
        normal = terms @ terms.T
        diagonal = normal.ravel()[:: len(normal) + 1]
        ridge = 1e-13 * diagonal
        ridge[d + 2 :] += 1e-8 * normal.item(0)
        diagonal += ridge
        found = np.linalg.solve(normal, terms @ (weights * (f - f[0]) / (f[-1] - f[0])))
        curvature = found[1] * np.eye(d)
        curvature[first, second] += found[d + 2 :]
        return cls(centre, whitening, found[2 : d + 2], (curvature + curvature.T) / 2)

    def __call__(self, x: Floats) -> Floats:
        z = (x - self.centre).dot(self.whitening)
        values: Floats = np.add.reduce((z.dot(self.curvature) + self.gradient) * z, 1)
        return values

    def stationary_point(self) -> Floats:
        z = np.linalg.solve(self.curvature, -self.gradient / 2)
        return self.centre + np.linalg.solve(self.whitening.T, z)


@functools.cache
def _pairs(d: int) -> tuple[Rows, Rows]:
    return np.triu_indices(d)


@functools.lru_cache(maxsize=16)
def _weights(n: int) -> Floats:
    return np.linspace(1, 0.05, n)


@attrs.define(eq=False)
class ModelGuide:
    """The latest feasible samples of one run of CMA-ES, and the quadratic fitted to them."""

    x: Floats
    f: Floats = attrs.field(factory=lambda: np.zeros(0))
    model: Quadratic | None = None
    agreement: float = 0.0
    """A running mean of Kendall's tau between the models and the samples that followed them."""
    rested: int = 0
    guess: Floats | None = None
    """A point that is worth a place in the next sample."""
    levels: Floats | None = None
    """How many values each integer variable has, with 0 for the others; None without integers."""

    @classmethod
    def of(cls, box: Box) -> "ModelGuide":
        levels = (box.width * box.integers)[box.width > 0]
        return cls(np.empty((0, len(levels))), levels=levels if levels.any() else None)

    def as_evaluated(self, x: Floats) -> Floats:
        """The samples with their integers rounded, which would otherwise look like noise in f."""
        if self.levels is None:
            return x
        return np.divide(
            np.floor(x * self.levels) + 0.5, self.levels, x.copy(), where=self.levels > 0
        )

    def learn(self, x: Floats, f: Floats) -> None:
        """Take in samples. Those that failed or are infeasible have f = inf."""
        x = self.as_evaluated(x)
        if self.model:
            with np.errstate(all="ignore"):
                tau = _concordance(self.model(x[-_JUDGED:]), f[-_JUDGED:])
            self.agreement += (tau - self.agreement) / 2
        d, usable = x.shape[1], np.isfinite(f)
        most = max(_POINTS_PER_TERM * (d + 1) * (d + 2) // 2, 2 * len(f))
        self.x = np.concatenate([self.x, x.compress(usable, 0)])[-most:]
        self.f = np.concatenate([self.f, f[usable]])[-most:]

    def take_guess(self) -> Floats | None:
        guess, self.guess = self.guess, None
        return guess

    def lead(self, strategy: Strategy, most: int, rng: Generator) -> None:
        """Fit a new model, and take as many generations on it as the earlier ones have earned."""
        self.model = self.guess = None
        trust = (self.agreement - _USEFUL) / (1 - _USEFUL)
        self.rested += 1
        if len(self.f) < len(strategy.mean) + 4 or (trust <= 0 and self.rested < _REST):
            return
        self.rested = 0
        with np.errstate(all="ignore"):
            try:
                model = Quadratic.fitted(self.x, self.f, strategy.mean, strategy.whitening)
                guess = model.stationary_point()
            except np.linalg.LinAlgError:
                return
            if not np.isfinite(guess).all():
                return
            self.model = model
            if trust > 0:
                self.guess = guess
                for _ in range(round(most * trust)):
                    if strategy.narrowest < _FINEST:
                        break
                    strategy.update(model(self.as_evaluated(strategy.sample(rng))).argsort())


def _concordance(a: Floats, b: Floats) -> float:
    """Kendall's tau, in which a tie counts as neither agreement nor its opposite."""
    below, alike = a[:, None] < a, b[:, None] < b
    balance = np.count_nonzero(below & alike) - np.count_nonzero(below & alike.T)
    return float(2 * balance / (len(a) * (len(a) - 1)))
