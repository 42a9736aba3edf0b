"""The parts of j2020 (Brest, Sepesy Maučec and Bošković 2020), with a large and a small population.

Both live in the one population of the run: the small one is its last eighth of rows, and at least
four. Each part finds that split from the size alone, so any of them works without the others.
"""

import math
from collections.abc import Generator as Wrapper
from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

import diffolve
from diffolve import (
    REJECTED,
    Donors,
    Floats,
    Mask,
    Params,
    PerTrial,
    Points,
    Rows,
    Run,
    all_rows,
    component,
    hookimpl,
    option,
)
from diffolve_adaptive.control import Jde
from diffolve_adaptive.ranks import any_rows
from diffolve_classic import nearest_rows

_FEWEST = 8
_AHEAD = 20
_ROUNDING = 1e-15
_NO_ROW = REJECTED[None]
_NOTHING: Rows = np.empty(0, np.intp)


def _large_size(run: Run) -> int:
    """The size of the large population, and so the first row of the small one."""
    size = len(run.population.f)
    return size - max(size // 8, _FEWEST // 2)


@component
class Alternating:
    """A generation of the large population, then as many trials in those of the small one."""

    immediate: bool = option(True, doc="Later trials use the winners installed before them")
    min_population: ClassVar[int] = _FEWEST
    large_since: int | None = attrs.field(init=False)
    """`nfev` at the start of the latest generation, if that was the large population's."""
    small_until: int = attrs.field(init=False)
    asynchronous: ClassVar[bool] = True

    @hookimpl
    def on_start(self) -> None:
        self.large_since, self.small_until = None, 0

    @hookimpl
    def choose_targets(self, run: Run) -> Rows:
        rows, large = all_rows(len(run.population.f)), _large_size(run)
        if self.large_since is not None:
            self.small_until = run.nfev + run.bred_at - self.large_since
            self.large_since = None
        if run.nfev < self.small_until:
            return rows[large:]
        self.large_since = run.nfev
        return rows[:large]

    @hookimpl
    def lookahead(self) -> int | None:
        return _AHEAD if self.immediate else None


@component
class TwoRanges(Jde):
    """`jde`, where the small population redraws F and CR from ranges of its own."""

    F_range: tuple[float, float] = option(
        (0.01, 1.11), within="[0, 2]", doc="Ends of a redrawn F in the large population"
    )
    small_F_range: tuple[float, float] = option(
        (0.17, 1.27), within="[0, 2]", doc="Ends of a redrawn F in the small population"
    )
    small_CR_range: tuple[float, float] = option(
        (0.1, 0.8), within="[0, 1]", doc="Ends of a redrawn CR in the small population"
    )
    min_population: ClassVar[int] = _FEWEST
    targets: Rows = attrs.field(init=False, default=_NOTHING)
    asynchronous: ClassVar[bool] = True

    @hookimpl(wrapper=True, tryfirst=True)
    def choose_targets(self) -> Wrapper[None, Rows, Rows]:
        targets = yield
        self.targets = np.array(targets)
        return targets

    @hookimpl
    def control(self, run: Run, parents: Points, rng: Generator) -> Params:  # type: ignore[override]
        # An asynchronous run may have repeated the targets.
        small = self.targets.take(np.arange(len(parents.f)), mode="wrap") >= _large_size(run)
        table = np.array([self.F_range + self.CR_range, self.small_F_range + self.small_CR_range])
        ends = table.T.take(small[:, None], 1)
        return self._draw(parents, rng, ends[:2], ends[2:])


@component
class RandWithin:
    """v = r1 + F·(r2 - r3), from the target's own population.

    For the large one, r1 may also be the target or the small one's first member. r2 and r3 may be
    one of the small one's first 1, 2 or 3 members, by the third of the budget that the run is in.
    """

    min_population: ClassVar[int] = _FEWEST
    whole_population: ClassVar[bool] = True
    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def mutate(
        self, run: Run, targets: Rows, F: PerTrial, donors: Donors, rng: Generator
    ) -> Floats:
        small = targets >= _large_size(run)
        count = np.count_nonzero(small)
        if count in (0, len(targets)):
            rows = (_small_donors if count else _large_donors)(run, targets, rng)
        else:
            rows = np.empty((3, len(targets)), np.intp)
            rows[:, small] = _small_donors(run, targets[small], rng)
            rows[:, ~small] = _large_donors(run, targets[~small], rng)
        x, rows = run.population.x, donors.use(rows)
        box = run.box if run.box.has_periodic else None
        return diffolve.add_differences(x.take(rows[0], 0), x, rows[1:], F, box)


def _small_donors(run: Run, targets: Rows, rng: Generator) -> Rows:
    first = _large_size(run)
    return diffolve.distinct_donors(rng, len(run.population.f) - first, targets - first, 3) + first


def _large_donors(run: Run, targets: Rows, rng: Generator) -> Rows:
    size, guests = _large_size(run), min(1 + int(3 * run.progress), 3)
    donors = diffolve.distinct_donors(rng, size + guests, targets, 3)
    base = any_rows(rng, len(targets), size + 1)
    # A donor that clashes with the base takes the row given up, which keeps it uniform.
    donors = np.where(donors == base, donors[0], donors)
    donors[0] = base
    return donors


@component
class CrowdingInLarge:
    """`crowding` within the large population, and `greedy` in the small one."""

    min_population: ClassVar[int] = _FEWEST

    @hookimpl
    def select(self, run: Run, targets: Rows, trials: Points) -> Rows:
        members, large = run.population, _large_size(run)
        if len(targets) == 1:  # as under immediate update, where this is much faster
            if targets.item() < large:
                targets = nearest_rows(run.box, trials.x, members.x[:large])
            return targets if trials.key[0] <= members.key[targets.item()] else _NO_ROW
        nearest = nearest_rows(run.box, trials.x, members.x[:large])
        rivals = np.where(targets < large, nearest, targets)
        return np.where(trials.key <= members.key[rivals], rivals, REJECTED)


@component
class Migration:
    """When the large population has the best member, the small one's first row gets a copy.

    The copy costs one evaluation.
    """

    min_population: ClassVar[int] = _FEWEST
    checked: int = attrs.field(init=False, default=0)
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def propose(self, run: Run) -> Floats | None:
        if self.checked == run.generation or run.stop_reason or not len(run.population.f):
            return None
        self.checked, best = run.generation, _best_row(run)
        return run.population.x[best, None] if best < _large_size(run) else None

    @hookimpl
    def receive(self, run: Run) -> Rows | None:
        return np.array([_large_size(run)]) if len(run.population.f) else None


@component
class Reseed:
    """Draw the large or the small population anew when it is stuck. The best member stays.

    A population is stuck if more than two members, and more than `share` of them, equal the best
    member but for rounding. The large one is also stuck after `patience` without a better point.
    It looks once for each round of both populations.
    """

    share: float = option(0.25, within="[0, 1]", doc="Of a population, that may equal the best")
    patience: float = option(0.2, within="(0, 1]", doc="As a share of the budget")
    min_population: ClassVar[int] = _FEWEST
    due: int = attrs.field(init=False)
    best_generation: int = attrs.field(init=False)
    waiting_since: int = attrs.field(init=False)
    rows: Rows = attrs.field(init=False, default=_NOTHING)
    """The rows that the open proposal will replace."""
    counts: list[int] = attrs.field(init=False, factory=lambda: [0, 0])
    """How often the large and the small population have been drawn anew."""
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.due = self.waiting_since = run.nfev
        self.best_generation = run.best.generation

    @hookimpl
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        members = run.population
        if run.nfev < self.due or run.bred_at <= run.restarted_at or run.stop_reason:
            return None
        large, best = _large_size(run), _best_row(run)
        if run.best.generation != self.best_generation:
            self.best_generation, self.waiting_since = run.best.generation, run.nfev
        equal = _equal_to(members, best)
        chosen = np.zeros(len(members), bool)
        if self._too_many(equal[:large]) or (
            run.nfev - self.waiting_since > self.patience * run.budget
        ):
            chosen[:large], self.waiting_since = True, run.nfev
            self.counts[0] += 1
        if self._too_many(equal[large:]):
            chosen[large:] = True
            self.counts[1] += 1
        chosen[best] = False
        self.rows = chosen.nonzero()[0]
        self.due = run.nfev + len(self.rows) + 2 * large
        return run.box.from_unit(rng.random((len(self.rows), run.dim))) if len(self.rows) else None

    @hookimpl
    def receive(self, run: Run, points: Points) -> Rows:
        rows = self.rows[: len(points)]
        return np.where(rows < len(run.population), rows, REJECTED)

    @hookimpl
    def trace(self) -> dict[str, float]:
        return {"large reseeded": self.counts[0], "small reseeded": self.counts[1]}

    def _too_many(self, equal: Mask) -> bool:
        return bool(np.count_nonzero(equal) > max(self.share * len(equal), 2))


def _best_row(run: Run) -> int:
    """The best member's row. Of equals it is the last, which favours the small population."""
    key = run.population.key
    return len(key) - 1 - int(key[::-1].argmin())


def _equal_to(members: Points, row: int) -> Mask:
    f, violation = members.f, members.violation
    value = f.item(row)
    margin = _ROUNDING * abs(value) if math.isfinite(value) else 0.0
    equal: Mask = (f >= value - margin) & (f <= value + margin) & (violation == violation[row])
    return equal
