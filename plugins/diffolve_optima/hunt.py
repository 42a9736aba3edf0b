"""One hunt for a minimum, from its start to its place in the archive.

Its stages follow each other in `_next_stage`, and any of them may end the hunt early.
"""

import math

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Floats, Points, Run
from diffolve_auto import usual_size
from diffolve_optima.archive import Archive, Minimum
from diffolve_optima.distinct import SHARES, Comparison
from diffolve_optima.inspection import Inspection
from diffolve_optima.local import Descent, Evolution, IntegerWalk, has_whole_variables
from diffolve_optima.spots import RESOLUTION, Spot, between, distance

_RETURNED = 1e-3  # the share left of its distance from the start
_MOST_INSPECTIONS = 5


@attrs.define(eq=False)
class Screening:
    """A rough hill-valley test of a start, which spares a search in a known basin."""

    spot: Spot
    known: Floats
    search: Evolution | Descent
    is_new: bool = False
    done: bool = False

    def ask(self, run: Run, rng: Generator) -> Floats:
        return np.vstack([self.spot.x, between(run.box, self.spot.x, self.known, SHARES[:4])])

    def tell(self, run: Run, points: Points, bar: float) -> None:
        f, violation = points.f, points.violation
        hills = (violation[1:] > violation[0]) | ((violation[1:] == violation[0]) & (f[1:] > f[0]))
        self.is_new, self.done = bool(hills.reshape(-1, 4).any(axis=1).all()), True


@attrs.define(eq=False)
class Hunt:
    kind: str
    start: Floats
    stage: Screening | Evolution | Descent | IntegerWalk | Inspection | Comparison | None
    end: Spot | None = None
    """Where its latest local search ended."""
    evolved: bool = False
    inspections: int = 0
    succeeded: bool = False

    def tell(self, run: Run, points: Points, archive: Archive) -> None:
        stage = self.stage
        assert stage is not None
        stage.tell(run, points, archive.bar)
        if self._has_returned(run, archive):
            self.stage = None
        elif stage.done:
            self.stage = self._next_stage(run, archive)

    def _has_returned(self, run: Run, archive: Archive) -> bool:
        """Whether its search is merely closing in on a known minimum."""
        stage = self.stage
        if isinstance(stage, Descent) and (
            stage.done or len(stage.newton.gains) and not stage.newton.line
        ):
            radius = _RETURNED * distance(run.box, self.start, stage.newton.x)
        elif (
            isinstance(stage, Evolution)
            and stage.strategy.generation % 4 == 0
            and stage.strategy.widest < 1e-3
        ):
            radius = stage.strategy.widest * stage.strategy.reach
        else:
            return False
        spot = stage.spot
        return any(
            distance(run.box, known.x, spot.x) < max(radius, RESOLUTION) and known.f <= spot.f
            for known in archive.nearest(run.box, spot.x, 1)
        )

    def _next_stage(
        self, run: Run, archive: Archive
    ) -> Evolution | Descent | IntegerWalk | Inspection | Comparison | None:
        box, stage = run.box, self.stage
        match stage:
            case Screening():
                return stage.search if stage.is_new else None
            case Evolution():
                self.end, self.evolved = stage.spot, True
                if stage.hopeless:
                    return None
                return Descent.starting_at(box, stage.spot.x, stage.strategy.widest)
            case Descent() | IntegerWalk():
                if self.end is None or stage.spot.rank <= self.end.rank:
                    self.end = stage.spot
                if isinstance(stage, Descent) and stage.hopeless:
                    return None
                if isinstance(stage, Descent) and has_whole_variables(box):
                    return IntegerWalk(self.end)
                if self.end.violation or self.end.f > archive.bar:
                    return None
                if not len(box.smooth_rows):
                    return self._compare(
                        run, archive, Comparison(Minimum(self.end.x, self.end.f, 0.0, False))
                    )
                self.inspections += 1
                return (
                    Inspection.of(box, self.end) if self.inspections <= _MOST_INSPECTIONS else None
                )
            case Inspection():
                spot = stage.lower or stage.spot
                if not stage.is_smooth and not self.evolved or stage.lower and self.inspections > 1:
                    size = usual_size(int(np.count_nonzero(box.width)))
                    return Evolution.around(box, spot, stage.reach / 10, size)
                if stage.lower:
                    return Descent.starting_at(box, spot.x, stage.reach)
                margin = max(stage.margin, 4 * math.ulp(spot.f))
                return self._compare(
                    run, archive, Comparison(Minimum(spot.x, spot.f, margin, stage.is_flat))
                )
        assert isinstance(stage, Comparison)
        return self._compare(run, archive, stage)

    def _compare(self, run: Run, archive: Archive, comparison: Comparison) -> Comparison | None:
        comparison.choose_rivals(run, archive)
        if not comparison.done:
            return comparison
        same = comparison.same
        best = min([*same, comparison.new], key=lambda each: each.f)
        best.valley |= comparison.new.valley and best.is_level_with(comparison.new)
        if best is comparison.new or best in archive.minima:
            number = best.number
            archive.add(best, [each.number for each in same])
            if number >= 0:
                best.number = number
        self.succeeded = not same and best.f <= archive.bar
        return None
