"""The extra `noisy-cma`, a search that never narrows further than the noise lets it see.

One run of CMA-ES lasts for the whole search, through restarts. Each proposal is a generation,
followed by its mean twice. The estimate of the optimum is not evaluated here: it is nominated for
the race at the end of the run.
"""

import math
from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Floats, Mask, Points, Run, component, hookimpl, option
from diffolve_auto.cma_es import Strategy, in_the_box, usual_size
from diffolve_auto.starts import centre_of_better_half

_FIRST_SIGMA, _WIDEST = 0.2, 0.3  # in box widths
_SIGNAL = 1.8  # the least ratio of scatter to noise
_WIDENING = 1.1
_FADING = 0.25
_SETTLED = 3.0  # deviations of a sample, within which earlier means count as the same place
_MOST_GENERATIONS, _MOST_ROWS = 1000, 10_000
_MOST_VARIABLES = 200
_MOST_MODELLED = 20


@component
class NoisyCma:
    """With `noisy=True`, one long run of CMA-ES, which nominates a smoothed estimate for the race.

    The sample size lets it last about 100·√d generations. Each also evaluates the mean twice, which
    shows the noise. While the samples' values scatter less than 1.8 times that, it widens. So
    its mean keeps moving about the optimum, and the estimate is the average of the means since they
    settled, moved to the minimum of a quadratic fitted to their samples if that lies near.
    It is idle with more than 200 variables.
    """

    share: float = option(0.95, within="(0, 1]", doc="Its share of the evaluations")
    strategy: Strategy | None = attrs.field(init=False, default=None)
    spent: int = attrs.field(init=False, default=0)
    scatter: float = attrs.field(init=False, default=0.0)
    noise: float = attrs.field(init=False, default=0.0)
    means: list[Floats] = attrs.field(init=False, factory=list)
    samples: list[Floats] = attrs.field(init=False, factory=list)
    """The samples of the latest generations, each followed by its value."""
    nominees: dict[str, Floats] = attrs.field(init=False, factory=dict)
    nominated_at: int = attrs.field(init=False, default=0)
    asynchronous: ClassVar[bool] = True
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.nominees = run.shared.setdefault("nominees", self.nominees)

    @hookimpl
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        if not run.noisy or run.stop_reason or self.spent > self.share * run.nfev:
            return None
        free = run.box.width > 0
        if (d := int(free.sum())) > _MOST_VARIABLES or not run.box.smooth.any():
            return None
        if self.strategy is None:
            size = max(int(run.remaining / (100 * math.sqrt(d))), usual_size(d))
            start = run.given[0] if len(run.given) else centre_of_better_half(run)
            mean = run.box.to_unit(start)[free]
            self.strategy = Strategy.around(mean, _FIRST_SIGMA, max(min(size, 2000), run.in_flight))
        if _has_collapsed(self.strategy):
            return None
        return in_the_box(
            run.box, np.vstack([self.strategy.sample(rng), *[self.strategy.mean] * 2])
        )

    @hookimpl
    @np.errstate(all="ignore")
    def receive(self, run: Run, points: Points) -> None:
        assert (strategy := self.strategy) is not None
        self.spent += len(points)
        if len(points) < strategy.size + 2:  # the budget cut it short
            return
        f, (one, other) = points.f[:-2], points.f[-2:]
        self.samples.append(np.column_stack([strategy.samples, f]))
        strategy.update(np.lexsort((f, points.violation[:-2], f == np.inf)))
        self.means.append(strategy.mean)
        del self.means[:-_MOST_GENERATIONS], self.samples[: -max(_MOST_ROWS // len(f), 1)]
        valued = f[np.isfinite(f)]
        if len(valued) and np.isfinite([scatter := valued.std(), one - other]).all():
            self.scatter += _FADING * (scatter - self.scatter)
            self.noise += _FADING * (math.sqrt(math.pi) / 2 * abs(one - other) - self.noise)
        if self.scatter < _SIGNAL * self.noise and strategy.widest < _WIDEST:
            strategy.sigma *= _WIDENING
        near_the_end = run.remaining < 3 * len(points) + 2 * len(run.population)
        if near_the_end or run.nfev > 1.2 * self.nominated_at or _has_collapsed(strategy):
            self.nominated_at = run.nfev
            estimate = self._estimate(
                strategy, run.box.periodic[run.box.width > 0], not run.constrained
            )
            self.nominees["noisy-cma"] = in_the_box(run.box, estimate[None])[0]

    def _estimate(self, strategy: Strategy, periodic: Mask, modelled: bool) -> Floats:
        means, d = np.array(self.means), len(strategy.mean)
        gaps = np.linalg.norm((means - means[-5:].mean(axis=0)) @ strategy.whitening, axis=1)
        settled = int(np.cumprod(gaps[::-1] <= _SETTLED * math.sqrt(d)).sum())
        count = max(min(settled, len(means) // 2), 1)
        centre: Floats = means[-count:].mean(axis=0)
        if modelled and d <= _MOST_MODELLED:
            table = np.concatenate(self.samples[-count:])
            table = table[np.isfinite(table[:, -1])]
            step = _step_to_minimum((table[:, :-1] - centre) @ strategy.whitening, table[:, -1])
            centre = centre + strategy.sigma * strategy.axes @ (strategy.lengths * step)
        # The samples are mirrored at a bound, so they circle an optimum there without reaching it.
        deviations = strategy.sigma * np.sqrt(strategy.covariance.diagonal())
        on_bound = (abs(centre - centre.round()) < 0.2 * deviations) & ~periodic
        return np.where(on_bound, centre.round(), centre)


def _has_collapsed(strategy: Strategy) -> bool:
    """Whether the distribution is too narrow or wide to use, as where the noise vanishes."""
    return not 1e-13 < strategy.widest < 100


def _step_to_minimum(z: Floats, f: Floats) -> Floats:
    """The minimum of a quadratic fitted to (n, d) standardized samples, or 0 if none is near."""
    (n, d), (i, j) = z.shape, np.triu_indices(z.shape[1])
    if n < 2 * (1 + d + len(i)) or not np.isfinite(z).all():
        return np.zeros(d)
    weights = 1 / (1 + np.square(z).sum(axis=1) / d)  # far values are noisier, and less quadratic
    terms = np.column_stack([np.ones(n), z, z[:, i] * z[:, j]]) * weights[:, None]
    fitted = np.linalg.lstsq(terms, (f - f.min()) * weights)[0]
    hessian = np.zeros((d, d))
    hessian[i, j] = fitted[d + 1 :]
    if not np.isfinite(fitted).all() or np.linalg.eigvalsh(hessian := hessian + hessian.T)[0] <= 0:
        return np.zeros(d)
    step: Floats = np.linalg.solve(hessian, -fitted[1 : d + 1])
    return step if step @ step < d else np.zeros(d)
