"""A case: one short, real run with the checked component in its slot."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from diffolve import Config, ConfigError, Floats, Integer, Optimizer, Real, Rows, limits
from diffolve.config.parts import Part
from diffolve.engine.dispatch import Dispatcher
from diffolve.engine.neighbours import members_for_mutations
from diffolve.hookspecs import LIST_SLOTS
from diffolve.testing.partners import ALL_PARTNERS

LANDSCAPES: dict[str, Callable[[Floats, int], Floats]] = {
    "a bowl": lambda bowl, nfev: bowl,
    "a bowl below zero": lambda bowl, nfev: bowl - 10,
    "one value everywhere": lambda bowl, nfev: np.zeros_like(bowl),
    "NaN at half of the points": lambda bowl, nfev: np.where(bowl * 1e3 % 1 < 0.5, np.nan, bowl),
    "inf at half of the points": lambda bowl, nfev: np.where(bowl * 1e3 % 1 < 0.5, np.inf, bowl),
    "NaN in the whole first batch": lambda bowl, nfev: bowl if nfev else bowl * np.nan,
    "NaN everywhere": lambda bowl, nfev: bowl * np.nan,
}
"""How the objective's values follow from those of a bowl."""

ONE_VALUE = "needs one value"
"""The words with which a part is refused where there are several objectives."""


class Refused(Exception):
    """The checked component declined a run, or was refused for it. That breaks no rule."""


class Doubt(Exception):
    """A run worked, but showed something that only the component's author can judge."""


@attrs.frozen(kw_only=True)
class Case:
    """The settings of one run of the check. It prints as the "minimal case" of a failure."""

    part: Part
    bounds: tuple[tuple[float, float], ...]
    spare_members: int
    generations: int
    landscape: str
    constrained: bool
    F: float
    CR: float
    seed: int
    integer: bool = False
    periodic: bool = False
    gathered: bool = False
    partners: tuple[str, ...] = ()
    saved_at: float | None = None
    width: int = 0
    """How many points are under way at once, if the run is asynchronous."""
    objectives: int = 1

    @property
    def members(self) -> int:
        needs = (getattr(each.build(), "min_population", 0) for each in self.part.family())
        fewest = max(limits.MIN_POPULATION, *needs)
        if "neighbourhood" in (self.part.slot, *self._partner_slots):
            fewest = max(
                fewest, members_for_mutations(Dispatcher(self._config(fewest).parts, 0, False))
            )
        return fewest + self.spare_members

    def start(self, *extras: type) -> Optimizer:
        try:
            members = self.members
            config = self._config(members, extras)
            if self.part.slot == "population":
                members = len(Optimizer(self._variables, config=config, seed=self.seed).ask())
            return Optimizer(
                self._variables,
                config=config,
                # The odd evaluation cuts the last generation short.
                budget=max(members, self.width) * (self.generations + 1) + 1,
                seed=self.seed,
                x0=[[low for low, _ in self.bounds]] * members if self.gathered else None,
                asynchronous=self.width or False,
                objectives=self.objectives if self.objectives > 1 else None,
                size=5 if self.objectives > 1 else None,
            )
        except ConfigError as error:
            declined = any(each in str(error) for each in ("on_start", "asynchronous", ONE_VALUE))
            if self.part.slot == "population" and not declined:
                raise  # it is the engine that refused a size
            raise Refused(error) from None

    def step(self, optimizer: Optimizer) -> bytes:
        """Evaluate some points, and return them in a form that compares exactly."""
        x, ids = self._overtaking(optimizer) if self.width else (optimizer.ask(), None)
        low, high = np.transpose(self.bounds)
        shares = (x - low) / np.where(high > low, high - low, 1)
        bowl = ((shares - 0.1) ** 2).sum(axis=1)
        f = LANDSCAPES[self.landscape](bowl, optimizer.nfev)
        g = None
        if self.constrained:
            # Where the objective fails, the constraint sometimes does too.
            g = np.where(np.isnan(f) & (shares[:, -1] > 0.5), np.nan, 0.4 - shares[:, 0])[:, None]
        if self.objectives > 1:
            others = (((shares - 1 / k) ** 2).sum(axis=1) for k in range(1, self.objectives))
            f = np.column_stack([f, *others])
        optimizer.tell(f, inequalities=g, ids=ids)
        return x.tobytes()

    def finish(self, optimizer: Optimizer) -> list[Any]:
        """Run to the end, and return all that a user could see on the way."""
        batches = []
        while not optimizer.done:
            batches.append(self.step(optimizer))
        result = optimizer.result()
        last = result.x if self.objectives > 1 else result.population
        return [*batches, last.tobytes(), result.stop_reason]

    def __str__(self) -> str:
        slot = self.part.slot
        facts = {
            f"bounds {list(self.bounds)}": True,
            "x[0] an integer": self.integer,
            "x[0] periodic": self.periodic,
            f"{self.members} members": self._has_members,
            "a mutation that needs 6 members": self._has_demanding_mutation,
            "all starting at the lower corner": self.gathered,
            f"objective: {self.landscape}": True,
            f"and {self.objectives - 1} more objective(s)": self.objectives > 1,
            "one constraint": self.constrained,
            f"F = {self.F}, CR = {self.CR}": "control" not in (slot, *self._partner_slots),
            **{
                f"with {name}": ALL_PARTNERS[name][0] in self._partner_slots
                for name in self.partners
            },
            f"asynchronous, {self.width} at once": self.width > 0,
            f"a budget for {self.generations} generation(s)": True,
            f"saved after {self.saved_at or 0:.0%} of it": self.saved_at is not None,
            f"seed {self.seed}": True,
        }
        return "; ".join(fact for fact, holds in facts.items() if holds)

    def _overtaking(self, optimizer: Optimizer) -> tuple[Floats, Rows]:
        """Some of the open points and their ids, in an order that follows from the seed."""
        x, ids = optimizer.ask(), optimizer._driver.flow.waiting()
        rows = np.random.default_rng([self.seed, optimizer.nfev]).permutation(len(x))
        rows = rows[: len(x) // 2 + 1]
        return x[rows], ids[rows]

    @property
    def _variables(self) -> list[Any]:
        first, *others = self.bounds
        return [Integer(*first) if self.integer else Real(*first, periodic=self.periodic), *others]

    @property
    def _partner_slots(self) -> set[str]:
        """The slots that partners fill. They give way in that of the checked component."""
        slots = {ALL_PARTNERS[name][0] for name in self.partners}
        return slots if self.part.slot in LIST_SLOTS else slots - {self.part.slot}

    @property
    def _has_members(self) -> bool:
        return "population" not in (self.part.slot, *self._partner_slots)

    @property
    def _has_demanding_mutation(self) -> bool:
        return self.part.slot == "population" and not self.spare_members

    def _config(self, members: int, extras: tuple[type, ...] = ()) -> Config:
        part = self.part
        algorithm: dict[str, Any] = {
            "population": members,
            "control": {"F": self.F, "CR": self.CR},
            "mutation": {"pairs": 2 if self._has_demanding_mutation else 1},
            "stopping": [],
            "extras": [*extras],
        }
        if self.objectives > 1:
            algorithm["preset"] = "DE/rand/1/bin"
        checked = part.slot, {"name": part.source, **part.options}
        for slot, choice in [*(ALL_PARTNERS[name] for name in self.partners), checked]:
            algorithm[slot] = [*algorithm[slot], choice] if slot in LIST_SLOTS else choice
        return Config(algorithm)
