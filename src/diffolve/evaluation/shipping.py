"""Brings the user's functions to other processes and machines, and their exceptions back."""

import contextlib
import functools
import importlib.util
import io
import pickle
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

import cloudpickle

from diffolve.config.references import FILE_MODULE_PREFIX, load_reference
from diffolve.errors import ConfigError

_T = TypeVar("_T")
_KEPT_OPEN = 4
_opened: dict[str, Any] = {}
_lock = threading.RLock()


class Parcel(Generic[_T]):
    """Anything, in a form that plain pickle can carry. A process unpacks it only once.

    Lambdas, closures and the code of `file.py:name` references travel by value, with the modules
    that lie beside such a file. For `remote` workers, so do the modules beside the main script.
    """

    def __init__(self, content: _T, *, remote: bool = False) -> None:
        self.key = uuid.uuid4().hex
        self.data: bytes | None = pack(content, remote=remote)

    def label(self) -> "Parcel[_T]":
        """A stand-in without the content, for a process that may have opened the parcel before."""
        label: Parcel[_T] = object.__new__(Parcel)
        label.key, label.data = self.key, None
        return label

    def open(self) -> _T | None:
        """The content, or None if this is the label of a parcel that this process lacks."""
        with _lock:
            if self.key not in _opened:
                if self.data is None:
                    return None
                _opened[self.key] = unpack(self.data)
                if len(_opened) > _KEPT_OPEN:
                    del _opened[next(iter(_opened))]
            content: _T = _opened[self.key]
            return content


def unpack(data: bytes) -> Any:
    """A new copy of what `pack` was given."""
    try:
        files, neighbours, payload = pickle.loads(data)
        for name, file in neighbours.items():
            _import_if_here(name, file)
        for name, file in files.items():
            if name not in sys.modules:
                sys.modules[name] = sys.modules[load_reference(f"{file}:__name__")]
        return pickle.loads(payload)
    except Exception as error:
        raise ConfigError(
            f"a worker cannot load the functions sent to it: {type(error).__name__}: {error}"
        ) from error


def _import_if_here(name: str, file: str) -> None:
    """A module that travels by value may also set up a library, as a copy of it would not."""
    if name not in sys.modules:
        with contextlib.suppress(Exception):
            spec = importlib.util.find_spec(name)
            if spec and spec.origin == file:
                importlib.import_module(name)


def pack(content: object, *, remote: bool = False) -> bytes:
    """What a `Parcel` holds."""
    files = {
        name: module.__file__
        for name, module in sys.modules.copy().items()
        if name.startswith(FILE_MODULE_PREFIX) and module.__file__
    }
    folders = {Path(file).parent for file in files.values()}
    script = Path(getattr(sys.modules["__main__"], "__file__", "notebook")).resolve()
    beside = _modules_in({script.parent}) if remote else set()
    with contextlib.suppress(Exception), _by_value([*files, *beside, *_modules_in(folders)]):
        payload = _dumps(content)
        neighbours = {name: getattr(sys.modules[name], "__file__", None) for name in sorted(beside)}
        return pickle.dumps(({}, _named_in(payload, neighbours), payload))
    # A module that holds a lock or a loaded library cannot be copied, but workers can import it.
    try:
        payload = _dumps(content)
    except Exception as error:
        raise ConfigError(
            f"cannot send the functions and their arguments to a worker process: {error}. Create "
            "that object inside the function, or pass a ThreadPoolExecutor as workers."
        ) from error
    return pickle.dumps((_named_in(payload, files), {}, payload))


def _named_in(payload: bytes, modules: dict[str, _T]) -> dict[str, _T]:
    return {name: file for name, file in modules.items() if name.encode() in payload}


def _modules_in(folders: set[Path]) -> set[str]:
    """The imported modules and packages that lie in these folders and are pure Python."""
    if not folders:
        return set()
    found, compiled = set(), set()
    for name, module in sys.modules.copy().items():
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if not file:
            continue
        top = name.partition(".")[0]
        if not file.endswith(".py"):
            compiled.add(top)
        elif top not in found and top in file:
            depth = name.count(".") + file.endswith("__init__.py")
            if folders.intersection(Path(file).absolute().parents[depth : depth + 1]):
                found.add(top)
    return (found & sys.modules.keys()) - compiled - {"diffolve", "__main__"}


@contextlib.contextmanager
def _by_value(names: list[str]) -> Iterator[None]:
    # cloudpickle's register is global, so leave it as it was.
    with _lock, contextlib.ExitStack() as stack:
        for name in set(names) - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, item: Any) -> Any:
        # These pickle by name, which means nothing to a worker if their module travels by value.
        if isinstance(item, functools._lru_cache_wrapper):
            top = str(item.__module__).partition(".")[0]
            if top == "__main__" or top in cloudpickle.list_registry_pickle_by_value():
                return _cached, (item.__wrapped__, item.cache_parameters())
        return super().reducer_override(item)


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _dumps(content: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(content)
    return file.getvalue()


def pack_error(error: BaseException) -> bytes:
    """An exception for `pickle.loads`, as its own type even if it does not pickle."""
    with contextlib.suppress(Exception):
        data = _dumps(error)
        copy = pickle.loads(data)
        if type(copy) is type(error) and str(copy) == str(error):
            return data
    # Typically its constructor takes other arguments than it passes on, or it holds a handle.
    kind = next(cls for cls in type(error).__mro__ if _or_text(cls) is cls)
    attributes = {name: _or_text(value) for name, value in vars(error).items()}
    return _dumps(_Call(_rebuilt, (kind, tuple(map(_or_text, error.args)), attributes)))


class _Call:
    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def _or_text(value: object) -> object:
    try:
        pickle.loads(_dumps(value))
    except Exception:
        return repr(value)
    return value


def _rebuilt(
    kind: type[BaseException], args: tuple[Any, ...], attributes: dict[str, Any]
) -> BaseException:
    error = kind.__new__(kind, *args)
    vars(error).update(attributes)
    object.__setattr__(error, "args", args)
    return error
