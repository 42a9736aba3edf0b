"""Crossovers other than the binomial one."""

from typing import ClassVar

import numpy as np
from numpy.random import Generator

import diffolve
from diffolve import Floats, PerTrial, Points, Run, component, hookimpl


@component
class Exponential:
    """From a random start, take mutant coordinates cyclically: one, and more while U < CR."""

    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def crossover(self, parents: Points, mutants: Floats, CR: PerTrial, rng: Generator) -> Floats:
        n, d = mutants.shape
        steps_from_start = (np.arange(d) - diffolve.random_rows(rng, d, n)[:, None]) % d
        # The run reaches k steps past its start with chance CR**k, so one draw decides its length.
        return np.where(rng.random((n, 1)) < CR**steps_from_start, mutants, parents.x)


@component
class Arithmetic:
    """u = x + U·(v - x), with one U for each trial (Price et al. 2005). It does not use CR.

    In a choice or a periodic variable it goes the shorter way round, so as to favour no value.
    """

    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def crossover(self, run: Run, parents: Points, mutants: Floats, rng: Generator) -> Floats:
        box, shares, steps = run.box, rng.random((len(mutants), 1)), mutants - parents.x
        trials = parents.x + shares * steps
        if box.ring.any():
            turns = steps / box.unit
            round_the_ring = box.to_unit(parents.x) + shares * (turns - turns.round())
            trials = np.where(box.ring, box.from_unit(round_the_ring % 1), trials)
        return box.clip(trials)


@component
class NoCrossover:
    """u = v: the mutant is the trial. It does not use CR."""

    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def crossover(self, mutants: Floats) -> Floats:
        return mutants
