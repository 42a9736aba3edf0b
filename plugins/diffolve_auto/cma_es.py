"""One run of CMA-ES with active covariance update (Hansen 2016), in box widths.

`Strategy` holds the whole state as arrays, so that a checkpoint can save it, which the reference
library allows only by pickle. `update` learns from the rows of `normals`, which `sample` leaves
there. `axes` and `lengths` decompose the covariance, and are renewed only every few generations.
A diagonal strategy (Ros and Hansen 2008) holds `covariance` and `axes` as their diagonals alone.
"""

import functools
import math

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Box, Floats, Rows


@attrs.frozen(eq=False)
class Rates:
    """The default weights and learning rates for `size` samples in d variables."""

    weights: Floats
    parents: int
    effective: float
    path: float
    rank_one: float
    rank_many: float
    step_path: float
    damping: float

    @functools.cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    @classmethod
    def default(cls, size: int, d: int, diagonal: bool = False) -> "Rates":
        raw = math.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
        good, bad = raw[: size // 2], raw[size // 2 :]
        effective = float(good.sum() ** 2 / (good @ good))
        rank_one = 2 / ((d + 1.3) ** 2 + effective)
        rank_many = 2 * (effective + 1 / effective - 1.75) / ((d + 2) ** 2 + effective)
        if diagonal:  # there is less to learn, so it can be learnt faster
            rank_one, rank_many = rank_one * (d + 2) / 3, rank_many * (d + 2) / 3
        rank_many = min(1 - rank_one, rank_many)
        negative = min(
            1 + rank_one / rank_many,
            1 + 2 * bad.sum() ** 2 / (bad @ bad) / (effective + 2),
            (1 - rank_one - rank_many) / (d * rank_many),
        )
        step_path = (effective + 2) / (d + effective + 3)
        return cls(
            weights=np.concatenate([good / good.sum(), negative * bad / -bad.sum()]),
            parents=len(good),
            effective=effective,
            path=(4 + effective / d) / (d + 4 + 2 * effective / d),
            rank_one=rank_one,
            rank_many=rank_many,
            step_path=step_path,
            damping=1 + 2 * max(0.0, math.sqrt((effective - 1) / (d + 1)) - 1) + step_path,
        )


@attrs.define(eq=False)
class Strategy:
    """A normal distribution that moves towards its better samples."""

    mean: Floats
    sigma: float
    rates: Rates
    covariance: Floats
    axes: Floats
    lengths: Floats
    path: Floats
    step_path: Floats
    normals: Floats
    generation: int = 0

    @classmethod
    def around(cls, mean: Floats, sigma: float, size: int, diagonal: bool = False) -> "Strategy":
        d = len(mean)
        rates, zero = Rates.default(size, d, diagonal), np.zeros(d)
        one = np.ones(d) if diagonal else np.eye(d)
        return cls(mean, sigma, rates, one, one.copy(), np.ones(d), zero, zero, np.empty((0, d)))

    @property
    def diagonal(self) -> bool:
        return self.axes.ndim == 1

    @property
    def size(self) -> int:
        return len(self.rates.weights)

    @property
    def narrowest(self) -> float:
        """The least deviation in any direction."""
        return self.sigma * self.lengths.item(self.lengths.argmin())

    @property
    def widest(self) -> float:
        return self.sigma * self.lengths.item(self.lengths.argmax())

    @property
    def whitening(self) -> Floats:
        """The matrix that turns a sample's offset from the mean into standard normal terms."""
        return self.axes / (self.sigma * self.lengths)

    @property
    def reach(self) -> float:
        """The distance from the mean, in standard normal terms, that few samples exceed."""
        d = len(self.mean)
        return math.sqrt(d) + 2 * d / (d + 2)

    @property
    def samples(self) -> Floats:
        return self.mean + self._along_axes(self.sigma * (self.normals * self.lengths))

    def _along_axes(self, amounts: Floats) -> Floats:
        steps: Floats = amounts if self.axes.ndim == 1 else amounts.dot(self.axes.T)
        return steps

    def normals_of(self, samples: Floats) -> Floats:
        offsets = samples - self.mean
        return offsets * self.whitening if self.diagonal else offsets @ self.whitening

    def sample(self, rng: Generator, size: int = 0, guess: Floats | None = None) -> Floats:
        """Draw a generation, or `size` samples. A `guess`, moved within reach, is the first."""
        self.normals = rng.standard_normal((size or self.size, len(self.mean)))
        if guess is not None:
            normal = self.normals_of(guess)
            if 0 < (length := math.hypot(*normal.tolist())) < math.inf:
                self.normals[0] = normal * min(self.reach / length, 1.0)
        return self.samples

    def update(self, order: Rows) -> None:
        """Learn from the latest samples, given their rows from best to worst."""
        # `dot` and `take` start in half the time of `@` and indexing, which counts at these sizes.
        rates, d, parents = self.rates, len(self.mean), self.rates.parents
        normals, good = self.normals.take(order, 0), rates.weights[:parents]
        steps = self._along_axes(normals * self.lengths)
        step, white = good.dot(steps[:parents]), self._along_axes(good.dot(normals[:parents]))
        self.generation += 1
        self.mean = self.mean + self.sigma * step
        self.step_path = _faded(self.step_path, white, rates.step_path, rates.effective)
        typical = math.sqrt(d) * (1 - 1 / (4 * d) + 1 / (21 * d * d))
        ratio = math.sqrt(self.step_path.dot(self.step_path)) / typical
        warmed_up = math.sqrt(1 - (1 - rates.step_path) ** (2 * self.generation))
        steady = ratio < (1.4 + 2 / (d + 1)) * warmed_up
        self.path = _faded(self.path, step, rates.path, rates.effective * steady)
        weights = rates.weights.copy()
        weights[parents:] *= d / np.add.reduce(np.square(normals[parents:]), 1)
        lost = (not steady) * rates.path * (2 - rates.path)
        self.covariance *= 1 - rates.rank_one * (1 - lost) - rates.rank_many * rates.total
        self.sigma *= math.exp(min(1.0, rates.step_path / rates.damping * (ratio - 1)))
        if self.diagonal:
            self.covariance += rates.rank_one * self.path**2 + rates.rank_many * weights @ steps**2
            self.lengths = np.sqrt(np.maximum(self.covariance, 1e-16 * self.covariance.max()))
            return
        self.covariance += rates.rank_one * self.path[:, None].dot(self.path[None])
        self.covariance += (rates.rank_many * (steps.T * weights)).dot(steps)
        if self.generation % math.ceil(0.5 / (d * (rates.rank_one + rates.rank_many))) == 0:
            variances, self.axes = np.linalg.eigh(self.covariance)
            self.lengths = np.sqrt(np.maximum(variances, 1e-16 * variances.item(-1)))


def _faded(path: Floats, step: Floats, rate: float, effective: float) -> Floats:
    return (1 - rate) * path + math.sqrt(rate * (2 - rate) * effective) * step


def usual_size(d: int) -> int:
    return 4 + int(3 * math.log(d))


def in_the_box(box: Box, samples: Floats) -> Floats:
    """The points to evaluate for these samples, which have no entries for fixed variables.

    A sample is mirrored at the bounds, which leaves the distribution undistorted. A choice or a
    periodic variable has no ends, so its values repeat instead.
    """
    if samples.shape[1] < len(box.width):
        given, samples = samples, np.zeros((len(samples), len(box.width)))
        samples[:, box.width > 0] = given
    shares = 1 - abs(samples - 2 * np.floor(samples / 2) - 1)  # `% 2` takes four times as long
    if np.count_nonzero(box.ring):
        shares = np.where(box.ring, samples % 1, shares)
    return box.from_unit(shares)
