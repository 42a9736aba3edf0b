"""Mutations for a population that is spread along a front."""

import numpy as np
from numpy.random import Generator

import diffolve
from diffolve import Donors, Floats, PerTrial, Points, Rows, Run, component, hookimpl, option
from diffolve_pareto.scaling import differences, scaled


@component
class Neighbours:
    """v = r1 + F·(r2 - r3), from the members nearest to the target (after Li and Zhang 2009).

    Distance is measured in the objectives, as shares of the members' range. Members far apart on a
    front differ too much for their difference to be a useful step.
    """

    count: int = option(20, within="[3, inf)", doc="Members to draw from")

    @hookimpl
    def mutate(self, run: Run, targets: Rows, F: PerTrial, rng: Generator) -> Floats:
        members, trials = run.population, diffolve.all_rows(len(targets))
        objectives = members.objectives if run.objectives > 1 else members.f[:, None]
        valued = objectives.compress(np.isfinite(objectives[:, 0]), 0)
        z = scaled(objectives, valued) if len(valued) else np.zeros_like(objectives)
        distances = np.concatenate([(each**2).sum(axis=0) for each in differences(z[targets], z)])
        distances[trials, targets] = -1  # first, even where other members equal it
        near = min(self.count + 1, len(members))
        places = diffolve.distinct_donors(rng, near, np.zeros(len(trials), np.intp), 3)
        donors = distances.argsort(axis=1, kind="stable")[trials, places]
        return diffolve.add_differences(members.x[donors[0]], members.x, donors[1:], F, run.box)


@component
class Polynomial:
    """v = x + δ·width, where δ has a density ∝ (1 - |δ|)^index on (-1, 1) (Deb and Goyal 1996).

    It needs no differences, so it can free a variable in which all members agree. With CR = 0, a
    trial changes one variable. An integer or a choice goes at least a whole step.
    """

    index: float = option(20.0, within="[0, 1e6]", doc="The greater, the shorter the steps")

    @hookimpl
    def mutate(self, run: Run, parents: Points, donors: Donors, rng: Generator) -> Floats:
        # It needs no donors. Naming them says that it suits any neighbourhood.
        u = rng.uniform(-1, 1, parents.x.shape)
        lengths = (1 - abs(u) ** (1 / (self.index + 1))) * run.box.width
        return parents.x + np.copysign(np.maximum(lengths, run.box.integers), u)
