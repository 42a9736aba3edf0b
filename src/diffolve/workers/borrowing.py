"""Finds what cannot be copied in the user's modules, so that a worker uses its own instead.

Each global of a module is pickled on trial before it is sent. If that fails, the smallest part at
fault, such as a loaded library, is borrowed: the worker imports the module, and takes the object
from the same place. A lock is simply made anew.
"""

import abc
import contextlib
import functools
import threading
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from diffolve.errors import ConfigError
from diffolve.workers.by_value import ByValuePickler, DeferredCall
from diffolve.workers.modules import imported

_NEW_LOCK = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}


class Uncopyable:
    """Takes the place of a global that cannot be copied, and that the sent code does not name."""


class StandIns:
    """Decides what is sent in place of each object of the user's modules that cannot be copied."""

    def __init__(self, users_modules: dict[str, ModuleType]) -> None:
        self.users_modules = users_modules
        self.homes: dict[int, tuple[str, str]] = {}
        """The module and name of each global, by its id."""
        for module_name, module in users_modules.items():
            for name, value in list(object.__getattribute__(module, "__dict__").items()):
                self.homes.setdefault(id(value), (module_name, name))
        self.found: dict[int, DeferredCall] = {}
        """The stand-in for each object that has one, by its id."""
        self.locks: list[object] = []
        """Kept alive so that no other object takes one's id: a `__reduce__` may have made it."""
        self._examined: set[int] = set()

    def get(self, item: object, borrow: bool) -> DeferredCall | None:
        """The stand-in for this object, or None if it is sent as it is.

        Without `borrow`, a global that cannot be copied becomes an `Uncopyable`.
        """
        if id(item) in self.homes and id(item) not in self._examined:
            module_name, name = self.homes[id(item)]
            if borrow:
                self._borrow_faulty_parts(item, module_name, (name,))
            elif not self._can_copy(item):
                self.found[id(item)] = DeferredCall(Uncopyable)
            self._examined.add(id(item))
        return self.found.get(id(item))

    def _borrow_faulty_parts(self, item: object, module_name: str, path: tuple[Any, ...]) -> None:
        if id(item) in self._examined or self._can_copy(item):
            return
        self._examined.add(id(item))
        if isinstance(item, dict | list | tuple | FunctionType) or self._is_plain(item):
            for key, part in _parts(item).items():
                self._borrow_faulty_parts(part, module_name, (*path, key))
        if not self._can_copy(item):
            file = self.users_modules[module_name].__file__
            self.found[id(item)] = DeferredCall(_borrowed, module_name, file, path)

    def _is_plain(self, item: object) -> bool:
        """Whether a class or an instance is no more than its attributes, unlike a library's."""
        kind = type(item)
        return kind in (type, abc.ABCMeta, SimpleNamespace) or kind.__module__ in self.users_modules

    def _can_copy(self, item: object) -> bool:
        try:
            _TrialPickler(self, item).dump(item)
        except Exception:
            return False
        return True


class _TrialPickler(ByValuePickler):
    """Pickles one object into nothing. It skips other globals, which have trials of their own."""

    def __init__(self, stand_ins: StandIns, subject: object) -> None:
        nowhere = SimpleNamespace(write=lambda _: None)
        super().__init__(nowhere, stand_ins.users_modules, buffer_callback=nowhere.write)
        self._stand_ins, self._subject = stand_ins, subject

    def reducer_override(self, item: Any) -> Any:
        if type(item) in _NEW_LOCK:
            self._stand_ins.locks.append(item)
            self._stand_ins.found[id(item)] = DeferredCall(_NEW_LOCK[type(item)])
        is_other_global = item is not self._subject and id(item) in self._stand_ins.homes
        is_module = isinstance(item, ModuleType) and item.__name__ in self.users_modules
        if item is not tuple and (
            is_other_global or is_module or id(item) in self._stand_ins.found
        ):
            return tuple, ()
        return super().reducer_override(item)


def _parts(item: Any) -> dict[Any, Any]:
    if isinstance(item, dict):
        return item
    if isinstance(item, list | tuple):
        return dict(enumerate(item))
    parts = dict(getattr(item, "__dict__", {}))
    if isinstance(item, FunctionType):
        parts["__defaults__"] = item.__defaults__
        for index, cell in enumerate(item.__closure__ or ()):
            with contextlib.suppress(ValueError):  # the cell is empty
                parts[index] = cell.cell_contents
    return parts


def _borrowed(module_name: str, file: str, path: tuple[Any, ...]) -> Any:
    try:
        module = imported(module_name, file)
        return functools.reduce(lambda whole, key: _parts(whole)[key], path, module)
    except (ImportError, LookupError, ConfigError) as error:
        raise ValueError(
            f"{path[0]} in {file} cannot be copied, and importing that file there does not give "
            "it. Create it inside the function"
        ) from error
