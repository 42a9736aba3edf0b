"""First populations other than a uniform sample."""

import numpy as np
from numpy.random import Generator

from diffolve import ConfigError, Floats, Run, component, hookimpl, option

# Halton's scrambling tables grow with the square of the number of variables.
_MOST_HALTON_VARIABLES = 1000


def _seed(rng: Generator) -> int:
    # SciPy would spawn from a generator, which leaves no trace in the state that is saved.
    return int(rng.integers(2**63))


def _refuse_above(run: Run, most: int) -> None:
    if run.dim > most:
        raise ConfigError(
            f"it serves at most {most:,} variables, and there are {run.dim:,}; "
            "latin-hypercube has no such limit"
        )


@component
class LatinHypercube:
    """Each variable's range is cut into N equal strata, with one point in each (McKay 1979)."""

    @hookimpl
    def initialize(self, run: Run, size: int, rng: Generator) -> Floats:
        # Not from scipy.stats, which takes longer to import than many whole runs do.
        strata = rng.permuted(np.tile(np.arange(size)[:, None], run.dim), axis=0)
        return run.box.from_unit((strata + rng.random(strata.shape)) / size)


@component
class Sobol:
    """The first N points of a scrambled Sobol sequence (Sobol 1967), for up to 21,201 variables.

    They are most even when N is a power of two.
    """

    @hookimpl
    def initialize(self, run: Run, size: int, rng: Generator) -> Floats:
        from scipy.stats import qmc

        _refuse_above(run, qmc.Sobol.MAXDIM)
        sequence = qmc.Sobol(run.dim, rng=_seed(rng))
        return run.box.from_unit(sequence.random_base2((size - 1).bit_length())[:size])


@component
class Halton:
    """The first N points of a scrambled Halton sequence (Halton 1960); up to 1,000 variables."""

    @hookimpl
    def initialize(self, run: Run, size: int, rng: Generator) -> Floats:
        from scipy.stats import qmc

        _refuse_above(run, _MOST_HALTON_VARIABLES)
        return run.box.from_unit(qmc.Halton(run.dim, rng=_seed(rng)).random(size))


@component
class Gaussian:
    """Each coordinate is Normal(centre, deviation·width), truncated to the box.

    A choice has no centre, so it is uniform.
    """

    deviation: float = option(1 / 6, within="(0, 1]", doc="As a share of the box's width")

    @hookimpl
    def initialize(self, run: Run, size: int, rng: Generator) -> Floats:
        shares = rng.normal(0.5, self.deviation, size * run.dim)
        outside = np.flatnonzero(abs(shares - 0.5) > 0.5)
        while len(outside):
            shares[outside] = rng.normal(0.5, self.deviation, len(outside))
            outside = outside[abs(shares[outside] - 0.5) > 0.5]
        points, ring = shares.reshape(size, run.dim), run.box.ring
        points[:, ring] = rng.random((size, np.count_nonzero(ring)))
        return run.box.from_unit(points)


@component
class Opposition:
    """N uniform points and their opposites l + u - x; the best N stay (Rahnamayan et al. 2008)."""

    @hookimpl
    def initialize(self, run: Run, size: int, rng: Generator) -> Floats:
        shares = rng.random((size, run.dim))
        return run.box.from_unit(np.concatenate([shares, 1 - shares]))
