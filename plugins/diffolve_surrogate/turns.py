"""Chooses the next point. Three kinds of turn take their candidates from different regions.

Most turns search the whole box. Some try another value of a choice, since a model that
has seen a value fail once would never return to it. Late, some refine only the real variables.
"""

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Floats, Run
from diffolve_surrogate.candidates import Region, any_new_point
from diffolve_surrogate.history import History, are_new, features, identities
from diffolve_surrogate.promise import Promise

_MOST_MODELLED, _BEST_MODELLED = 100, 66  # points
_REFIT_AFTER = 1.04  # the growth of the evaluations
_STARTS = 6  # of the best points
_OTHER_VALUES = 2  # with only one, hopeless values would get as many turns as the rest
_LATE = 0.7  # of the surrogate's evaluations
_OTHER_CHOICE_EVERY, _REFINE_EVERY = 3, 2  # turns
_NARROWEST = 1e-6  # in box widths


@attrs.define(eq=False)
class Turns:
    """Chooses points, and remembers those that are on their way."""

    pending: Floats
    """The points that were made, oldest first. Each choice drops those that have come back."""
    settings: dict[str, Floats] = attrs.Factory(dict)
    """The settings of each model at its latest fit."""
    fitted_at: int = 0
    count: int = 0
    exhausted: bool = False
    """Whether it has found no new point, as in a small discrete space."""

    def next_point(
        self, run: Run, history: History, progress: float, rng: Generator
    ) -> Floats | None:
        """A point that is neither evaluated nor pending, or None if there is none."""
        taken, x = self._taken(run, history), None
        self.count += 1
        if history.has_slope():
            special = None
            if progress > _LATE and self.count % _REFINE_EVERY == 0:
                special = self._real_variables(run, history)
            elif self.count % _OTHER_CHOICE_EVERY == 0:
                special = self._other_choice(run, history, rng)
            x = (special or self._whole_box(run, history)).most_promising(run, taken, rng)
        if x is None and (x := any_new_point(run, taken, rng)) is None:
            self.exhausted = True
            return None
        self.pending = np.vstack([self.pending, x])
        return x

    def without_repeats(self, run: Run, history: History, x: Floats, rng: Generator) -> Floats:
        """Another part's points, with a random new one in place of each repeat, if any is left."""
        x, taken = x.copy(), self._taken(run, history)
        for row, identity in enumerate(identities(features(run, x))):
            if identity in taken:
                if (new := any_new_point(run, taken, rng)) is None:
                    break
                x[row], identity = new, identities(features(run, new[None]))[0]
            taken.add(identity)
        self.pending = np.vstack([self.pending, x])
        return x

    def _taken(self, run: Run, history: History) -> set[bytes]:
        """The identities of all evaluated and pending points."""
        evaluated, pending = history.identities(run), features(run, self.pending)
        self.pending = self.pending[are_new(pending, evaluated)]
        return evaluated.union(identities(pending))

    def _whole_box(self, run: Run, history: History) -> Region:
        starts = history.x[:_STARTS]
        return Region(self._overview(run, history), starts, run.box.width > 0, run.lower, run.upper)

    def _other_choice(self, run: Run, history: History, rng: Generator) -> Region | None:
        """The points in which one choice has one of two values that the best point does not."""
        box, x = run.box, run.box.snap(history.x)
        present = ~np.isnan(run.units.decode(x[:1])[0])
        if not len(choices := np.flatnonzero(box.unordered & present & (box.width > 1))):
            return None
        column, changed = rng.choice(choices), x[:1].repeat(_OTHER_VALUES, axis=0)
        changed[:, column] += rng.integers(1, box.width[column], _OTHER_VALUES)
        changed = box.round_the_ring(changed)
        starts = np.vstack([changed, *(x[x[:, column] == each][:2] for each in changed[:, column])])
        free = (box.width > 0) & (np.arange(run.dim) != column)
        return Region(self._overview(run, history), starts, free, run.lower, run.upper)

    def _real_variables(self, run: Run, history: History) -> Region | None:
        """The best point with other real values.

        Once enough points share its discrete values, the nearest get a model of their own. That
        shrinks with them, and so resolves differences that a model of the whole box cannot.
        """
        best, unit = history.x[:1], features(run, history.x)
        real = run.box.smooth & ~np.isnan(run.units.decode(best)[0])
        if not (count := np.count_nonzero(real)):
            return None
        alike = np.flatnonzero((unit == unit[0])[:, ~real].all(axis=1))
        if len(alike) <= 2 * count:
            return Region(self._overview(run, history), best, real, run.lower, run.upper)
        distances = np.square(unit[alike] - unit[0]).sum(axis=1)
        rows = np.sort(alike[distances.argsort(kind="stable")[: 3 * count + 2]])
        width = max(2 * float(abs(unit[rows] - unit[0]).max()), _NARROWEST)
        promise = Promise.of(run, history, rows, self.pending, {}, True, unit[0], width)
        reach = width * run.box.width * real
        lower, upper = np.clip([best[0] - reach, best[0] + reach], run.lower, run.upper)
        return Region(promise, best, real, lower, upper)

    def _overview(self, run: Run, history: History) -> Promise:
        """The promise by a model of the best points, and of some from all the other ranks."""
        rows = np.arange(n := len(history.f))
        if n > _MOST_MODELLED:
            others = np.linspace(_BEST_MODELLED, n - 1, _MOST_MODELLED - _BEST_MODELLED)
            rows = np.append(rows[:_BEST_MODELLED], others.astype(int))
        if refit := run.nfev >= _REFIT_AFTER * self.fitted_at:
            self.fitted_at = run.nfev
        return Promise.of(run, history, rows, self.pending, self.settings, refit)
