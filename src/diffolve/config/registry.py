"""Finds components, presets and suites through entry points, and loads only those named."""

import functools
import pkgutil
import sys
import warnings
from typing import Any

import attrs

from diffolve.config.names import canonical, match
from diffolve.errors import ConfigError

_PREFIX = "diffolve."


@attrs.frozen
class EntryPoint:
    """One entry point. Its `kind` is a slot, `presets` or `suites`."""

    kind: str
    name: str
    target: str
    package: str
    version: str

    def load(self) -> Any:
        try:
            return pkgutil.resolve_name(self.target)
        except (Exception, SystemExit) as error:
            raise ConfigError(
                f"{self.name!r} in {_PREFIX}{self.kind}, from package {self.package}, "
                f"is broken: {type(error).__name__}: {error}"
            ) from error


@functools.lru_cache(maxsize=1)
def _scan(search_path: tuple[str, ...]) -> dict[str, list[EntryPoint]]:
    from importlib.metadata import distributions

    found: dict[str, list[EntryPoint]] = {}
    seen = set()
    for distribution in distributions(path=list(search_path)):
        package = None
        try:
            if _PREFIX not in (distribution.read_text("entry_points.txt") or ""):
                continue
            metadata = distribution.metadata
            package, version = metadata["Name"], metadata["Version"]
            points = distribution.entry_points
        except Exception as error:  # whatever is wrong with one package, others must load
            where = package or f"in {getattr(distribution, '_path', 'an unknown place')}"
            warnings.warn(f"package {where} has unreadable entry points: {error}", stacklevel=2)
            continue
        if canonical(str(package)) in seen:  # shadowed by a copy earlier on the path
            continue
        seen.add(canonical(str(package)))
        for point in points:
            if point.group.startswith(_PREFIX):
                kind = point.group.removeprefix(_PREFIX).replace("-", "_")
                entry = EntryPoint(
                    kind, point.name, point.value.split("[")[0].replace(" ", ""), package, version
                )
                found.setdefault(kind, []).append(entry)
    return found


def entries(kind: str) -> list[EntryPoint]:
    """Everything registered for a kind, duplicates included, without loading any of it."""
    return _scan(tuple(sys.path)).get(kind, [])


def namesakes(kind: str, name: str) -> list[EntryPoint]:
    wanted = canonical(name)
    return [entry for entry in entries(kind) if canonical(entry.name) == wanted]


def find(kind: str, name: str, prefer: str | None = None) -> EntryPoint:
    """The entry with this name. Between duplicates, only the package `prefer` can decide."""
    found = namesakes(kind, name)
    if not found:
        _scan.cache_clear()  # it may have been installed while this process ran
        what = {"presets": "preset", "suites": "suite"}.get(kind, kind)
        match(name, [entry.name for entry in entries(kind)], what)
        found = namesakes(kind, name)
    found = [entry for entry in found if entry.package == prefer] or found
    if len(found) > 1:
        rivals = " and ".join(f"{entry.package} (as {entry.target!r})" for entry in found)
        raise ConfigError(
            f"{name!r} in {_PREFIX}{kind} is provided by both {rivals}. "
            "Uninstall one, or use the reference in brackets as the name."
        )
    return found[0]


def find_target(kind: str, target: str) -> EntryPoint | None:
    """The entry that points at `module:name`, if there is one."""
    return next((entry for entry in entries(kind) if entry.target == target), None)
