"""A digest of the user's source files that some functions come from.

It notices an edit that leaves every stored point as it was. Installed code does not count.
"""

import ast
import contextlib
import functools
import hashlib
import inspect
import os
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from diffolve.workers.modules import is_users_file


def source_digest(functions: Iterable[Any]) -> str:
    """By the bytes of each function's file and of the user's modules that it imports.

    The main script also holds the call, so of it only the function's own text counts.
    """
    texts: set[bytes] = set()
    seen: set[Path] = set()
    for function in functions:
        while isinstance(function, functools.partial):
            function = function.func
        for file in getattr(function, "source_files", ()):  # as an external command has
            _gather(file, texts, seen)
        function = inspect.unwrap(function)
        definition = (
            function if inspect.isroutine(function) or inspect.isclass(function) else type(function)
        )
        module = sys.modules.get(getattr(definition, "__module__", None) or "")
        file, main = getattr(module, "__file__", None), module is sys.modules["__main__"]
        if main:
            with contextlib.suppress(OSError, TypeError):  # typed at a prompt
                texts.add(inspect.getsource(definition).encode())
        if file and is_users_file(file):
            _gather(Path(file), texts, seen, own_text=not main)
    return hashlib.sha256(b"".join(sorted(hashlib.sha256(t).digest() for t in texts))).hexdigest()


def _gather(file: Path, texts: set[bytes], seen: set[Path], own_text: bool = True) -> None:
    if file in seen or not os.path.isfile(file):
        return
    seen.add(file)
    text = file.read_bytes()
    if own_text:
        texts.add(text)
    folders = [str(file.parent), *sys.path]
    for level, name in _imports(text) if file.suffix == ".py" else ():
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
