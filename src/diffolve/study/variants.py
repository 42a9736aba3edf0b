"""A variant: one algorithm of a study, with its identity and its own random streams."""

import functools
import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import attrs

import diffolve
from diffolve import defaults
from diffolve.config.config import Config
from diffolve.config.parts import Part
from diffolve.config.references import reference_to
from diffolve.errors import ConfigError
from diffolve.problems.problem import goal_of
from diffolve.run.goals import with_parts_for, with_preset_for
from diffolve.space.goal import Goal
from diffolve.space.task import Task
from diffolve.storage.sources import digest, source_digest
from diffolve.study.baselines.rival import Rival
from diffolve.study.cases import StudyProblem, as_served_by, driver_for, search_settings, task_of
from diffolve.study.labels import without_folder
from diffolve.study.layout import Level, VariantInfo
from diffolve.study.namesakes import Namesakes, outside_objects

_ALWAYS_USED = ("diffolve", "numpy", "scipy")


@functools.cache
def installed_version(package: str) -> str:
    # An editable install's metadata may be older than its code.
    return diffolve.__version__ if package == "diffolve" else version(package)


@attrs.frozen(eq=False)
class Variant:
    method: Config | Rival
    info: VariantInfo
    stream: str
    """The text that its seeds derive from. It names no version, code or folder, so they stay."""
    has_outside_parts: bool
    """True if it is the user's rival, or has a component or an option's object from outside."""

    def versions_on(self, case: StudyProblem) -> dict[str, str]:
        """The versions of the packages that its runs on this problem depend on."""
        return self.info.versions | case.versions

    def seed(self, problem: str, master_seed: int, replicate: int) -> int:
        """The seed of one run. No two runs share one, so that compared samples are independent."""
        text = json.dumps([self.stream, problem, master_seed, replicate])
        seed = int.from_bytes(hashlib.sha256(text.encode()).digest()[:6])  # exact in a spreadsheet
        is_users_rival = isinstance(self.method, Rival) and not self.method.is_built_in
        return seed % 2**31 if is_users_rival else seed  # many libraries take no larger seed


class VariantMaker:
    """Makes variants. Two that resolve to the same algorithm get different seeds and runs.

    Two makers with the same `purpose` do make the same variant of one algorithm. If two of the
    user's objects with one name may meet in that way, the makers must share `namesakes`.
    """

    def __init__(self, purpose: str = "", namesakes: Namesakes | None = None) -> None:
        self._purpose, self._namesakes = purpose, namesakes
        self._made: Counter[str] = Counter()

    def make(self, method: Config | Rival, name: str, levels: dict[str, Level]) -> Variant:
        versions = {package: installed_version(package) for package in _ALWAYS_USED}
        objects: list[Any] = []
        if isinstance(method, Rival):
            objects = [] if method.is_built_in else [method.function]
            source = without_folder(reference_to(method.function)) if objects else method.name
            algorithm: dict[str, Any] = {"baseline": source}
            versions |= {each: installed_version(each) for each in method.packages}
        else:
            algorithm = method.algorithm
            entries = [each.entry for part in method.parts for each in part.family() if each.entry]
            versions |= {e.package: e.version for e in entries if e.package != "diffolve"}
            objects = [*outside_objects(method.parts)]
        recipe = recipe_of(_without_default_neighbourhood(algorithm))
        stream = f"{self._purpose} {self._made[recipe]} {recipe}"
        self._made[recipe] += 1
        # The first of a name needs no number, and so counts alike with and without `namesakes`.
        numbers = [*map(self._namesakes.number, objects)] if self._namesakes else []
        identity = digest([stream, objects, source_digest(objects), any(numbers) and numbers])
        info = VariantInfo(
            name=name, identity=identity, levels=levels, algorithm=algorithm, versions=versions
        )
        return Variant(method, info, stream, has_outside_parts=bool(objects))


def _without_default_neighbourhood(algorithm: dict[str, Any]) -> dict[str, Any]:
    """Seeds derive from the algorithm, and the runs that 0.2.0 stored had no such slot."""
    default = "neighbourhood", {"name": defaults.ALGORITHM["neighbourhood"]}
    return dict(each for each in algorithm.items() if each != default)


def parts_of(slot: str, config: Config) -> list[Part]:
    return [part for part in config.parts if part.slot == slot]


def recipe_of(algorithm: Any) -> str:
    """A resolved algorithm as text, with files named without their folders and objects by type."""
    return json.dumps(_portable(algorithm), sort_keys=True)


def _portable(data: Any) -> Any:
    if isinstance(data, Mapping):
        return {str(key): _portable(item) for key, item in data.items()}
    if isinstance(data, list):
        return [_portable(item) for item in data]
    if isinstance(data, str):
        return without_folder(data)
    return data if data is None or isinstance(data, int | float) else type(data).__name__


class Validator:
    """Refuses a config that a run on one of the problems would refuse. It evaluates nothing."""

    def __init__(self, cases: Sequence[StudyProblem]) -> None:
        self._cases: dict[str, tuple[StudyProblem, Task]] = {}
        """One of each set of problems that look alike to the engine."""
        goal = goal_of(cases[0].problem)
        seek_optima = all(goal_of(case.problem).optima for case in cases)
        self.goal = goal if goal.objectives or seek_optima else Goal()
        """The goal that decides the default algorithm, which differs for fronts and for optima."""
        for case in cases:
            key = digest([search_settings(case.problem), case.info.budget])
            self._cases.setdefault(key, (case, task_of(case.problem)))

    def completed(self, config: Config) -> Config:
        """The config with the preset and the parts that the study's goal adds to it."""
        return with_parts_for(with_preset_for(config, self.goal), self.goal)

    def check(self, config: Config) -> None:
        for case, task in self._cases.values():
            name, budget = case.info.name, case.info.budget
            try:
                seeded = Config(config, budget=budget, seed=0)
                served = as_served_by(seeded, case.problem)
                driver_for(served, task if served is case.problem else task_of(served), seeded)
            except ConfigError as error:
                raise ConfigError(f"on problem {name!r}: {error}") from None
            except Exception as error:
                raise ConfigError(f"on problem {name!r}: {error!r}") from error
