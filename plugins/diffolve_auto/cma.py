"""The extra `cma`, which starts, feeds and ends runs of CMA-ES between the generations.

At most one run is under way, and `Cma.strategy` is None between two. Its samples are measured in
box widths and may lie outside the box; only their mirror images inside it are evaluated. They never
enter the population. The update itself is in `cma_es.py`.
"""

import math
from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Floats, Points, Run, component, hookimpl, option
from diffolve_auto.account import OPENING, SideSearch
from diffolve_auto.cma_es import Strategy, in_the_box, usual_size
from diffolve_auto.cma_model import ModelGuide
from diffolve_auto.starts import MAX_VARIABLES_DOC, centre_of_better_half, is_blind, is_small_enough

_WIDE_SIGMA = 0.15  # in box widths
_MOST_MODELLED = 24  # variables; a fit takes time in proportion to their sixth power
_MOST_ROTATED = 200  # variables; beyond that, few budgets suffice to learn a whole covariance
_WIDE_SIZES = (6, 24, 40)  # times the usual sample size


@attrs.define(eq=False)
class Watch:
    """Tells when a run of CMA-ES is over, in a way that no shift or scale of f can change."""

    levels: list[tuple[float, float]] = attrs.field(factory=list)
    """The violation and value at the first quartile of each recent generation."""
    behind: int = 0
    """How many generations in a row had a spread that was tiny beside their gap to the best."""
    age: int = 0

    def sees_the_end(self, run: Run, strategy: Strategy, f: Floats, violation: Floats) -> bool:
        """Whether the run has converged, diverged, stalled or fallen hopelessly behind.

        `f` and `violation` are those of its latest generation, from best to worst.
        """
        size, least, most = len(f), strategy.narrowest, strategy.widest
        top, median = f.item(0), f.item(size // 2)
        lags = not np.count_nonzero(violation) and top - run.best.f > 50 * (median - top)
        self.behind = self.behind + 1 if lags else 0
        if self.behind > 3 or not 1e-13 < most < 10 or least < max(2e-8 * most, 1e-15):
            return True
        self.age += 1
        window = 10 + 30 * len(strategy.mean) // size
        self.levels.append((violation.item(size // 4), f.item(size // 4)))
        del self.levels[: -4 * window]
        if len(self.levels) < window or self.age % 5:
            return False
        if len(set(self.levels[-window:])) == 1:
            return True
        earlier, later = self.levels[: 2 * window], self.levels[2 * window :]
        return len(later) == len(earlier) and sorted(later)[window] >= sorted(earlier)[window]


@attrs.define(eq=False)
class Pipeline:
    """Gathers samples into generations of CMA-ES as they return in an asynchronous run."""

    sent: dict[tuple[float, ...], Floats] = attrs.field(factory=dict)
    """Each sample on its way, by its point in the box."""
    near: list[Floats] = attrs.field(factory=list)
    """Returned samples that still fit the distribution, each with its value and violation."""
    far: list[Floats] = attrs.field(factory=list)
    """Returned samples that the distribution has left behind. They only serve the model."""

    def send(self, x: Floats, samples: Floats) -> None:
        self.sent.update(zip(map(tuple, x.tolist()), samples, strict=True))

    def collect(self, strategy: Strategy, point: Points) -> tuple[Floats, Floats, Floats] | None:
        """Take in one returned point, and give None until a generation is whole.

        Then give the samples, values and violations: first the far ones, and last the generation's.
        """
        sample = self.sent.pop(tuple(point.x[0].tolist()), None)
        if sample is None:  # it belongs to an earlier run
            return None
        near = 0 < math.hypot(*strategy.normals_of(sample)) < strategy.reach + 1
        (self.near if near else self.far).append(np.concatenate([sample, point.f, point.violation]))
        if len(self.near) < strategy.size:
            return None
        table = np.array(self.far[-strategy.size :] + self.near)
        self.near, self.far = [], []
        strategy.normals = strategy.normals_of(table[-strategy.size :, :-2])
        return table[:, :-2], table[:, -2], table[:, -1]


@component
class Cma(SideSearch):
    """Runs of CMA-ES between generations, whenever it is below its share of the evaluations.

    The first starts from the centre of the better members, or from the best point if the user gave
    any. Then, much as in BIPOP (Hansen 2009), wide runs with growing samples take turns with narrow
    ones, mostly around the best point. Samples are ranked by violation and then by value. The
    population never sees them, so it keeps its own course. With more than 200 variables, it learns
    the scale of each but no correlations.

    With `model_generations`, it fits a quadratic to its latest samples, and takes generations on
    that model for as long as it ranks new samples well. In an asynchronous run it samples whenever
    a worker is free, and a generation has at least half as many samples as points in flight.
    """

    share: float = option(0.35, within="(0, 1]", doc="Its share of the evaluations")
    leading_share: float = option(
        0.55, within="(0, 1]", doc="Its share while it has the best point"
    )
    max_variables: int | None = option(None, within="[1, inf)", doc=MAX_VARIABLES_DOC)
    model_generations: int = option(
        0, within="[0, 100]", doc="The most on the model after each real one, up to 24 variables"
    )
    strategy: Strategy | None = attrs.field(init=False, default=None)
    watch: Watch = attrs.field(init=False, factory=Watch)
    surrogate: ModelGuide | None = attrs.field(init=False, default=None)
    pipeline: Pipeline = attrs.field(init=False, factory=Pipeline)
    independent: bool = attrs.field(init=False, default=False)
    """Whether the current run of CMA-ES began elsewhere than at the best point."""
    wide: bool = attrs.field(init=False, default=False)
    wide_runs: int = attrs.field(init=False, default=0)
    wide_spent: int = attrs.field(init=False, default=0)
    asynchronous: ClassVar[bool] = True
    pipelined: ClassVar[bool] = True

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.join(run, "cma", self.share)

    @hookimpl
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        if run.stop_reason or not self._may_sample(run):
            return None
        if self.strategy is None:
            self.strategy, self.watch = self._next_strategy(run, rng), Watch()
            if self._has_model(run):
                self.surrogate = ModelGuide.of(run.box)
        guess = self.surrogate.take_guess() if self.surrogate else None
        samples = self.strategy.sample(rng, math.ceil(run.in_flight / 8), guess)
        x = in_the_box(run.box, samples)
        if run.in_flight:
            self.pipeline.send(x, samples)
        return x

    def _may_sample(self, run: Run) -> bool:
        account = self.account
        due = account.has_credit(run, self.share, self.leading_share)
        if self.strategy is None:
            able = due and is_small_enough(run, self.max_variables) and bool(run.box.width.any())
            return able and not is_blind(run)
        if not self.wide_runs and account.spent < OPENING * run.dim:
            # The first run never waits, and owes nothing afterwards.
            account.earned = max(account.earned, account.spent)
            return True
        return due or account.share is None

    @hookimpl
    def receive(self, run: Run, points: Points, rng: Generator) -> None:
        self.settle(run, points)
        self.wide_spent += len(points) * self.wide
        if (strategy := self.strategy) is None:
            return
        if run.in_flight:
            if generation := self.pipeline.collect(strategy, points):
                self._learn(run, strategy, generation, rng)
        elif len(points) == strategy.size:
            self._learn(run, strategy, (strategy.samples, points.f, points.violation), rng)
        else:  # the budget cut it short
            self.strategy = None

    def _learn(
        self, run: Run, strategy: Strategy, generation: tuple[Floats, ...], rng: Generator
    ) -> None:
        samples, f, violation = generation
        if self.surrogate:
            self.surrogate.learn(samples, np.where(violation > 0, np.inf, f))
        f, violation = f[-strategy.size :], violation[-strategy.size :]
        order = np.lexsort((f, violation, f == np.inf))
        f, violation = f[order], violation[order]
        strategy.update(order)
        if self.watch.sees_the_end(run, strategy, f, violation):
            if self.independent and not violation[0] and f[0] < np.inf:
                self.ledger.report_end(in_the_box(run.box, strategy.mean[None])[0], f.item(0))
            self.strategy, self.surrogate, self.pipeline = None, None, Pipeline()
        elif self.surrogate and not violation[-1]:
            self.surrogate.lead(strategy, self.model_generations, rng)

    def _has_model(self, run: Run) -> bool:
        return self.model_generations > 0 and run.dim <= _MOST_MODELLED

    def _next_strategy(self, run: Run, rng: Generator) -> Strategy:
        box, free = run.box, run.box.width > 0
        d = int(free.sum())
        usual, sigma, self.independent = usual_size(d), _WIDE_SIGMA, True
        margin = np.where(box.ring[free], 0.0, 0.25)
        mean = rng.uniform(margin, 1 - margin)
        if not self.account.spent:
            mean = box.to_unit(run.best.x if len(run.given) else centre_of_better_half(run))[free]
            self.independent = not len(run.given)
            # On smooth functions, the model makes up for what a larger sample costs.
            size = usual * min(run.remaining / (200 * d), 2 if self._has_model(run) else 1)
        elif self.wide_spent <= self.account.spent / 2:
            self.wide, self.wide_runs = True, self.wide_runs + 1
            affordable = run.remaining / (40 * math.sqrt(d))
            size = min(usual * _WIDE_SIZES[min(self.wide_runs, 3) - 1], affordable)
        else:
            self.wide = False
            if rng.random() < 0.7:
                mean, self.independent = box.to_unit(run.best.x)[free], False
            sigma /= 10 ** rng.uniform(0.8, 1.8)
            size = usual * rng.uniform(2.5, 5)
        samples = max(int(size), usual, run.in_flight // 2)
        return Strategy.around(mean, sigma, samples, diagonal=d > _MOST_ROTATED)
