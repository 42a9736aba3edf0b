"""Digests of the user's source code, which notice an edit that no repeated evaluation would show.

They go by text alone. What a closure, a global or an object holds is left out, as is installed
code: a change there shows only in behaviour, which `diffolve.verification` compares.
"""

import ast
import functools
import hashlib
import inspect
import json
import linecache
import os
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

import attrs

from diffolve.storage.describe import describe
from diffolve.workers.modules import is_users_file


def digest(data: Any) -> str:
    """A digest of data that is the same in every process. Functions count only by their names."""
    return hashlib.sha256(json.dumps(describe(data)).encode()).hexdigest()


def source_digest(things: Iterable[Any]) -> str:
    """A digest of the user's files that define these things, and of those that they import.

    A script or notebook also holds the call, with its budget. So its functions and classes count
    by their own source text, together with the functions, classes and modules that it names.
    """
    texts: set[bytes] = set()
    files: list[Path] = []
    for item in _unpacked(waiting := [*things]):
        if attrs.has(type(item)):
            files += getattr(item, "source_files", ())  # an external command has these
        elif not isinstance(item, FunctionType | type | ModuleType):
            continue
        elif _is_in_script(item):
            for definition, namespace in _definitions(item):
                texts.add(text := ast.unparse(definition).encode())
                files += [file for _, name in _imports(text) for file in _files_of(name, sys.path)]
                waiting += _code_named_in(definition, namespace)
        elif file := getattr(sys.modules[_module_name(item)], "__file__", None):
            files += [Path(file)] if is_users_file(file) else []
    return _digest_with_files(texts, files)


def files_digest(arguments: Iterable[Any], folder: Path) -> str | None:
    """A digest of the files that are named among these arguments, or None if there are none."""
    names = [item for item in _unpacked([*arguments]) if isinstance(item, str | os.PathLike)]
    files = [folder / name for name in dict.fromkeys(names) if os.path.isfile(folder / name)]
    return _digest_with_files(set(), files) if files else None


def _unpacked(waiting: list[Any]) -> Iterator[Any]:
    """Empty `waiting`, and give each item once, with its contents, its class and what it wraps."""
    seen: dict[int, Any] = {}
    while waiting:
        item = waiting.pop()
        if id(item) in seen:
            continue
        seen[id(item)] = item  # kept alive, so that no other object gets its id
        yield item
        waiting += item.__bases__ if isinstance(item, type) else [type(item)]
        if isinstance(item, list | tuple | dict):
            waiting += item.values() if isinstance(item, dict) else item
        elif isinstance(item, functools.partial):
            waiting += [item.func, item.args, item.keywords]
        elif isinstance(item, MethodType):
            waiting += [item.__func__, item.__self__]
        elif callable(item):
            waiting.append(inspect.getattr_static(item, "__wrapped__", None))


def _module_name(item: FunctionType | type | ModuleType) -> str:
    if isinstance(item, FunctionType):  # a decorator may have overwritten its `__module__`
        return str(item.__globals__.get("__name__"))
    return str(item.__module__ if isinstance(item, type) else item.__name__)


def _is_in_script(item: FunctionType | type | ModuleType) -> bool:
    """Whether an item is from the main script, a notebook or `exec`, and so from no module."""
    return _module_name(item) == "__main__" or _module_name(item) not in sys.modules


def _definitions(item: FunctionType | type | ModuleType) -> list[tuple[ast.AST, dict[str, Any]]]:
    """The syntax of a script's function or class, with its globals. `exec` leaves no such text."""
    if isinstance(item, FunctionType):
        return [
            (node, item.__globals__)
            for node in _syntax_around(item)
            if isinstance(node, ast.FunctionDef | ast.Lambda)
            and item.__code__.co_firstlineno
            == [*getattr(node, "decorator_list", ()), node][0].lineno
        ]
    # Only its methods tell which cell of a notebook a class is from.
    members = vars(item).values() if isinstance(item, type) else ()
    methods = [each.__func__ if isinstance(each, staticmethod) else each for each in members]
    return [
        (node, method.__globals__)
        for method in methods
        if isinstance(method, FunctionType)
        for node in _syntax_around(method)
        if isinstance(node, ast.ClassDef) and node.name == item.__name__
    ]


def _syntax_around(function: FunctionType) -> list[ast.AST]:
    """All nodes of the script or cell that defines a function."""
    return _nodes("".join(linecache.getlines(function.__code__.co_filename)))


def _code_named_in(definition: ast.AST, namespace: dict[str, Any]) -> list[Any]:
    """The global functions, classes and modules that a definition names. Data gives its class."""
    names = {node.id for node in ast.walk(definition) if isinstance(node, ast.Name)}
    values = [namespace[name] for name in names & namespace.keys()]
    return [v if callable(v) or isinstance(v, ModuleType) else type(v) for v in values]


@functools.lru_cache(maxsize=16)
def _nodes(text: str | bytes) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):
        return []


def _digest_with_files(texts: set[bytes], files: list[Path]) -> str:
    seen: set[Path] = set()
    for file in files:
        _gather(file, texts, seen)
    return hashlib.sha256(b"".join(sorted(texts))).hexdigest()


def _gather(file: Path, texts: set[bytes], seen: set[Path]) -> None:
    """Add to `texts` the digests of a file and of the user's files that it imports."""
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
    """The level and dotted name of each import in this code, also in a function's body."""
    return {
        (
            getattr(node, "level", 0),
            f"{getattr(node, 'module', None) or ''}.{alias.name}".strip("."),
        )
        for node in _nodes(text)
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
