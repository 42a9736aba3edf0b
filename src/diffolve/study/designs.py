"""The designs that fix their variants beforehand: a grid, one factor at a time, or by name."""

import itertools
import math
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from diffolve.config.config import Config, given_settings
from diffolve.config.names import canonical, match
from diffolve.errors import ConfigError
from diffolve.run.goals import preset_for
from diffolve.space.goal import Goal
from diffolve.study import arguments
from diffolve.study.labels import checked_name, label, level_of
from diffolve.study.layout import VARIANT, Contrast, Level
from diffolve.study.variants import Validator, Variant, VariantMaker


@attrs.frozen(eq=False)
class Factor:
    key: str
    values: Sequence[Any]
    levels: list[Level]
    """The name under which each of `values` appears in the report."""


@attrs.frozen(eq=False)
class Design:
    """The variants of a study, the reference first, and what to compare."""

    factors: dict[str, list[Level]]
    variants: list[Variant]
    contrasts: list[Contrast]

    @property
    def configs(self) -> list[Config]:
        return [each.method for each in self.variants if isinstance(each.method, Config)]


def read_factors(table: Mapping[str, Any]) -> list[Factor]:
    if not isinstance(table, Mapping):
        raise ConfigError(f"factors must be a table of lists, got {reprlib.repr(table)}")
    factors: dict[str, Factor] = {}
    for key, values in arguments.flattened(table, bool):
        if canonical(key) in factors:
            raise ConfigError(f"the factor {key!r} is given twice")
        factors[canonical(key)] = _factor(key, values)
    return list(factors.values())


def _factor(key: str, values: Any) -> Factor:
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if not isinstance(values, list | tuple | range) or not values:
        raise ConfigError(f"the factor {key!r} needs a list of levels, got {reprlib.repr(values)}")
    levels: dict[Level, Any] = {}
    for number, value in enumerate(values, 1):
        level = level_of(value)
        checked_name(label(level), f"a level of {key}")
        if level in levels:
            # Two lambdas, or two files of the same name, are different levels with one name.
            if repr(levels[level]) == repr(value) or not isinstance(level, str):
                raise ConfigError(f"the factor {key!r} has the level {label(level)} twice")
            level = f"{level} #{number}"
        levels[level] = value
    return Factor(key, list(levels.values()), list(levels))


def count_cells(design: str, factors: Sequence[Factor]) -> int:
    sizes = [len(factor.levels) for factor in factors]
    return math.prod(sizes) if design == "grid" else 1 + sum(sizes) - len(sizes)


def cross(design: str, base: Config, factors: Sequence[Factor], validator: Validator) -> Design:
    """The design of a grid, or of one factor at a time, with each variant validated."""
    if design == "grid":
        cells = list(itertools.product(*(range(len(factor.levels)) for factor in factors)))
    else:
        first = (0,) * len(factors)
        cells = [first, *(_moved(first, axis, i) for axis, i in _other_levels(factors))]
    maker = VariantMaker()
    variants = [_variant(maker, base, factors, cell, validator) for cell in cells]
    number = {cell: i for i, cell in enumerate(cells)}
    contrasts = [
        Contrast(
            factor=factors[axis].key,
            level=factors[axis].levels[i],
            reference=factors[axis].levels[0],
            pairs=[[number[c], number[_moved(c, axis, 0)]] for c in cells if c[axis] == i],
        )
        for axis, i in _other_levels(factors)
    ]
    return Design({factor.key: factor.levels for factor in factors}, variants, contrasts)


def _other_levels(factors: Sequence[Factor]) -> list[tuple[int, int]]:
    return [(axis, i) for axis, factor in enumerate(factors) for i in range(1, len(factor.levels))]


def _moved(cell: tuple[int, ...], axis: int, position: int) -> tuple[int, ...]:
    return (*cell[:axis], position, *cell[axis + 1 :])


def _variant(
    maker: VariantMaker,
    base: Config,
    factors: Sequence[Factor],
    cell: tuple[int, ...],
    validator: Validator,
) -> Variant:
    chosen = list(zip(factors, cell, strict=True))
    levels = {factor.key: factor.levels[i] for factor, i in chosen}
    name = ", ".join(f"{key}={label(level)}" for key, level in levels.items()) or "base"
    try:
        config = base.replace({factor.key: factor.values[i] for factor, i in chosen})
        validator.check(config)
    except ConfigError as error:
        raise ConfigError(f"variant {name}: {error}") from None
    return maker.make(validator.completed(config), name, levels)


def named_design(base: Config, table: Mapping[str, Any], validator: Validator) -> Design:
    """The design of named variants, which validates each and compares it with the first."""
    if not isinstance(table, Mapping) or not table:
        raise ConfigError(
            'variants must be a table of names and algorithms, such as jso = { preset = "jso" }; '
            f"got {reprlib.repr(table)}"
        )
    arguments.refuse_above(len(table), arguments.MAX_VARIANTS, "variants")
    configs: dict[str, Config] = {}
    for name, given in table.items():
        checked_name(name, "a variant")
        try:
            configs[name] = _named_config(given, base, configs)
            validator.check(configs[name])
        except ConfigError as error:
            raise ConfigError(f"variant {name!r}: {error}") from None
    maker, (reference, *others) = VariantMaker(), configs
    contrasts = [
        Contrast(factor=VARIANT, level=name, reference=reference, pairs=[[number, 0]])
        for number, name in enumerate(others, 1)
    ]
    variants = [maker.make(validator.completed(each), name, {}) for name, each in configs.items()]
    return Design({}, variants, contrasts)


def _named_config(given: Any, base: Config, earlier: dict[str, Config]) -> Config:
    if isinstance(given, str):
        given = {"preset": given}
    if not isinstance(given, Mapping):
        implied = ("preset", preset_for(Goal.read(objectives=2)))
        _refuse_to_mix([each[0] for each in given_settings(base).items() if each != implied])
        return Config(given)
    changes, keys = dict(given), {canonical(str(key)): key for key in given}
    if "from" in keys:
        name = changes.pop(keys["from"])
        name = name if name in [*earlier] else match(name, earlier, "earlier variant in from")
        return earlier[name].replace(changes)
    if "preset" in keys:
        _refuse_to_mix([key for key in given_settings(base) if key not in ("preset", "stopping")])
    return base.replace(changes)


def _refuse_to_mix(shared: list[str]) -> None:
    """Refuse a whole algorithm as a variant if the base sets parts, which may not be for it."""
    if shared:
        raise ConfigError(
            f"it is an algorithm of its own, but [algorithm] sets {', '.join(shared)}. Move that "
            'into the variants that it is for; one can build on another with from = "NAME"'
        )
