"""`when=`: variables that exist only while others have certain values."""

import contextlib
import graphlib
import itertools
import reprlib
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from diffolve import limits
from diffolve.authoring.arrays import Floats, Mask
from diffolve.config.names import match
from diffolve.errors import ConfigError
from diffolve.space.bounds import blaming
from diffolve.space.kind import Variable
from diffolve.space.scales import ROUNDING, Scale


@attrs.frozen(eq=False)
class Condition:
    """The coordinates `block` are present only where `column` holds one of `numbers`."""

    block: slice
    column: int
    numbers: Floats

    def fails(self, points: Floats) -> Mask:
        """For each of (n, d) decoded points, whether the variable is absent."""
        nearest = self.numbers.searchsorted(found := points[:, self.column])
        return np.not_equal(self.numbers.take(nearest, mode="clip"), found)


def read_conditions(
    variables: dict[str, Variable], blocks: dict[str, slice], scales: dict[str, Scale]
) -> list[Condition]:
    """The variables' conditions, ordered so that an absence passes on to all that depend on it.

    This also rewrites each `when` in `variables` in normal form, as lists in the order of the
    values.
    """
    parents: dict[str, list[str]] = {}
    for name, kind in variables.items():
        if kind.when is not None:
            with blaming(name):
                parents[name] = _parents(kind.when, variables)
    try:
        order = [*graphlib.TopologicalSorter(parents).static_order()]
    except graphlib.CycleError as error:
        cycle = " -> ".join(map(repr, error.args[1]))
        raise ConfigError(f"the conditions of the variables form a cycle: {cycle}") from None
    conditions = []
    for name in filter(parents.__contains__, order):
        when: dict[str, list[Any]] = {}
        for parent, given in sorted((variables[name].when or {}).items()):
            kind = variables[parent]
            with blaming(name):
                numbers = _numbers(parent, kind, scales[parent], given)
            when[parent] = [*map(kind.reader(), numbers[:, 0] if kind.size else numbers)]
            if kind.size:
                conditions.append(Condition(blocks[name], blocks[parent].start, numbers[:, 0]))
        variables[name] = attrs.evolve(variables[name], when=when or None)  # type: ignore[misc]
    return conditions


def _parents(when: Any, variables: Mapping[str, Variable]) -> list[str]:
    if not isinstance(when, Mapping):
        example = '{"kernel": "rbf"}'
        raise ConfigError(f"when must be a mapping such as {example}, got {reprlib.repr(when)}")
    for parent in when.keys() - variables.keys():
        meant = match(parent, variables, "variable in when")
        raise ConfigError(f"the variable {parent!r} in when is spelt {meant!r}")
    return [*when]


def _numbers(name: str, kind: Variable, scale: Scale, given: Any) -> Floats:
    """A row for each different value of the variable `name` that meets the condition."""
    if kind.size and (kind.shape or not scale.discrete):
        raise ConfigError(
            f"when names {name!r}, but can depend only on a single Choice, Integer or number "
            "with a step, or on a constant"
        )
    rows, refusal = [], None
    for value in _alternatives(kind, given):
        try:
            rows.append(kind.read(value))
        except ConfigError as error:
            refusal = error
    # A constant has one of the listed values at most.
    if not rows or (refusal and kind.size):
        raise ConfigError(f"in when, {name!r} {refusal or 'has no values'}")
    numbers = np.array(rows)
    settled, wrong = scale.settled(np.nan_to_num(numbers), ROUNDING)
    wrong |= ~np.isfinite(numbers) | (settled < scale.low) | (settled > scale.high)
    if wrong.any():
        raise ConfigError(f"in when, {name!r} can never be {numbers[wrong][0]:g}")
    return np.unique(settled, axis=0) if kind.size else settled[:1]


def _alternatives(kind: Variable, given: Any) -> list[Any]:
    if isinstance(given, tuple):
        with contextlib.suppress(ConfigError):  # it may be one value of a choice
            kind.read(given)
            return [given]
    if isinstance(given, list | tuple | range | set | frozenset) or getattr(given, "shape", None):
        listed = [*itertools.islice(given, limits.MAX_VARIABLES + 1)]
        if len(listed) > limits.MAX_VARIABLES:
            raise ConfigError(f"when may list at most {limits.MAX_VARIABLES:,} values")
        return listed
    return [given]
