"""One hunt for a minimum, from its start to its place in the archive.

The usual stages are a screening, a descent that CMA-ES may precede, a walk over any whole
variables, an inspection and a comparison. Each may end the hunt, whose `stage` is then None.
"""

from typing import TypeAlias

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Box, Floats, Points, Run
from diffolve_auto import usual_size
from diffolve_optima.archive import Archive, Landmarks, Minimum
from diffolve_optima.distinct import SHARES, Comparison, Kick
from diffolve_optima.inspection import Inspection
from diffolve_optima.local import Evolution, IntegerWalk, ShortDescent, neighbours
from diffolve_optima.spots import RESOLUTION, Spot, between, dimension, distance

# A search has returned to a known minimum if it is in a ball round it that has this share of the
# volume of the ball through its start, and at most this share of the radius.
_RETURNED_VOLUME, _RETURNED_RADIUS = 1e-4, 0.2
_NARROW = 0.01  # in box widths; CMA-ES has also returned if it is this narrow, and covers a minimum
_MOST_INSPECTIONS = 6


@attrs.define(eq=False)
class Screening:
    """A rough hill-valley test of a start, which spares a search in a known basin."""

    start: Floats
    known: Floats
    search: Evolution | ShortDescent
    is_new: bool = False
    done: bool = False

    def ask(self, run: Run, rng: Generator) -> Floats:
        return np.vstack([self.start, between(run.box, self.start, self.known, SHARES[:3])])

    def tell(self, run: Run, points: Points, bar: float) -> None:
        start, *others = zip(points.violation.tolist(), points.f.tolist(), strict=True)
        hills = np.reshape([each > start for each in others], (len(self.known), -1))
        self.is_new, self.done = bool(hills.any(axis=1).all()), True


@attrs.define(eq=False)
class ConstraintReading:
    """An evaluation of a new minimum for its constraint values, which the searches do not keep."""

    comparison: Comparison
    done: bool = False

    def ask(self, run: Run, rng: Generator) -> Floats:
        return self.comparison.new.x[None]

    def tell(self, run: Run, points: Points, bar: float) -> None:
        self.comparison.new.constraints = np.append(points.inequalities, points.equalities)
        self.done = True


Stage: TypeAlias = (
    Screening
    | Evolution
    | ShortDescent
    | IntegerWalk
    | Inspection
    | Kick
    | Comparison
    | ConstraintReading
)


@attrs.define(eq=False)
class Hunt:
    """The stages that follow from one start."""

    kind: str
    start: Floats
    stage: Stage | None
    end: Spot | None = None
    """Where its latest local search ended."""
    confirmed: bool = False
    """Whether CMA-ES has shown that end to be a minimum."""
    inspections: int = 0
    succeeded: bool = False

    @property
    def claim(self) -> Spot:
        """The point to which its descent has got, with an infinite value if there is none."""
        spot = self.stage.spot if isinstance(self.stage, ShortDescent) else self.end
        return spot if spot and self.stage and not spot.violation else Spot(self.start)

    def ask(self, run: Run, rng: Generator) -> Floats:
        assert self.stage is not None
        return self.stage.ask(run, rng)

    def tell(
        self, run: Run, points: Points, archive: Archive, marks: Landmarks, bar: float
    ) -> None:
        stage = self.stage
        assert stage is not None
        stage.tell(run, points, bar)
        if isinstance(stage, ShortDescent | Evolution) and self._has_returned(
            run.box, stage, marks
        ):
            self.stage = None
        # A new comparison is `done` until it has been given its rivals.
        while self.stage and self.stage.done:
            self.stage = self._after(self.stage, run, archive, bar)

    def _has_returned(self, box: Box, search: ShortDescent | Evolution, marks: Landmarks) -> bool:
        """Whether the search is merely closing in on a known minimum."""
        if isinstance(search, ShortDescent):
            if search.newton.moved is None and not search.done:
                return False
            reach = RESOLUTION
        elif search.strategy.generation % 4:
            return False
        else:
            widest = search.strategy.widest
            reach = widest * search.strategy.reach if widest < _NARROW else 0.0
        spot = search.spot
        share = min(_RETURNED_VOLUME ** (1 / max(dimension(box), 2)), _RETURNED_RADIUS)
        radius = max(share * distance(box, self.start, spot.x), reach)
        return marks.are_near(box, spot, radius, only_minima=isinstance(search, Evolution))

    def _after(self, stage: Stage, run: Run, archive: Archive, bar: float) -> Stage | None:
        box = run.box
        match stage:
            case Screening():
                return stage.search if stage.is_new else None
            case Evolution():
                self.end, self.confirmed = stage.spot, stage.is_conclusive(box)
                if stage.hopeless:
                    return None
                return ShortDescent.starting_at(box, stage.spot.x, stage.strategy.widest)
            case ShortDescent():
                self.end = min(stage.spot, self.end or stage.spot, key=lambda spot: spot.rank)
                if len(box.smooth_rows) < dimension(box) and len(neighbours(box, self.end.x)):
                    return IntegerWalk(attrs.evolve(self.end, x=box.snap(self.end.x)))
                if stage.hopeless or (stage.converged and self.end.f > bar):
                    return None
                return self._inspect(self.end, box, bar)
            case IntegerWalk():
                self.end = stage.spot
                return self._inspect(stage.spot, box, bar)
            case Inspection():
                return None if stage.hopeless else self._judge(stage, box, bar)
            case Kick():
                return None if stage.is_refuted else Comparison(stage.minimum)
            case ConstraintReading():
                return stage.comparison
            case Comparison():
                if run.constrained and stage.new.constraints is None:
                    return ConstraintReading(stage)
                return self._compare(stage, box, archive)

    def _inspect(self, spot: Spot, box: Box, bar: float) -> Stage | None:
        self.inspections += 1
        if spot.violation or self.inspections > _MOST_INSPECTIONS:
            return None
        if len(box.smooth_rows):
            return Inspection.of(box, spot)
        if spot.f > bar:
            return None
        return Comparison(Minimum(spot.x, spot.f, 0.0, RESOLUTION, False))

    def _judge(self, seen: Inspection, box: Box, bar: float) -> Stage | None:
        spot = seen.lower or seen.spot
        if seen.lower and self.inspections == 1:
            self.confirmed = False
            return ShortDescent.starting_at(box, spot.x, seen.reach)
        if seen.lower or not (seen.is_smooth or self.confirmed):
            size = usual_size(dimension(box))
            return Evolution.around(box, spot, seen.reach, size, to_beat=spot.f - seen.margin)
        if spot.f > bar:
            return None
        return Comparison(seen.minimum()) if seen.is_flat else Kick(seen.minimum())

    def _compare(self, comparison: Comparison, box: Box, archive: Archive) -> Stage | None:
        comparison.go_on(box, archive)
        if not comparison.done:
            return comparison
        self.succeeded = not comparison.same and comparison.new.f < archive.bar
        archive.add(comparison.new, comparison.same)
        return None
