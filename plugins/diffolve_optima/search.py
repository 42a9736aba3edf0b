"""The extra `hill-valley`, which runs many hunts for minima in lockstep.

A proposal holds the next points of every hunt, and then any that the sample lacks. `lengths` says
how many are whose. One that the budget cuts short is dropped, so the hunts ask again if the budget
is raised.
"""

import collections
import itertools
import math
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Box, ConfigError, Floats, Outcome, Points, Run, component, hookimpl
from diffolve_optima.archive import Archive, Landmarks
from diffolve_optima.hunt import Hunt
from diffolve_optima.local import ShortDescent
from diffolve_optima.plans import KINDS, Planner
from diffolve_optima.spots import dimension
from diffolve_optima.starts import nearest_rows, nudged

_USUAL_SIZE = 100
_WIDEST = 256  # the points of a proposal, roughly
_MOST_VARIABLES = 1000
_FIRST_STEP = 1e-3  # from a given point or the best one, in box widths
_NEAR_COPY = 0.05  # in box widths


@component
class HillValley:
    """Finds each distinct minimum once, and concludes the list as `optima`.

    Quasi-Newton descents and runs of CMA-ES go in lockstep between the generations, whose trials
    only add to the sample from which they start. An end counts once probes have shown it to be a
    minimum, and a hill parts it from those known (Ursem 1999). It refuses orders, choices, shares
    and noise.
    """

    archive: Archive = attrs.field(init=False, default=None)
    planner: Planner = attrs.field(init=False, default=None)
    hunts: list[Hunt] = attrs.field(init=False, factory=list)
    lengths: list[int] = attrs.field(init=False, factory=list)
    taken: int = attrs.field(init=False, default=0)
    """How many of the given points have had their hunt begun."""
    followed: float = attrs.field(init=False, default=math.inf)
    """The value of the latest best point from which a hunt began."""
    asynchronous: ClassVar[bool] = False
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def on_start(self, run: Run) -> None:
        box = run.box
        unserved = {
            "a Permutation": box.permutations,
            "a Choice": box.unordered.any(),
            "a Simplex": box.simplexes,
            "a noisy objective": run.noisy,
            f"more than {_MOST_VARIABLES:,} variables": run.dim > _MOST_VARIABLES,
        }
        if names := [name for name, present in unserved.items() if present]:
            raise ConfigError(f"it cannot tell minima apart in a problem with {names[0]}")
        if not run.restarts:
            within, size = attrs.astuple(run.optima) if run.optima else (None, _USUAL_SIZE)
            self.archive = Archive(within, size, np.empty((0, run.dim)))
            self.planner = Planner.for_run(run)

    @hookimpl
    def after_generation(self, outcome: Outcome) -> None:
        self.planner.sample.add(outcome.trials)

    @hookimpl
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        if run.stop_reason or not dimension(run.box):
            return None
        if not self.lengths:
            self.planner.sample.add(run.population)
        self._take_given(run, rng)
        self._follow_the_best(run)
        batches = [hunt.ask(run, rng) for hunt in self.hunts]
        batches += self._fill(run, batches, rng)
        self.lengths = [len(batch) for batch in batches]
        return np.concatenate(batches)

    def _descend_from(self, kind: str, x: Floats, run: Run) -> None:
        self.hunts.append(Hunt(kind, x, ShortDescent.starting_at(run.box, x, _FIRST_STEP)))

    def _take_given(self, run: Run, rng: Generator) -> None:
        """Descend from the given points in turn. All at once, the budget might finish none."""
        most = math.ceil(_width(run) / (dimension(run.box) + 1))
        room = most - sum(hunt.kind == "given" for hunt in self.hunts)
        for x in run.given[self.taken : self.taken + max(room, 0)]:
            self._descend_from("given", nudged(run.box, x, rng), run)
            self.taken += 1

    def _follow_the_best(self, run: Run) -> None:
        """See that the best point leads to a minimum, even if it was only a test point."""
        best = run.best
        is_due = run.generation and best.f < self.followed and self.archive.is_beaten_by(best)
        if is_due and all(hunt.kind != "best" for hunt in self.hunts):
            self.followed = best.f
            self._descend_from("best", best.x, run)

    def _fill(self, run: Run, batches: list[Floats], rng: Generator) -> list[Floats]:
        """Begin hunts until the proposal is wide enough, and return their first points."""
        box, planner, sample, more = run.box, self.planner, self.planner.sample, []
        least_load = dimension(box) + 1  # a descent asks for fewer only during a line search
        loads: dict[str, int] = collections.defaultdict(int)
        for hunt, batch in zip(self.hunts, batches, strict=True):
            loads[hunt.kind] += max(len(batch), least_load)
        width = _width(run)
        while sum(loads.values()) < width:
            kind = planner.next_kind(run, loads, self.archive)
            if KINDS[kind].source != "sample" or sample.queue:
                self.hunts.append(hunt := planner.begin(kind, box, self.archive, rng))
                more.append(hunt.ask(run, rng))
                loads[kind] += max(len(more[-1]), least_load)
            elif (missing := min(sample.size, run.remaining // 8 + 1) - sample.gathered) <= 0:
                sample.refill(box, self.archive.x)
            else:
                count = min(missing, 4 * width)
                planner.charge(kind, count)
                return [*more, box.from_unit(rng.random((count, run.dim)))]
        return more

    @hookimpl
    def receive(self, run: Run, points: Points) -> None:
        if not run.remaining:
            return
        edges, bar = [0, *itertools.accumulate(self.lengths)], self.archive.bar
        if self.archive.within and run.best.feasible:
            bar = min(bar, run.best.f + self.archive.within)
        marks = Landmarks(self.archive, [hunt.claim for hunt in self.hunts])
        with np.errstate(all="ignore"):
            for row, hunt in enumerate(self.hunts):
                start, stop = edges[row : row + 2]
                marks.withdraw(row)
                hunt.tell(run, points[start:stop], self.archive, marks, bar)
                marks.claim(row, hunt.claim)
                self.planner.charge(hunt.kind, stop - start)
                if not hunt.stage:
                    self.planner.learn_from(hunt, run.box, self.archive)
        if len(self.lengths) > len(self.hunts):
            self.planner.sample.add(points[edges[-2] :])
        self.hunts = [hunt for hunt in self.hunts if hunt.stage]

    @hookimpl
    def conclude(self, run: Run) -> dict[str, Any]:
        archive = self.archive
        table = {
            "x": archive.x,
            "f": np.array([each.f for each in archive.minima]),
            "valley": np.array([each.valley for each in archive.minima], bool),
            "polished": np.ones(len(archive.x), bool),
        }
        if run.constrained and len(run.population):
            width = run.population.inequalities.shape[1] + run.population.equalities.shape[1]
            rows = [each.constraints for each in archive.minima]
            table["constraints"] = np.array(rows, float).reshape(len(rows), width)
        if archive.is_beaten_by(best := run.best):
            first: dict[str, Any] = {"x": best.x, "f": best.f, "valley": False, "polished": False}
            first["constraints"] = np.nan  # the engine knows those of the best point
            within = math.inf if archive.within is None else archive.within
            count = min(1 + int(np.count_nonzero(table["f"] <= best.f + within)), archive.size)
            table = {name: np.insert(table[name], 0, first[name], 0)[:count] for name in table}
        copies = _near_copies(run.box, table["x"])
        return {"optima": table} | ({"near_copies": copies} if copies else {})


def _near_copies(box: Box, x: Floats) -> int:
    """How many points lie close to their nearest, and differ from it in a whole variable.

    Rounding puts hills across a slanting valley, so each of its steps may be a true minimum.
    """
    whole = box.integers | box.log_integers
    if len(x) < 2 or not whole.any():
        return 0
    gaps, rows = nearest_rows(box, x, np.arange(len(x)))
    x = box.snap(x)[:, whole]
    return int(((gaps[:, 1] < _NEAR_COPY) & (x != x[rows[:, 1]]).any(axis=1)).sum())


def _width(run: Run) -> int:
    """The points that a proposal aims at. It narrows so that few hunts are left unfinished."""
    return min(max(int(0.4 * math.sqrt(run.remaining)), 8), _WIDEST)
