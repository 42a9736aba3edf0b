"""What is sought: a best value, several optima, a fit or a front; and how its numbers are read.

A fit's function returns a row of residuals for each point, and a front's a row of objectives. The
goal puts those in their fields of `Values`, and works out the one value `f` that goes with them.
"""

import functools
import itertools
import math
import reprlib
from collections.abc import Mapping
from typing import Any, Literal

import attrs
import numpy as np

from diffolve import limits
from diffolve.authoring import FitSettings, Floats
from diffolve.authoring.fit import LossName
from diffolve.config.values import convert
from diffolve.errors import ConfigError
from diffolve.space.evaluation import Evaluation
from diffolve.space.labelled import in_order, labelled
from diffolve.space.residuals import ResidualReader
from diffolve.space.returns import as_floats
from diffolve.space.values import Values, labels
from diffolve.space.weights import checked_sigma

_DIRECTIONS = Literal["min", "max"]


@attrs.frozen
class Goal:
    """What a run seeks. By default, that is the least value of one objective.

    Each field has the name of the user's argument, of a field of `Problem`, and of a key in a
    checkpoint. A checkpoint that lacks a field gets its default.
    """

    maximize: bool = False
    residuals: bool = False
    noisy: bool = False
    optima: bool = False
    objectives: tuple[tuple[str, str], ...] = ()
    """For a front: each one's name, and "min" or "max"."""
    size: int = 0
    """The most points of that front, or the most optima."""
    within: float | None = None
    """How much worse than the best a reported optimum may be."""
    likelihood: bool = False
    sigma: Floats | None = attrs.field(default=None, eq=False)
    absolute_sigma: bool = False
    loss: LossName = "linear"
    f_scale: float = 1.0

    @classmethod
    def read(
        cls,
        objectives: Any = None,
        size: Any = None,
        *,
        within: Any = None,
        sigma: Any = None,
        absolute_sigma: Any = False,
        loss: Any = "linear",
        f_scale: Any = 1.0,
        **flags: Any,
    ) -> "Goal":
        """The goal that the user's arguments ask for, once they are checked."""
        flags = {name: convert(value, bool, name) for name, value in flags.items()}
        if within is not None:
            flags["optima"] = True
        chosen = [name for name, value in flags.items() if value]
        if objectives is not None:
            chosen.insert(0, "objectives")
        for first, second in itertools.combinations(chosen, 2):
            if {first, second} not in ({"maximize", "noisy"}, {"maximize", "optima"}):
                raise ConfigError(f"{first} cannot be combined with {second}")
        options = _fit_options("residuals" in chosen, sigma, absolute_sigma, loss, f_scale)
        if objectives is not None:
            return cls(size=_size(size, 2, limits.MAX_FRONT), objectives=_objectives(objectives))
        if "optima" in chosen:
            return cls(**flags, size=_size(size, 1, limits.MAX_OPTIMA), within=_within(within))
        if size is not None:
            raise ConfigError("size limits a list of points, so it needs objectives or optima")
        return cls(**flags, **options)

    def arguments(self) -> dict[str, Any]:
        """The arguments of `read`, with None for what was not given."""
        named = [[*pair] for pair in self.objectives] or None
        return attrs.asdict(self, recurse=False) | {"objectives": named, "size": self.size or None}

    def fit_options(self) -> dict[str, Any]:
        """The options of a fit of residuals that differ from their defaults."""
        changed = {
            "sigma": self.sigma is not None,
            "absolute_sigma": self.absolute_sigma,
            "loss": self.loss != "linear",
            "f_scale": self.f_scale != 1,
        }
        return {name: getattr(self, name) for name in changed if changed[name]}

    @property
    def fit(self) -> FitSettings | None:
        """The settings of a fit as components see them, or None for any other goal."""
        if not (self.residuals or self.likelihood):
            return None
        return FitSettings(self.likelihood, self.absolute_sigma, self.loss, self.f_scale)

    @functools.cached_property
    def residual_reader(self) -> ResidualReader:
        assert self.fit is not None
        return ResidualReader(self.fit, self.sigma)

    @property
    def name(self) -> str | None:
        """The entry point in `diffolve.goals` that names the parts which this goal needs."""
        kinds = {
            "front": self.objectives,
            "fit": self.residuals,
            "likelihood": self.likelihood,
            "noisy": self.noisy,
            "optima": self.optima,
        }
        return next((name for name, chosen in kinds.items() if chosen), None)

    @property
    def sign(self) -> float:
        """The factor between the user's value and the one that is minimized."""
        return -1.0 if self.maximize else 1.0

    @property
    def worst(self) -> float:
        """The value of a point at which the objective must not be called."""
        return -math.inf if self.maximize else math.inf

    @property
    def has_rows(self) -> bool:
        """Whether the function returns a row of numbers for each point."""
        return self.residuals or bool(self.objectives)

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of a front's objectives."""
        return tuple(name for name, _ in self.objectives)

    @functools.cached_property
    def signs(self) -> tuple[float, ...]:
        """For each of a front's objectives, the factor that makes it one to minimize."""
        return tuple(-1.0 if direction == "max" else 1.0 for _, direction in self.objectives)

    def split(self, returned: Any, n: int | None = None) -> tuple[Any, Floats | None]:
        """Split what a fit's or a front's function returned for n points, or else for one.

        The first part is what a plain objective would have returned: a fit's loss, or
        a front's first objective, or inf if any is infinite. The second is the (n, m) residuals
        or objectives, or None where a mere NaN marks failed points.
        """
        if isinstance(returned, Evaluation):
            value, table = self.split(returned.value, n)
            return attrs.evolve(returned, value=value), table
        if self.residuals:
            return self.residual_reader.split(returned, n)
        table, batch = self._objectives(returned, n), () if n is None else (n,)
        if table.shape == batch and np.isnan(table).all():
            return table, None
        if table.shape != (wanted := (*batch, len(self.objectives))):
            hint = ", or a tuple with an array for each objective" if batch else ""
            raise ValueError(f"the function returned shape {table.shape}; expected {wanted}{hint}")
        table = table.reshape(n or 1, -1)
        f = np.where(np.isfinite(table).all(axis=1), table[:, 0], abs(table).max(axis=1))
        return f.item() if n is None else f, table

    def joined(self, values: Values, table: Floats | None) -> Values:
        """The values with the rows that `split` took from them, as residuals or objectives."""
        if self.residuals:
            return values.having(residuals=table)
        return self.checked_front(values.having(objectives=table))

    def checked_front(self, values: Values) -> Values:
        """The values of a front, with objectives of NaN if all the points failed."""
        if clash := {*labels(values.names)}.intersection(self.labels):
            raise ValueError(f"{clash.pop()!r} names both an objective and a constraint")
        if values.objectives is None:
            return values.having(objectives=np.full((len(values.f), len(self.objectives)), np.nan))
        return values

    def in_order(self, given: Any, what: str, batch: bool = False) -> Any:
        """Labelled objectives as a tuple in this goal's order, and anything else as it is.

        Objectives that have no names of their own also take a Series or the like by position.
        """
        if batch and isinstance(given, list):
            return [self.in_order(row, what) for row in given]
        found = labelled(given, what, batch)
        if not isinstance(found, Mapping):
            return given
        unnamed = all(name == f"f{i}" for i, name in enumerate(self.labels))
        if unnamed and found is not given and found.keys() != {*self.labels}:
            return tuple(found.values())
        return in_order(found, self.labels, what)

    def _objectives(self, returned: Any, n: int | None) -> Floats:
        returned = self.in_order(returned, "what the function returned", n is not None)
        table = as_floats(returned, "the function returned", "a number for each objective")
        # A tuple has an item for each objective, also where those are arrays.
        return table.T if n is not None and isinstance(returned, tuple) else table


def _size(given: Any, least: int, most: int) -> int:
    size: int = convert(100 if given is None else given, int, "size")
    if not least <= size <= most:
        raise ConfigError(f"size must be from {least} to {most:,}, got {size}")
    return size


def _within(given: Any) -> float | None:
    within: float | None = convert(given, float | None, "within")
    if within is not None and not 0 <= within < math.inf:
        raise ConfigError(f"within must be a finite number of 0 or more, got {within}")
    return within


def _fit_options(
    of_residuals: bool, sigma: Any, absolute_sigma: Any, loss: Any, f_scale: Any
) -> dict[str, Any]:
    options = {
        "sigma": None if sigma is None else checked_sigma(sigma),
        "absolute_sigma": convert(absolute_sigma, bool, "absolute_sigma"),
        "loss": convert(loss, LossName, "loss"),
        "f_scale": convert(f_scale, float, "f_scale"),
    }
    if not 0 < options["f_scale"] < math.inf:
        raise ConfigError(f"f_scale must be a number above 0, got {f_scale}")
    if given := [name for name in Goal(**options).fit_options() if not of_residuals]:
        raise ConfigError(f"{given[0]} needs a fit whose function returns residuals")
    return options


def _objectives(given: Any) -> tuple[tuple[str, str], ...]:
    given = labelled(given, "objectives")
    many = isinstance(given, Mapping | list | tuple)
    count = len(given) if many else convert(given, int, "objectives")
    if not 2 <= count <= limits.MAX_OBJECTIVES:
        raise ConfigError(f"there must be 2 to {limits.MAX_OBJECTIVES} objectives, got {count}")
    if not isinstance(given, Mapping):
        given = {f"f{i}": each for i, each in enumerate(given if many else ["min"] * count)}
    if not all(isinstance(name, str) and name.strip() for name in given):
        raise ConfigError(f"objectives need text as names, got {reprlib.repr([*given])}")
    return tuple(
        (name, convert(way, _DIRECTIONS, f"objective {name!r}")) for name, way in given.items()
    )
