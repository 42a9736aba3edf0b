"""Turns a position on each key of `[space]` into a valid candidate.

A candidate depends on its positions alone. The caches only save time, so a search that is replayed
meets the same candidates.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import attrs

from diffolve.config.config import Config, unchecked_parts
from diffolve.config.values import convert
from diffolve.errors import ConfigError
from diffolve.study.namesakes import Namesakes
from diffolve.study.variants import Validator, Variant, VariantMaker
from diffolve.tune.parameters import Parameter, Range, read_parameters

Draw = Callable[[str, int], float]
"""A function from a key and its number of levels, or 0 for a range, to a position in [0, 1]."""
_MOST_CONTEXTS = 5000


@attrs.frozen
class Candidate:
    """An algorithm in the space. Candidates that resolve to the same algorithm are equal."""

    identity: str
    config: Config = attrs.field(eq=False)
    variant: Variant = attrs.field(eq=False)
    changes: dict[str, Any] = attrs.field(eq=False, factory=dict)
    positions: dict[str, float] = attrs.field(eq=False, factory=dict)
    """The position on each key that applies. A level's position is the middle of its share."""


class AlgorithmSpace:
    def __init__(self, base: Config, table: Mapping[str, Any], validator: Validator) -> None:
        self._base, self._validator = base, validator
        self._parameters = read_parameters(table)
        self._made: dict[tuple[Any, ...], Candidate | str] = {}
        # Numbered now, so that the order in which the search meets them changes nothing.
        self.namesakes = Namesakes()
        self.namesakes.numbers([base.parts, *(each.given for each in self._parameters)])
        try:
            candidate = self._make({})
        except ConfigError as error:
            raise ConfigError(f"algorithm: {error}") from None
        for parameter in self._parameters:
            self._check(parameter)
        self.base = attrs.evolve(candidate, positions=dict(self._positions_of_base()))

    def candidate(self, draw: Draw) -> Candidate | str:
        """The candidate at the drawn positions, or why it is invalid. Only its keys are drawn."""
        changes: dict[str, Any] = {}
        positions, picks = {}, []
        parts = unchecked_parts(self._base, {})
        for parameter in self._parameters:
            key = parameter.key
            try:
                declared = parameter.declaration(parts)
                domain = parameter.domain(declared)
            except ConfigError:
                continue
            if isinstance(domain, Range):
                positions[key] = draw(key, 0)
                changes[key] = pick = domain.at(positions[key])
            else:
                pick = min(int(draw(key, len(domain)) * len(domain)), len(domain) - 1)
                changes[key], positions[key] = domain[pick], (pick + 0.5) / len(domain)
            picks.append((key, pick))
            try:
                parts = unchecked_parts(self._base, changes) if declared.slot else parts
            except ConfigError as error:
                return str(error)
        if (name := tuple(picks)) not in self._made:
            try:
                self._made[name] = self._make(changes)
            except ConfigError as error:
                self._made[name] = str(error)
        made = self._made[name]
        return made if isinstance(made, str) else attrs.evolve(made, positions=positions)

    def _make(self, changes: dict[str, Any]) -> Candidate:
        config = self._validator.completed(self._base.replace(changes))
        self._validator.check(config)
        # With streams of their own, the search's runs are never those of the test.
        variant = VariantMaker("tune", self.namesakes).make(config, "candidate", {})
        return Candidate(variant.info.identity, config, variant, changes)

    def _positions_of_base(self) -> Iterator[tuple[str, float]]:
        """The base's positions, where it lies in the space, for new candidates to start from."""
        parts = unchecked_parts(self._base, {})
        for parameter in self._parameters:
            with contextlib.suppress(ConfigError):
                declared = parameter.declaration(parts)
                domain = parameter.domain(declared)
                if isinstance(domain, Range) and isinstance(declared.value, Real):
                    yield parameter.key, domain.position(float(declared.value))
                for i, level in enumerate(levels := domain if isinstance(domain, list) else []):
                    with contextlib.suppress(ConfigError):
                        if self._base.replace({parameter.key: level}) == self._base:
                            yield parameter.key, (i + 0.5) / len(levels)

    def _check(self, parameter: Parameter) -> None:
        """Refuse a key or a level that no choice of parts admits, as it must be a mistake."""
        above = [
            each
            for each in self._parameters[: self._parameters.index(parameter)]
            if each.path[0] in ("preset", parameter.path[0])
            and len(each.path) < len(parameter.path)
        ]
        for level in parameter.given if isinstance(parameter.given, list) else [attrs.NOTHING]:
            faults = []
            for changes in itertools.islice(self._contexts(above, {}), _MOST_CONTEXTS):
                if (fault := self._fault(parameter, level, changes)) is None:
                    break
                faults.append(fault)
            else:
                _, cause = max(faults or [(0, "no level of the keys above it is valid")])
                raise ConfigError(f"{parameter.key} in [space] suits no candidate: {cause}")

    def _fault(
        self, parameter: Parameter, level: Any, changes: dict[str, Any]
    ) -> tuple[float, str] | None:
        """Why the parts refuse a level, after a score that is higher for a nearer miss; or None."""
        found = False
        try:
            declared, found = parameter.declaration(unchecked_parts(self._base, changes)), True
            if level is attrs.NOTHING:
                parameter.domain(declared)
            elif declared.slot:
                unchecked_parts(self._base, changes | {parameter.key: level})
            else:
                convert(level, declared.kind, "a level")
        except ConfigError as error:
            return found + ("Did you mean" in str(error)) / 2, str(error)
        return None

    def _contexts(
        self, parameters: Sequence[Parameter], changes: dict[str, Any]
    ) -> Iterator[dict[str, Any]]:
        """Each way in which these keys can choose parts."""
        try:
            parts = unchecked_parts(self._base, changes)
        except ConfigError:
            return
        if not parameters:
            yield changes
            return
        first, *rest = parameters
        choices: list[dict[str, Any]] = [{}]
        with contextlib.suppress(ConfigError):
            if (declared := first.declaration(parts)).slot:
                domain = first.domain(declared)
                levels = [domain.at(0)] if isinstance(domain, Range) else domain
                choices = [{first.key: level} for level in levels]
        for choice in choices:
            yield from self._contexts(rest, changes | choice)
