"""References to the user's code: `package.module:name` or `file.py:name`."""

import functools
import hashlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from diffolve.errors import ConfigError

FILE_MODULE_PREFIX = "diffolve_file_"


def is_reference(text: str) -> bool:
    return ":" in text


def reference_to(target: Any) -> str:
    module = getattr(target, "__module__", None) or type(target).__module__
    if module.startswith(FILE_MODULE_PREFIX) and module in sys.modules:
        module = sys.modules[module].__file__
    return f"{module}:{getattr(target, '__qualname__', type(target).__qualname__)}"


def anchored(reference: str, folder: Path) -> str:
    """The reference with its file, if it names one, found from `folder`."""
    source, _, name = reference.strip().rpartition(":")
    if not source.endswith(".py"):
        return reference
    return f"{(folder / Path(source).expanduser()).resolve()}:{name}"


def load_reference(reference: str) -> Any:
    """The object that a reference names. A file may import the modules that lie beside it."""
    source, _, name = reference.strip().rpartition(":")
    try:
        if source.endswith(".py"):
            module = _load_file(Path(source).resolve())
        else:
            module = importlib.import_module(source)
    except ConfigError:
        raise
    except (Exception, SystemExit) as error:
        raise ConfigError(f"cannot load {reference}: {_located(error, source)}") from error
    try:
        return functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        import difflib

        nearest = difflib.get_close_matches(name, dir(module), n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise ConfigError(f"{source} has no {name!r}.{hint}") from None


def _located(error: BaseException, source: str) -> str:
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(Path(source).resolve())]
    return f"{type(error).__name__}: {error}" + (f" (line {lines[-1]})" if lines else "")


def _load_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise ConfigError(f"no such file: {path}")
    code = path.read_bytes()
    # Named by content too, so that an edited file is loaded again and an unchanged one only once.
    name = FILE_MODULE_PREFIX + hashlib.sha256(bytes(path) + code).hexdigest()[:16]
    if name not in sys.modules:
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            # Not through the loader, whose cached bytecode can miss an edit made within a second.
            exec(compile(code, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
