"""A mutation for diffolve."""

from diffolve import Donors, Floats, PerTrial, Rows, Run, component, hookimpl, option


@component
class Starter:
    """v = base + F·(r1 - r2), where the base is the best of a few random members."""

    rivals: int = option(2, within="[1, 100]", doc="Members that compete to be the base")

    @property
    def min_population(self) -> int:
        return self.rivals + 3  # with r1, r2 and the target

    @hookimpl
    def mutate(self, run: Run, targets: Rows, F: PerTrial, donors: Donors) -> Floats:
        """Return one mutant for each target, as (n, d). Mutants may leave the box."""
        x, key = run.population.x, run.population.key
        rows = donors.draw(self.rivals + 2)  # from each target's neighbourhood
        r1, r2, rivals = rows[0], rows[1], rows[2:]
        base = rivals[key[rivals].argmin(axis=0), range(len(targets))]
        mutants: Floats = x[base] + F * (x[r1] - x[r2])
        return mutants
