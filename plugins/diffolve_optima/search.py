"""The extra `hill-valley`, which runs many hunts for minima in lockstep.

A proposal holds the next points of every hunt, and `lengths` says how many are whose. A proposal
that the budget cuts short is dropped, so the hunts ask again if the budget is raised.
"""

import itertools
import math
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import ConfigError, Floats, Outcome, Points, Run, component, hookimpl
from diffolve_auto import usual_size
from diffolve_optima.archive import Archive
from diffolve_optima.hunt import Hunt, Screening
from diffolve_optima.local import Descent, Evolution
from diffolve_optima.spots import Spot
from diffolve_optima.starts import Sample

_USUAL_SIZE = 100
_SHARES = {"descent": 1.0, "evolution": 3.0, "hop": 0.5, "cross": 0.5, "funnel": 2.0}


@component
class HillValley:
    """Finds each distinct minimum once, by local searches and the hill-valley test."""

    archive: Archive = attrs.field(init=False, default=None)
    sample: Sample = attrs.field(init=False, default=None)
    hunts: list[Hunt] = attrs.field(init=False, factory=list)
    lengths: list[int] = attrs.field(init=False, factory=list)
    spent: dict[str, float] = attrs.field(init=False, factory=dict)
    asynchronous: ClassVar[bool] = False
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def on_start(self, run: Run) -> None:
        box = run.box
        refused = {
            "a Permutation": box.permutations,
            "a Choice": box.unordered.any(),
            "a Simplex": box.simplexes,
            "a noisy objective": run.noisy,
        }
        for name in filter(refused.get, refused):
            raise ConfigError(f"it cannot tell minima apart with {name}")
        if not run.restarts:
            within, size = attrs.astuple(run.optima) if run.optima else (None, _USUAL_SIZE)
            self.archive = Archive(within, size, np.empty((0, run.dim)))
            self.sample = Sample(int(np.clip(run.budget / 10, 16, 128)))
            self.spent = {}

    @hookimpl
    def after_generation(self, outcome: Outcome) -> None:
        self.sample.add(outcome.trials)

    @hookimpl
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        if run.stop_reason or not run.box.width.any():
            return None
        if not self.spent:
            self.spent = dict.fromkeys(_SHARES, 0.0)
            self.sample.add(run.population)
            for x in run.given:
                self.hunts.append(Hunt("descent", x, Descent.starting_at(run.box, x, 1e-3)))
        batches = [hunt.stage.ask(run, rng) for hunt in self.hunts if hunt.stage]
        width = np.clip(run.remaining / (50 * run.dim), 8, 128)
        load = dict(self.spent)
        for hunt, batch in zip(self.hunts, batches, strict=True):
            load[hunt.kind] += 20 * run.dim * len(batch)
        count = sum(map(len, batches))
        while count < width:
            kinds = _SHARES if self.archive.minima else ["descent", "evolution"]
            kind = min(kinds, key=lambda kind: load[kind] / _SHARES[kind])
            if kind in ("descent", "evolution") and not self.sample.queue:
                if self.sample.missing > 0:
                    batches.append(
                        run.box.from_unit(rng.random((min(self.sample.missing, 1024), run.dim)))
                    )
                    break
                self.sample.choose_starts(run.box, self.archive.x)
                continue
            self.hunts.append(hunt := self._begin(kind, run, rng))
            assert hunt.stage
            batches.append(hunt.stage.ask(run, rng))
            load[kind] += 20 * run.dim * len(batches[-1])
            count += len(batches[-1])
        self.lengths = [len(batch) for batch in batches]
        return np.concatenate(batches)

    def _begin(self, kind: str, run: Run, rng: Generator) -> Hunt:
        box, archive = run.box, self.archive
        d = int(np.count_nonzero(box.width))
        if kind in ("descent", "evolution"):
            spot, gap = self.sample.next_start()
            scale = max(gap / math.sqrt(d) / 2, 1e-6)
        elif kind == "funnel":
            ends = self.sample.ends
            row = min((ends[i] for i in rng.integers(len(ends), size=3)), key=lambda r: r[-1])
            spot, scale = Spot(row[:-2]), 10 ** rng.uniform(-2.5, -1)
        else:
            a, b = archive.x[rng.integers(len(archive.x), size=2)]
            scale = 10 ** rng.uniform(-5, -0.5) if kind == "hop" else 0.003
            x = a if kind == "hop" else np.where(rng.random(run.dim) < 0.5, a, b)
            spot = Spot(
                box.clip(
                    x
                    + scale * box.width * rng.standard_normal(run.dim) / (1 if kind == "hop" else 1)
                )
            )
        search: Descent | Evolution
        if kind in ("evolution", "funnel") and run.budget > 1000 * d:
            size = int(usual_size(d) * 2 ** rng.uniform(0, 3))
            search = Evolution.around(box, Spot(spot.x), scale, size)
        else:
            search = Descent.starting_at(box, spot.x, scale / 2)
        if kind in ("hop", "funnel") or not archive.minima:
            return Hunt(kind, spot.x, search)
        known = np.array([each.x for each in archive.nearest(box, spot.x, 2)])
        return Hunt(kind, spot.x, Screening(spot, known, search))

    @hookimpl
    def receive(self, run: Run, points: Points) -> None:
        if not run.remaining:
            return
        edges = [0, *itertools.accumulate(self.lengths)]
        for hunt, start, stop in zip(self.hunts, edges, edges[1:], strict=False):
            hunt.tell(run, points[start:stop], self.archive)
            self.spent[hunt.kind] += stop - start
            if hunt.succeeded:
                self.spent[hunt.kind] *= 0.8
            elif not hunt.stage and hunt.end and not hunt.end.violation:
                self.sample.note_end(hunt.end)
            if hunt.end and not self.sample.ends:
                self.sample.note_end(hunt.end)
        if len(self.lengths) > len(self.hunts):
            self.sample.add(points[edges[-2] :])
            self.spent["descent"] += self.lengths[-1] / 4
            self.spent["evolution"] += self.lengths[-1] * 3 / 4
        self.hunts = [hunt for hunt in self.hunts if hunt.stage]

    @hookimpl
    def conclude(self, run: Run) -> dict[str, Any]:
        minima, x = self.archive.minima, self.archive.x
        f = np.array([each.f for each in minima])
        valley = np.array([each.valley for each in minima], bool)
        polished = np.ones(len(f), bool)
        best = run.best
        if best.feasible and (not minima or best.f < minima[0].f - minima[0].margin):
            x, f = np.vstack([best.x, x]), np.append(best.f, f)
            valley, polished = np.append(False, valley), np.append(False, polished)
            within = self.archive.within
            count = min(
                self.archive.size, len(f) if within is None else int(np.sum(f <= best.f + within))
            )
            x, f, valley, polished = x[:count], f[:count], valley[:count], polished[:count]
        return {"optima": {"x": x, "f": f, "valley": valley, "polished": polished}}
