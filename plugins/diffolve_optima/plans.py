"""The kinds of hunt, and how the evaluations are shared between them."""

from typing import Literal

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Box, Run
from diffolve_auto import usual_size
from diffolve_optima import starts
from diffolve_optima.archive import Archive
from diffolve_optima.hunt import Hunt, Screening
from diffolve_optima.local import Evolution, ShortDescent, Taboo
from diffolve_optima.spots import Spot, dimension, distance


@attrs.frozen
class Kind:
    """A way to begin a hunt."""

    source: Literal["sample", "remote", "funnel", "hop", "cross"]
    share: float
    """In proportion to this, it spends while no kind succeeds."""
    wait: int
    """The evaluations for each variable that it counts as having spent at the start."""
    sizes: tuple[int, int] | None = None
    """The range of CMA-ES's sample size, in usual sizes. None for a descent alone."""
    avoids: int = 0
    """How many of the nearest minima it avoids: by a taboo if remote, and else by a screening."""


KINDS = {
    "descent": Kind("sample", 1.0, 10, avoids=1),
    "hop": Kind("hop", 0.3, 30),
    "cross": Kind("cross", 0.3, 30, avoids=1),
    "evolution": Kind("sample", 1.5, 300, (1, 4), avoids=3),
    "remote": Kind("remote", 2.0, 400, (1, 2), avoids=10),
    "funnel": Kind("funnel", 2.0, 400, (2, 8)),
}
_MOST_REWARDED = 2  # successes
_NEED = 15  # the generations of a run of CMA-ES, for each variable


@attrs.define(eq=False)
class Planner:
    """Begins hunts, and favours the kinds that have spent little since their last successes."""

    sample: starts.Sample
    spent: dict[str, float]
    successes: dict[str, int] = attrs.field(factory=lambda: dict.fromkeys(KINDS, 0))
    funnels: starts.Funnels = attrs.field(factory=starts.Funnels)

    @classmethod
    def for_run(cls, run: Run) -> "Planner":
        spent = {name: float(kind.wait * dimension(run.box)) for name, kind in KINDS.items()}
        return cls(starts.Sample(min(run.budget // 10 + 1, 128)), spent)

    def charge(self, name: str, count: int) -> None:
        if name in KINDS:
            self.spent[name] += count

    def learn_from(self, hunt: Hunt, box: Box, archive: Archive) -> None:
        """Take note of a hunt that is over."""
        if hunt.succeeded and hunt.kind in KINDS:
            self.spent[hunt.kind] /= 2
            self.successes[hunt.kind] += 1
        elif hunt.end and not hunt.end.violation and hunt.end.f > archive.bar:
            self.sample.note_end(hunt.end)
            if hunt.kind in KINDS and KINDS[hunt.kind].sizes:
                self.funnels.note_end(box, hunt.end, archive)

    def next_kind(self, run: Run, loads: dict[str, int], archive: Archive) -> str:
        """The kind that is furthest below its share, given the points that each has in a batch."""
        d, known = dimension(run.box), len(archive.x)
        size = 3 * usual_size(d)
        evolving = sum(loads[name] for name, kind in KINDS.items() if kind.sizes)
        affordable = run.remaining > _NEED * d * (size + evolving)
        # Samples all but never meet an equality, so CMA-ES could only crawl.
        can_evolve = affordable and not run.population.equalities.size
        at_hand = {
            "sample": True,
            "remote": known > 0,
            "funnel": len(self.funnels.lowest) > 0,
            "hop": known > 0,
            "cross": known > 1 and d > 1,
        }
        burdens = {}
        for name, kind in KINDS.items():
            if at_hand[kind.source] and (can_evolve or not kind.sizes):
                share = kind.share * (1 + min(self.successes[name], _MOST_REWARDED) / 2)
                load = loads[name] + (size if kind.sizes else d + 1)
                # So a kind's points in a batch go as share³ / spent².
                burdens[name] = load * (self.spent[name] / share) ** 2 / share
        return min(burdens, key=burdens.__getitem__)

    def begin(self, name: str, box: Box, archive: Archive, rng: Generator) -> Hunt:
        kind = KINDS[name]
        x, scale = self._start(kind.source, box, archive, rng)
        near = np.array([each.x for each in archive.nearest(box, x, kind.avoids)])
        search: ShortDescent | Evolution
        if kind.sizes:
            size = usual_size(dimension(box)) * np.exp(rng.uniform(*np.log(kind.sizes)))
            search = Evolution.around(box, Spot(x), scale, round(size))
            if kind.source == "remote":
                radius = rng.uniform(0.5, 1) * distance(box, x, near[0])
                search.taboo = Taboo(near, radius, until=0.3 * scale)
                return Hunt(name, x, search)
        else:
            search = ShortDescent.starting_at(box, x, scale)
        return Hunt(name, x, Screening(x, near, search) if len(near) else search)

    def _start(self, source: str, box: Box, archive: Archive, rng: Generator) -> starts.Start:
        match source:
            case "sample":
                return self.sample.next_start(box)
            case "funnel":
                return self.funnels.next_start(box, archive, rng)
            case "remote":
                return starts.remote(box, archive, rng)
            case "hop":
                return starts.hop(box, archive, rng)
        return starts.cross(box, archive, rng)
