"""The path design: from the base to a target, one part at a time, the greatest gain first."""

import contextlib
import itertools
from collections.abc import Callable, Sequence

from diffolve.config.config import Config
from diffolve.config.parts import Part
from diffolve.errors import ConfigError
from diffolve.hookspecs import LIST_SLOTS, SLOTS
from diffolve.study.designs import Design
from diffolve.study.labels import label
from diffolve.study.layout import WHOLE_PATH, Contrast, Level
from diffolve.study.namesakes import Namesakes
from diffolve.study.variants import Validator, Variant, VariantMaker, parts_of, recipe_of

Chooser = Callable[[Sequence[Variant]], int]
"""Gives the position of the best among some variants."""


def differences(base: Config, target: Config) -> dict[str, list[Level]]:
    """For each slot in which they differ, the names of the base's parts and of the target's."""
    namesakes = Namesakes()

    def content(parts: list[Part]) -> tuple[str, list[int]]:
        return recipe_of([part.to_dict() for part in parts]), namesakes.numbers(parts)

    ends = {slot: [parts_of(slot, end) for end in (base, target)] for slot in SLOTS}
    return {
        slot: [" + ".join(map(label, parts)) or "none" for parts in (before, after)]
        for slot, (before, after) in ends.items()
        if content(before) != content(after)
    }


class Route:
    """Every valid mixture of the parts of two algorithms, through which a path may lead."""

    def __init__(
        self, base: Config, target: Config, validator: Validator, namesakes: Namesakes
    ) -> None:
        base, target = map(validator.completed, (base, target))
        self.base, self.target, self._namesakes = base, target, namesakes
        # Numbered now, so that the order of the steps changes nothing.
        namesakes.numbers([base.parts, target.parts])
        self._levels = differences(base, target)
        self.slots = list(self._levels)
        if not self.slots:
            raise ConfigError("the target is the same algorithm as the base")
        for name, end in (("algorithm", base), ("target", target)):
            try:
                validator.check(end)
            except ConfigError as error:
                raise ConfigError(f"{name}: {error}") from None
        # Backwards, so that only mixtures from which the target can be reached are kept.
        self._configs = {frozenset(self.slots): target}
        for size in reversed(range(len(self.slots))):
            for taken in map(frozenset, itertools.combinations(self.slots, size)):
                if self._next_slots(taken):
                    with contextlib.suppress(ConfigError):
                        config = _config_of(
                            {s: parts_of(s, target if s in taken else base) for s in SLOTS}
                        )
                        validator.check(config)
                        self._configs[taken] = config
        if frozenset() not in self._configs:
            raise ConfigError(
                "no path leads to the target one part at a time: in every order of "
                f"{', '.join(self.slots)}, some mixture of parts is invalid"
            )

    @property
    def configs(self) -> list[Config]:
        return [self.base, self.target]

    @property
    def most_variants(self) -> int:
        """The most variants that a walk runs: the steps, and the candidates of all but the last."""
        steps = len(self.slots)
        return steps * (steps + 1) // 2 + steps

    def walk(self, choose: Chooser) -> Design:
        """Find the path, with `choose` picking each step among its candidates.

        The candidates have seeds of their own, and their runs are used for nothing else. A winner
        among them is partly lucky, so its own runs would overstate its gain.
        """
        search, fresh = (VariantMaker(purpose, self._namesakes) for purpose in ("search", ""))
        order: list[str] = []
        variants = [self._variant(fresh, order)]
        while slots := self._next_slots(frozenset(order)):
            candidates = [self._variant(search, [*order, slot]) for slot in slots]
            order.append(slots[choose(candidates) if len(slots) > 1 else 0])
            variants.append(self._variant(fresh, order))
        factors = {slot: self._levels[slot] for slot in order}
        contrasts = [
            Contrast(factor=slot, level=after, reference=before, pairs=[[step + 1, step]])
            for step, (slot, (before, after)) in enumerate(factors.items())
        ]
        if len(order) > 1:
            ends = [[len(order), 0]]
            contrasts += [Contrast(factor=WHOLE_PATH, level="target", reference="base", pairs=ends)]
        return Design(factors, variants, contrasts)

    def _next_slots(self, taken: frozenset[str]) -> list[str]:
        return [s for s in self.slots if s not in taken and taken | {s} in self._configs]

    def _variant(self, maker: VariantMaker, order: list[str]) -> Variant:
        levels = {slot: self._levels[slot][slot in order] for slot in self.slots}
        name = f"step {len(order)}: {order[-1]}" if order else "base"
        return maker.make(self._configs[frozenset(order)], name, levels)


def _config_of(parts: dict[str, list[Part]]) -> Config:
    return Config(
        {slot: found if slot in LIST_SLOTS else found[0] for slot, found in parts.items()}
    )
