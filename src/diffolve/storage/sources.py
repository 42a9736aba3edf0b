"""Digests of the user's source code, and of the data that a function or object holds.

They notice an edit that leaves every stored point as it was. Installed code counts by its name.
"""

import ast
import contextlib
import dis
import functools
import hashlib
import inspect
import json
import os
import sys
import traceback
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import attrs
import numpy as np

from diffolve.storage.describe import describe
from diffolve.workers.modules import is_users_file

_PLAIN = (type(None), int, float, complex, str, bytes, range, np.generic, np.ndarray, os.PathLike)
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign)
_WRAPPED = {"__wrapped__", "fget", "func", "pyfunc"}
_CHANGEFUL_PACKAGES = ("logging", "random", "numpy.random", "threading")


def digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(describe(data)).encode()).hexdigest()


def source_digest(things: Iterable[Any]) -> str:
    """By the bytes of the user's files that define these things, and of those that they import.

    A main script or notebook also holds the call. So of that, only the functions that are reached
    count, with the statements that assign the globals which they read.
    """
    texts: set[bytes] = set()
    files: list[Path] = []
    imports: set[tuple[int, str]] = set()
    read: set[str] = set()
    for item in _reached(things, main_globals=True):
        files += getattr(item, "source_files", ()) if attrs.has(type(item)) else ()  # a command
        if isinstance(item, FunctionType) and _in_main(item):
            defaults = item.__defaults__, item.__kwdefaults__
            texts.add(digest([_outline(item.__code__), defaults]).encode())
            read.update(_names(item.__code__, "LOAD_GLOBAL"))
            modules, members = (_names(item.__code__, f"IMPORT_{op}") for op in ("NAME", "FROM"))
            imports |= {(0, f"{m}.{name}".strip(".")) for m in modules for name in ["", *members]}
        elif (file := _file_of(item)) and is_users_file(file) and not _in_main(item):
            files.append(Path(file))
    for statement in _script_statements(read) if read else ():
        if isinstance(statement, ast.Import | ast.ImportFrom):
            imports |= _imports(ast.unparse(statement).encode())
        else:
            texts.add(ast.unparse(statement).encode())
    files += [file for _, name in imports for file in _files_of(name, sys.path)]
    return _digest_with_files(texts, files)


def files_digest(arguments: Iterable[Any], folder: Path) -> str | None:
    """By the bytes of the files that are named among these arguments, if there are any."""
    names = [item for item in _reached(arguments) if isinstance(item, str | os.PathLike)]
    files = [folder / name for name in dict.fromkeys(names) if os.path.isfile(folder / name)]
    return _digest_with_files(set(), files) if files else None


def data_digest(things: Iterable[Any], *, thorough: bool = False) -> str:
    """By what these things hold in closures, defaults and attributes, and a notebook's globals.

    `thorough` adds all globals that the user's functions read, and what libraries' objects hold.
    """
    no_script = not _file_of(sys.modules["__main__"])
    described: list[Any] = []
    for item in _reached(things, main_globals=thorough or no_script, thorough=thorough):
        if isinstance(item, list | tuple | dict):
            described.append(len(item))
        elif attrs.has(type(item)):
            described.append(type(item).__name__)
        else:
            described.append(describe(item))
        if (file := _file_of(item)) and not is_users_file(file):
            package = sys.modules.get(_home(item).partition(".")[0])
            described.append(str(getattr(package, "__version__", "")))
    return digest(described)


def _reached(
    things: Iterable[Any], main_globals: bool = False, thorough: bool = False
) -> Iterator[Any]:
    """These things and what they hold, in a fixed order. One that comes again is a number."""
    seen: dict[int, tuple[int, Any]] = {}  # kept alive, so that no other object gets its id
    stack = [*things]
    while stack:
        item = stack.pop()
        if isinstance(item, _PLAIN):
            yield item
        elif id(item) in seen:
            yield seen[id(item)][0]
        else:
            seen[id(item)] = len(seen), item
            yield item
            stack += _held(item, thorough)
            if isinstance(item, FunctionType) and (
                main_globals if _in_main(item) else thorough and _is_users(item)
            ):
                stack += _globals_read(item, thorough)


def _globals_read(function: FunctionType, of_modules_too: bool) -> list[Any]:
    code = function.__code__
    read = [function.__globals__.get(name) for name in sorted(_names(code, "LOAD_GLOBAL"))]
    modules = [m for m in read if of_modules_too and isinstance(m, ModuleType) and _is_users(m)]
    attributes = sorted(_names(code, "LOAD_ATTR") | _names(code, "LOAD_METHOD"))
    return read + [vars(module).get(name) for module in modules for name in attributes]


def _held(item: Any, thorough: bool) -> list[Any]:
    """A set has no order, and so is not entered."""
    kind = type(item)
    if isinstance(item, list | tuple):
        return [*item]
    if isinstance(item, dict):
        return [*item, *item.values()]
    if isinstance(item, FunctionType):
        cells = [_contents(cell) for cell in item.__closure__ or ()]
        return [*cells, item.__defaults__, item.__kwdefaults__, vars(item)]
    if isinstance(item, MethodType):
        return [item.__func__, item.__self__]
    if isinstance(item, functools.partial):
        return [item.func, item.args, item.keywords]
    if isinstance(item, type):
        members = vars(item).items() if _is_users(item) else ()
        return [
            *item.__bases__,
            *(v for k, v in members if k[:2] != "__" or k == "__call__" or _is_written(v)),
        ]
    if isinstance(item, ModuleType | set | frozenset) or hasattr(kind, "iloc"):
        return []
    if attrs.has(kind) and hasattr(item, "source_files"):  # a command, without its folder
        return [item.arguments]
    if _is_users(kind) or attrs.has(kind):
        return [kind, object.__getstate__(item)]
    # A wrapper, such as a cache or a just-in-time compiler, has state that comes and goes.
    if inner := [getattr(item, key) for key in dir(item) if key in _WRAPPED]:
        return inner
    if thorough and not kind.__module__.startswith(_CHANGEFUL_PACKAGES):
        with contextlib.suppress(Exception):  # a lock, an open file or a compiled object
            return [item.__reduce_ex__(4)]
    return []


def _contents(cell: Any) -> Any:
    with contextlib.suppress(ValueError):  # empty
        return cell.cell_contents


def _is_written(member: Any) -> bool:
    """Unlike the methods that attrs and dataclasses generate."""
    return isinstance(member, FunctionType) and member.__code__.co_qualname == member.__qualname__


def _home(item: Any) -> str:
    """The module of a definition, or the name of a module."""
    if isinstance(item, FunctionType):
        return str(item.__globals__.get("__name__"))
    return str(
        item.__name__
        if isinstance(item, ModuleType)
        else isinstance(item, type) and item.__module__
    )


def _file_of(item: Any) -> str | None:
    if not isinstance(item, FunctionType | type | ModuleType):
        return None
    return getattr(sys.modules.get(_home(item)), "__file__", None)


def _in_main(item: Any) -> bool:
    """Code that was made by `exec` counts as a notebook's."""
    return _home(item) == "__main__" or _home(item) not in sys.modules


def _is_users(item: Any) -> bool:
    return _in_main(item) or is_users_file(_file_of(item) or "<built in>")


def _outline(code: Any) -> Any:
    """Without lines and file, since the text of a lambda's line may hold the whole call."""
    if isinstance(code, CodeType):
        return code.co_code, code.co_names, [_outline(each) for each in code.co_consts]
    return code


@functools.lru_cache(maxsize=1024)
def _names(code: CodeType, operation: str) -> set[str]:
    own = {step.argval for step in dis.get_instructions(code) if step.opname == operation}
    return own.union(*(_names(c, operation) for c in code.co_consts if isinstance(c, CodeType)))


def _script_statements(names: set[str]) -> Iterator[ast.stmt]:
    """The main script's assignments and imports so far that these names' values follow from."""
    main = sys.modules["__main__"]
    try:
        statements = [*ast.parse(Path(_file_of(main) or "").read_bytes()).body]
    except (OSError, SyntaxError, ValueError):  # a notebook, or a prompt
        return
    for statement in statements:  # it grows
        if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
            statements += ast.iter_child_nodes(statement)  # type: ignore[arg-type]
    frames = traceback.walk_stack(inspect.currentframe())
    now = min((line for f, line in frames if _is_top_of(main, f)), default=sys.maxsize)
    for statement in sorted(statements, key=lambda each: -getattr(each, "lineno", 0)):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            if names & {each.asname or each.name.partition(".")[0] for each in statement.names}:
                yield statement
        elif isinstance(statement, ast.ClassDef) and statement.name in names:
            yield from (each for each in statement.body if isinstance(each, _ASSIGNMENTS))
        elif isinstance(statement, _ASSIGNMENTS):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            if statement.lineno < now and names & _mentioned(targets):
                names = names | _mentioned([statement])
                yield statement


def _is_top_of(module: ModuleType, frame: Any) -> bool:
    return frame.f_globals is vars(module) and frame.f_code.co_name == "<module>"


def _mentioned(nodes: Iterable[ast.AST]) -> set[str]:
    return {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}


def _digest_with_files(texts: set[bytes], files: list[Path]) -> str:
    seen: set[Path] = set()
    for file in files:
        _gather(file, texts, seen)
    return hashlib.sha256(b"".join(sorted(texts))).hexdigest()


def _gather(file: Path, texts: set[bytes], seen: set[Path]) -> None:
    if file in seen or not os.path.isfile(file):
        return
    seen.add(file)
    with file.open("rb") as opened:
        texts.add(hashlib.file_digest(opened, "sha256").digest())
    folders = [str(file.parent), *sys.path]
    for level, name in _imports(file.read_bytes()) if file.suffix == ".py" else ():
        for imported in _files_of(name, [str(file.parents[level - 1])] if level else folders):
            _gather(imported, texts, seen)


@functools.lru_cache(maxsize=1024)
def _imports(text: bytes) -> set[tuple[int, str]]:
    """The level and dotted name of all that is imported, also in a function's body."""
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):
        return set()
    return {
        (
            getattr(node, "level", 0),
            f"{getattr(node, 'module', None) or ''}.{alias.name}".strip("."),
        )
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }


def _files_of(name: str, folders: list[str]) -> Iterator[Path]:
    """The user's files that importing this name would run. Nothing is imported."""
    for step in name.split("."):
        spec = PathFinder.find_spec(step, folders)
        if spec is None or (spec.origin and not is_users_file(spec.origin)):
            return
        if spec.origin:
            yield Path(spec.origin).resolve()
        folders = list(spec.submodule_search_locations or ())
