"""Brings a neighbourhood to the mutations, and refuses the two where they do not fit each other."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from numpy.random import Generator

from diffolve.authoring import Donors, Rows, Run
from diffolve.authoring.donors import GroupedDonors, ListedDonors
from diffolve.engine import checks
from diffolve.engine.hook import Hook
from diffolve.errors import ConfigError

if TYPE_CHECKING:
    from diffolve.engine.dispatch import Dispatcher

DonorSource = Callable[[Run, Rows, Generator], Donors]


def donors_within(neighbourhood: Hook) -> DonorSource:
    """A function that asks `choose_neighbours`, and makes the donors that its answer allows."""

    def donors(run: Run, targets: Rows, rng: Generator) -> Donors:
        if (answer := neighbourhood.call(run, targets)) is None:
            return Donors(run, targets, rng)
        answer = checks.neighbours(neighbourhood, answer, targets, len(run.population))
        return (GroupedDonors if answer.ndim == 1 else ListedDonors)(run, targets, rng, answer)

    return donors


def members_for_mutations(hooks: "Dispatcher") -> int:
    """The fewest members with which each target has as many neighbours as the mutations need."""
    if not hooks.restricts_donors:
        return 0
    members = 0
    for number, (part, component) in enumerate(zip(hooks.parts, hooks.components, strict=True)):
        if part.slot != "mutation":
            continue
        takes_donors = "donors" in (hooks.parameters(number, "mutate") or ())
        if not takes_donors or getattr(component, "whole_population", False):
            reason = (
                "draws from the whole population"
                if takes_donors
                else "does not take the hook parameter `donors`"
            )
            raise ConfigError(
                f"{part.label} {reason}, so it would ignore the "
                f"{hooks.choose_neighbours.providers}. Choose another mutation, or leave the "
                "neighbourhood out."
            )
        if (count := checks.min_population(part, component) - 1) > 0:
            try:
                answer = hooks.members_for_donors.call(count)
            except ConfigError as error:
                raise ConfigError(f"{part.label} draws {count} donors; {error}") from None
            if answer is not None:
                members = max(members, checks.count(hooks.members_for_donors, answer))
    return members
