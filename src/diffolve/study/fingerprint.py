"""A digest of code and data that is the same in every process and folder."""

import contextlib
import dis
import functools
import hashlib
import modulefinder
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

import attrs
import numpy as np

from diffolve.config.references import FILE_MODULE_PREFIX

_ATOMS = (type(None), bool, int, float, complex, str, bytes, range, np.dtype, np.generic, PurePath)
_OPEN_LISTS = 0  # no object has this id
_DEFINITIONS = (types.FunctionType, type)
_COMMAND_FIELDS = {"arguments", "folder"}  # of `problems.Command`, which is in a higher layer


def fingerprint(value: object) -> str:
    """Changes when the value's data changes, or the code that it would run.

    The user's function counts by its bytecode, closure, defaults and the globals that it reads,
    and by its file with the local modules which that imports. A main script does not count as a
    whole, since it also holds the study. Installed code counts by its name and version.
    """
    digest = hashlib.sha256()
    for piece in _pieces(value, {_OPEN_LISTS: []}):
        digest.update(piece if isinstance(piece, bytes) else ascii(piece).encode())
        digest.update(b"\0")
    return digest.hexdigest()


def _pieces(value: Any, seen: dict[int, Any]) -> Iterator[object]:
    if isinstance(value, _ATOMS):
        yield value
    elif isinstance(value, list | tuple):
        yield len(value)
        if id(value) not in seen[_OPEN_LISTS]:  # a list may hold itself
            seen[_OPEN_LISTS].append(id(value))
            for item in value:
                yield from _pieces(item, seen)
            seen[_OPEN_LISTS].pop()
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape
        yield from _pieces(value.tolist(), seen) if value.dtype.hasobject else [value.tobytes()]
    elif isinstance(value, set | frozenset):
        yield sorted(map(fingerprint, value))
    elif id(value) in seen:
        yield "again", seen[id(value)][0]
    else:
        seen[id(value)] = len(seen), value  # kept alive, so that no other object gets its id
        yield from _pieces(_contents(value), seen)


def _contents(value: Any) -> object:
    """What stands for an object."""
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, types.ModuleType):
        return _module_mark(value.__name__)
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, _DEFINITIONS):
        inner = () if _is_installed(value.__module__) else _body(value)
        cells = [_cell(cell) for cell in getattr(value, "__closure__", None) or ()]
        return value.__qualname__, _module_mark(value.__module__), inner, cells
    if _is_installed(type(value).__module__) and hasattr(value, "__wrapped__"):
        return value.__wrapped__  # a cache or a just-in-time compiler, whose state comes and goes
    if isinstance(value, property):
        return value.fget
    if attrs.has(type(value)) and attrs.fields_dict(type(value)).keys() >= _COMMAND_FIELDS:
        files = [value.folder / argument for argument in value.arguments]
        return value.arguments, [_script_mark(file) for file in files if _is_file(file)]
    if attrs.has(type(value)):
        return type(value), attrs.astuple(value, recurse=False)
    # The state of a generator that adds noise is no part of the problem.
    if type(value).__module__.startswith(("numpy.random", "random", "logging")):
        return type(value)
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # a lock, an open file or a compiled object
        return type(value), getattr(value, "__name__", None)
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _cell(cell: types.CellType) -> object:
    with contextlib.suppress(ValueError):  # empty
        return cell.cell_contents
    return None


def _body(definition: Any) -> object:
    if isinstance(definition, type):
        members = [
            (name, member)
            for name, member in sorted(vars(definition).items())
            if not name.startswith("__")
            or name == "__call__"
            or (name == "__init__" and not attrs.has(definition))
            or _is_written_in(definition, member)
        ]
        return definition.__bases__, members
    code = definition.__code__
    read = _named_in(definition.__globals__, _names_read(code, "LOAD_GLOBAL"))
    for _, item in read.copy():
        if isinstance(item, types.ModuleType) and not _is_installed(item.__name__):
            read += _named_in(vars(item), _names_read(code, "LOAD_ATTR", "LOAD_METHOD"))
    if definition.__module__ != "__main__":
        # Text that the file does not spell out is mostly a folder or a job number of the day.
        read = [(name, item) for name, item in read if not isinstance(item, str | PurePath)]
    read += vars(definition).items()
    return code, definition.__defaults__, definition.__kwdefaults__, read


def _is_written_in(cls: type, member: object) -> bool:
    """Unlike the methods that attrs and dataclasses generate."""
    name = member.__code__.co_qualname if isinstance(member, types.FunctionType) else ""
    return name.startswith(f"{cls.__qualname__}.")


def _named_in(scope: dict[str, Any], names: set[str]) -> list[tuple[str, Any]]:
    return [(name, scope[name]) for name in sorted(names & scope.keys())]


@functools.lru_cache(maxsize=1024)
def _names_read(code: types.CodeType, *operations: str) -> set[str]:
    names = {each.argval for each in dis.get_instructions(code) if each.opname in operations}
    inner = [each for each in code.co_consts if isinstance(each, types.CodeType)]
    return names.union(*(_names_read(each, *operations) for each in inner))


def _file_of(module: str | None) -> Path | None:
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return Path(file) if file else None


def _is_installed(module: str | None) -> bool:
    if module == "__main__" or module not in sys.modules:
        return False
    file = _file_of(module)
    return (
        file is None
        or module.partition(".")[0] == "diffolve"
        or not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
        or file.is_relative_to(sysconfig.get_path("stdlib"))
    )


def _module_mark(module: str | None) -> object:
    file = _file_of(module)
    if module is None or module == "__main__":
        return None
    if file is None or _is_installed(module):
        package = sys.modules.get(module.partition(".")[0])
        return module, str(getattr(package, "__version__", ""))
    if module.startswith(FILE_MODULE_PREFIX):
        return _script_mark(file)
    return _script_mark(file, module)


def _is_file(path: Path) -> bool:
    with contextlib.suppress(OSError):  # an argument may be too long for a file name
        return path.is_file()
    return False


def _script_mark(file: Path, module: str = "") -> list[str]:
    """Digests of a file and of the modules in its folder, or its package, that it imports."""
    files = _imported_by(file, module, _digest(file)) if file.suffix == ".py" else [file]
    return sorted(map(_digest, files))


@functools.lru_cache(maxsize=256)
def _imported_by(file: Path, module: str, digest: str) -> set[Path]:
    depth = module.count(".") + (file.name == "__init__.py" and bool(module))
    finder = modulefinder.ModuleFinder([str(file.parents[depth])], excludes=["diffolve"])
    # It cannot follow namespace packages or broken files; what it found until then still counts.
    with contextlib.suppress(ImportError, SyntaxError, AttributeError):
        finder.import_hook(module) if module else finder.run_script(str(file))
    found = (vars(each)["__file__"] for each in finder.modules.values())
    return {file, *(Path(name) for name in found if name)}


def _digest(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
