"""A variant: one algorithm of a study, with its identity and its own random streams."""

import functools
import hashlib
import json
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import attrs

import diffolve
from diffolve.config.config import Config
from diffolve.config.parts import Part
from diffolve.errors import ConfigError
from diffolve.problems.problem import goal_of
from diffolve.run.goals import with_parts_for, with_preset_for
from diffolve.run.optimizer import Optimizer
from diffolve.space.goal import Goal
from diffolve.storage.sources import data_digest, digest, source_digest
from diffolve.study.baselines import BASELINES
from diffolve.study.cases import StudyProblem, search_settings
from diffolve.study.labels import without_folder
from diffolve.study.layout import Level, VariantInfo
from diffolve.workers.modules import is_users_file

_ALWAYS_USED = ("diffolve", "numpy", "scipy")
_CODE_SUFFIXES = (".py", ".so", ".pyd")
_SEEN_BY_THE_ENGINE = [
    "bounds",
    "x0",
    "integrality",
    "equality_tolerance",
    "maximize",
    "objectives",
    "size",
]


@functools.cache
def installed_version(package: str) -> str:
    # An editable install's metadata may be older than its code.
    return diffolve.__version__ if package == "diffolve" else version(package)


def code_of(parts: Sequence[Part]) -> list[Any]:
    """Each part, also inside another, with nothing that tells where its file lies."""
    family = [each for part in parts for each in part.family()]
    return [(each.place, each.source, each.own_options, _installed_code(each)) for each in family]


def _installed_code(part: Part) -> str | None:
    """A digest of the package of a plugin, which its author may reinstall under the same version.

    `code_digest` follows the user's own files, and diffolve's go by its version.
    """
    name = str(getattr(part.source, "__module__", "")).partition(".")[0]
    if name == "__main__" or (part.entry and part.entry.package == "diffolve"):
        return None
    package = sys.modules.get(name)
    roots = getattr(package, "__path__", None) or [getattr(package, "__file__", None)]
    files = [
        file
        for root in map(Path, filter(None, roots))
        if not is_users_file(root / "__init__.py" if root.is_dir() else root)
        for file in sorted(root.rglob("*") if root.is_dir() else [root])
        if file.suffix in _CODE_SUFFIXES and file.is_file()
    ]
    return digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in files])


def code_digest(things: Any) -> str:
    """For components and their options, which have no values that could be checked again."""
    return digest([source_digest([things]), data_digest([things], thorough=True)])


@attrs.frozen(eq=False)
class Variant:
    method: Config | str
    """A config, or the name of a baseline."""
    info: VariantInfo
    stream: str
    """What its seeds derive from. It names no version, code or folder, so that they stay put."""

    def seed(self, problem: str, master_seed: int, replicate: int) -> int:
        """No two runs share a seed, so the samples that tests compare are independent."""
        text = json.dumps([self.stream, problem, master_seed, replicate])
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6])  # exact in a spreadsheet


class VariantMaker:
    """Makes variants. Those that are the same algorithm get different random streams."""

    def __init__(self, purpose: str = "") -> None:
        self._purpose = purpose
        self._made: Counter[str] = Counter()

    def make(self, method: Config | str, name: str, levels: dict[str, Level]) -> Variant:
        versions = {package: installed_version(package) for package in _ALWAYS_USED}
        code: list[Any] = []
        if isinstance(method, str):
            algorithm: dict[str, Any] = {"baseline": method}
            versions |= {each: installed_version(each) for each in BASELINES[method].packages}
        else:
            algorithm = method.algorithm
            entries = [each.entry for part in method.parts for each in part.family() if each.entry]
            versions |= {e.package: e.version for e in entries if e.package != "diffolve"}
            code = code_of(method.parts)
        recipe = json.dumps(_portable(algorithm), sort_keys=True)
        stream = f"{self._purpose} {self._made[recipe]} {recipe}"
        self._made[recipe] += 1
        identity = digest([stream, versions, code_digest(code)])
        info = VariantInfo(
            name=name, identity=identity, levels=levels, algorithm=algorithm, versions=versions
        )
        return Variant(method, info, stream)


def parts_of(slot: str, config: Config) -> list[Part]:
    return [part for part in config.parts if part.slot == slot]


def _portable(data: Any) -> Any:
    if isinstance(data, Mapping):
        return {str(key): _portable(item) for key, item in data.items()}
    if isinstance(data, list):
        return [_portable(item) for item in data]
    if isinstance(data, str):
        return without_folder(data)
    return data if data is None or isinstance(data, int | float) else type(data).__name__


class Validator:
    """Starts a config on every problem that differs in what the engine sees, evaluating nothing."""

    def __init__(self, cases: Sequence[StudyProblem]) -> None:
        self._settings: dict[str, tuple[str, dict[str, Any]]] = {}
        goal = goal_of(cases[0].problem)
        self.goal = goal if goal.objectives else Goal()
        """Several objectives have their own default algorithm. A study does not mix the kinds."""
        for case in cases:
            settings = {name: getattr(case.problem, name) for name in _SEEN_BY_THE_ENGINE}
            settings["budget"] = case.info.budget
            key = digest([search_settings(case.problem), case.info.budget])
            self._settings.setdefault(key, (case.info.name, settings))

    def completed(self, config: Config) -> Config:
        """With the parts that its runs will have."""
        return with_parts_for(with_preset_for(config, self.goal), self.goal)

    def check(self, config: Config) -> None:
        for name, settings in self._settings.values():
            try:
                Optimizer(config=config, seed=0, **settings)
            except ConfigError as error:
                raise ConfigError(f"on problem {name!r}: {error}") from None
            except Exception as error:
                raise ConfigError(f"on problem {name!r}: {error!r}") from error
