"""Tells the user's own code from libraries."""

import contextlib
import csv
import functools
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from diffolve.config.references import FILE_MODULE_PREFIX, load_reference

SCRIPT_NAMES = ("__main__", "__mp_main__")
"""The main script's names in `sys.modules`. multiprocessing adds the second."""


def is_users_file(path: str | os.PathLike[str]) -> bool:
    """Whether a source file is not Python's, an installed package's or diffolve's.

    An installed package may lie anywhere, as after `pip install --target`. A project in an editable
    install is the user's, unless it is diffolve with its plugins.
    """
    folder, name = os.path.split(path)
    if name.startswith("<") or not _is_users_folder(os.path.abspath(folder)):
        return False
    file = Path(os.path.abspath(path))
    return not any(each.name in _installed_in(each.parent) for each in (file, *file.parents))


def users_modules(names: Iterable[str]) -> dict[str, ModuleType]:
    """The imported modules of these names that are the user's Python code, but not the script."""
    found = {}
    for name in names:
        module: Any = sys.modules.get(name)
        is_script = name in SCRIPT_NAMES or module is sys.modules["__main__"]
        if is_script or not issubclass(type(module), ModuleType):
            continue
        space = object.__getattribute__(module, "__dict__")  # does not wake a lazy module
        file = space.get("__file__") or ""
        if not file and getattr(space.get("__spec__"), "submodule_search_locations", None):
            file = os.path.join(next(iter(space["__path__"])), "__init__.py")  # a namespace package
        if _is_users_source(file) or name.startswith(FILE_MODULE_PREFIX):
            found[name] = module
    return found


def is_library(name: str) -> bool:
    """Whether `import name` finds a module of Python or of an installed package."""
    package = name.partition(".")[0]
    if package in sys.modules:
        return not users_modules([package])
    spec = importlib.util.find_spec(package) if package else None
    if spec is None or spec.origin is None:
        return False
    return not (spec.has_location and is_users_file(spec.origin))


def imported(name: str, file: str) -> ModuleType:
    """Import a module of the user's in this process, by its name or, for a `file.py`, its path."""
    if name.startswith(FILE_MODULE_PREFIX):
        return sys.modules[load_reference(f"{file}:__name__")]
    return importlib.import_module(name)


@functools.cache
def _is_users_source(file: str) -> bool:
    return bool(os.path.dirname(file)) and file.endswith(".py") and is_users_file(file)


@functools.cache
def _is_users_folder(name: str) -> bool:
    folder = Path(name).resolve()
    libraries = [sysconfig.get_path("stdlib"), os.path.dirname(os.path.dirname(__file__))]
    if any(part.startswith("diffolve_") for part in folder.parts):
        libraries += _plugin_folders()
    return {"site-packages", "dist-packages"}.isdisjoint(
        Path(name).parts + folder.parts
    ) and not any(folder.is_relative_to(Path(library).resolve()) for library in libraries)


@functools.cache
def _installed_in(folder: Path) -> set[str]:
    """The names of the packages and modules that an installer has put directly into a folder."""
    names = set()
    with contextlib.suppress(OSError):
        for record in folder.glob("*.dist-info/RECORD"):
            rows = csv.reader(record.read_text("utf-8", errors="replace").splitlines())
            names |= {row[0].partition("/")[0] for row in rows if row}
    return names


@functools.cache
def _plugin_folders() -> list[str]:
    from importlib.metadata import distribution

    packages = {point.module.partition(".")[0] for point in distribution("diffolve").entry_points}
    specs = map(importlib.util.find_spec, packages)
    return [os.path.dirname(spec.origin) for spec in specs if spec and spec.origin]
