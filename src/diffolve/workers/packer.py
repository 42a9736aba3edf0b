"""The pickler behind `shipping.pack`, and the functions that its data calls on a worker.

The stream is a series of records that share one memo: the content, then the modules' attributes
that any code in it names, then the spare ones. A spare one that cannot be pickled is taken back.
"""

import contextlib
import ctypes
import dis
import enum
import functools
import gc
import importlib.util
import io
import itertools
import marshal
import operator
import re
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from cloudpickle import cloudpickle

from diffolve.config.references import FILE_MODULE_PREFIX
from diffolve.errors import ConfigError
from diffolve.workers import generators, state
from diffolve.workers.modules import imported, is_users_file, users_modules

_MAIN = ("__main__", "__mp_main__")
_IDENTITY = ("__name__", "__file__", "__package__")
_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
_UNSENT = ("__builtins__", "__loader__", "__spec__", "__warningregistry__")
_IMPORT = dis.opmap["IMPORT_NAME"]
_NOT_SEARCHED = (ModuleType, int, float, str)


class Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, classes: list[type]) -> None:
        super().__init__(stream := io.BytesIO())
        self._stream, self._classes = stream, classes
        self._own = users_modules(list(sys.modules))
        self._spaces = {id(vars(each)): _Call(_blank, each) for each in self._own.values()}
        self.globals_ref.update({key: _Call(vars, blank) for key, blank in self._spaces.items()})
        self._reached: dict[str, ModuleType] = {}
        self._named = {"__path__", "__getattr__", "__all__"}
        self._tried: set[tuple[str, str]] = set()
        self._records: list[tuple[Any, ...]] = []
        self._spare = False
        """Whether no code names the attribute that is being written."""

    def pack(self, content: object) -> tuple[list[tuple[str, str]], int, int, bytes]:
        """The modules to import first, the numbers of needed and of all records, and the stream."""
        self._write(content, state.Settings())
        for attribute in self._attributes():
            self._write(*attribute)
        imports = [
            (name, vars(module).get("__file__", ""))
            for name, module in self._reached.items()
            # A module that is still being imported would make this very call again.
            if not getattr(module.__spec__, "_initializing", False)
            and not name.startswith(FILE_MODULE_PREFIX)
        ]
        needed, self._spare = len(self._records), True
        for attribute in self._attributes():
            self._write_if_possible(*attribute)
        return imports, needed, len(self._records), self._stream.getvalue()

    def _attributes(self) -> Iterator[tuple[ModuleType, str, Any]]:
        """Those that are yet to be written. Writing one may reach and name others."""
        while todo := [
            (name, key)
            for name, module in self._reached.items()
            for key in vars(module)
            if (self._spare or key in self._named)
            and (name, key) not in self._tried
            and key not in _UNSENT
        ]:
            self._tried.update(todo)
            yield from ((self._own[name], key, vars(self._own[name])[key]) for name, key in todo)

    def _write(self, *items: object) -> None:
        self._parts: list[Any] = []  # comes last, and so is full by the time that it is written
        self.dump(record := (*items, self._parts))
        self._records.append(record)

    def _write_if_possible(self, *items: object) -> None:
        size, classes, reached = self._stream.tell(), len(self._classes), len(self._reached)
        try:
            self._write(*items)
        except Exception:
            self._stream.truncate(self._stream.seek(size))
            del self._classes[classes:]
            self._reached = dict(itertools.islice(self._reached.items(), reached))
            # The memo numbers what has been written, and a record comes after all that it holds.
            memo = self.memo.copy()
            last, _ = memo[id(self._records[-1])]
            self.memo: Any = {key: entry for key, entry in memo.items() if entry[0] <= last}

    def _reach(self, name: str) -> None:
        if name in self._own and name not in self._reached:
            self._reach(name.rpartition(".")[0])
            self._reached[name] = self._own[name]
            self._parts.append((name, self._own[name]))

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, _Call) and item.function is _blank:
            space = vars(item.argument)
            return _blank, ({key: space[key] for key in _IDENTITY if key in space},)
        if isinstance(item, ModuleType) and id(vars(item)) in self._spaces:
            self._reach(item.__name__)
            return operator.itemgetter(0), ([self._spaces[id(vars(item))]],)
        if isinstance(item, ModuleType) and self._library(item.__name__) is item:
            return cloudpickle.subimport, (item.__name__,)  # also one of a class of its own
        if isinstance(item, FunctionType | type | functools._lru_cache_wrapper):
            return self._definition(item)
        if isinstance(item, CodeType):
            self._read(item)
            return marshal.loads, (marshal.dumps(item),)  # keeps the file's name, for tracebacks
        if isinstance(item, TypeVar) and item.__module__ in self._own:
            return cloudpickle._make_typevar, cloudpickle._decompose_typevar(item)
        if isinstance(item, enum.Enum) and type(item) in self._classes:
            return type(item), (item.value,), vars(item)
        if isinstance(item, WeakKeyDictionary):  # as in `functools.singledispatch`
            return WeakKeyDictionary, (dict(item),)
        if isinstance(item, generators.GENERATORS):
            if item in generators.GLOBAL_GENERATORS:
                return generators.global_generator, (generators.GLOBAL_GENERATORS.index(item),)
            self._parts.append(item)
        if getattr(item, "__dict__", None) == {} and (home := self._library(type(item).__module__)):
            for name, value in vars(home).items():
                if value is item:  # a library's sentinel, which it knows by its identity
                    return getattr, (home, name)
        return self._object(item)

    def _object(self, item: Any) -> Any:
        try:
            if isinstance(item, ctypes.CDLL):  # it would pickle, as an address in this process
                raise TypeError("cannot pickle a loaded library")
            reducer = self.dispatch_table.get(type(item))
            found = reducer(item) if reducer else item.__reduce_ex__(self.proto)
            if isinstance(found, str) and getattr(item, "__module__", None) in self._own:
                return object.__new__, (type(item),), vars(item)  # by name, it would be imported
            return found
        except Exception:
            # A borrowed callback would run in the worker's import, and not in the copy.
            calls_back = any(isinstance(part, FunctionType) for part in gc.get_referents(item))
            needless = self._spare and type(item) not in _LOCKS
            if calls_back or needless or id(item) not in self._places:
                raise
        if type(item) in _LOCKS:
            return _LOCKS[type(item)], ()
        _, name, path = self._places[id(item)]
        return _borrowed, (name, self._own[name].__file__, path, _outline(item))

    def _definition(self, item: Any) -> Any:
        home = getattr(item, "__module__", None)
        own = home in self._own or home in _MAIN
        if own and "<" not in getattr(item, "__qualname__", "<"):
            self._reach(str(home))
        if isinstance(item, FunctionType):
            own = own or id(item.__globals__) in self._spaces
            return self._dynamic_function_reduce(item) if own else super().reducer_override(item)
        if not isinstance(item, type):
            return (_cached, (item.__wrapped__, item.cache_parameters())) if own else NotImplemented
        found = cloudpickle._dynamic_class_reduce(item) if own else super().reducer_override(item)
        if found is NotImplemented or len(found) == 2:
            return found
        # With its tracking id, the class would overwrite an earlier copy, or even the original.
        self._parts.append(item)
        self._classes.append(item)
        members = list(item) if issubclass(item, enum.Enum) else None  # for their attributes
        return found[0], (*found[1][:-2], None, None), (found[2][0], members), *found[3:]

    def _dynamic_function_reduce(self, item: FunctionType) -> Any:
        """A library's wrapper, as from a decorator, goes on using that library's globals."""
        make, arguments, (attributes, slots), *rest = super()._dynamic_function_reduce(item)
        library = self._library(item.__globals__.get("__name__"))
        if library and vars(library) is item.__globals__:
            arguments = arguments[0], _Call(vars, library), *arguments[2:]
            slots["__globals__"] = {}
        return make, arguments, (attributes, slots), *rest

    def _library(self, name: Any) -> ModuleType | None:
        return None if name in self._own or name in _MAIN else sys.modules.get(name)

    def _read(self, code: CodeType) -> None:
        """Note the names that the code uses, and reach the modules that it imports."""
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                self._read(inner)
        self._named.update(code.co_names, (c for c in code.co_consts if isinstance(c, str)))
        unknown = not {"import_module", "__import__"}.isdisjoint(code.co_names)
        homes: list[str] = []
        for step in dis.get_instructions(code) if _IMPORT in code.co_code[::2] else ():
            if step.opname == "IMPORT_NAME":  # by the end of the name, as it may be relative
                homes = [
                    n for n in self._own if not step.argval or f".{n}".endswith(f".{step.argval}")
                ]
                unknown |= not homes and _is_unread(step.argval)
                self._named.update(step.argval.split("."))
                for name in homes if step.argval else ():
                    self._reach(name)
            elif step.opname == "IMPORT_FROM" and homes:
                holders = [name for name in homes if step.argval in vars(self._own[name])]
                unknown |= not holders
                for name in holders:
                    self._reach(name)
        for name in self._own if unknown and not self._spare else ():
            self._reach(name)

    @functools.cached_property
    def _places(self) -> dict[int, tuple[Any, str, tuple[Any, ...]]]:
        """Each object in the user's modules, with a module and the shortest path from there."""
        places: dict[int, Any] = {}
        queue = deque[Any]((vars(module), name, ()) for name, module in self._own.items())
        while queue:
            item, name, path = place = queue.popleft()
            if places.setdefault(id(item), place) is place:
                queue += [
                    (child, name, (*path, key))
                    for key, child in _children(item).items()
                    if not issubclass(type(child), _NOT_SEARCHED) and key != "__builtins__"
                ]
        return places


class _Call:
    """Arrives as `function(argument)`."""

    def __init__(self, function: Callable[[Any], Any], argument: Any) -> None:
        self.function, self.argument = function, argument

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, (self.argument,)


def _blank(identity: dict[str, Any]) -> ModuleType:
    module = ModuleType("")
    vars(module).update(identity)
    return module


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _is_unread(name: str) -> bool:
    """Whether this may be a module of the user's that is yet to run, and to import any other."""
    top = name.partition(".")[0]
    if not top or top in sys.modules:
        return name not in sys.modules and bool(users_modules([top]))
    spec = importlib.util.find_spec(top)
    return spec is None or not spec.origin or (spec.has_location and is_users_file(spec.origin))


def _children(item: Any) -> dict[Any, Any]:
    if isinstance(item, dict):
        return item
    if isinstance(item, list | tuple):
        return dict(enumerate(item))
    if isinstance(item, FunctionType):
        cells = map(cloudpickle._get_cell_contents, item.__closure__ or ())
        return {**vars(item), **dict(enumerate([item.__defaults__, *cells]))}
    return dict(getattr(item, "__dict__", {}))


def _outline(item: object) -> str:
    return re.sub(r"(0x|handle )\w+", "", repr(item))


def _borrowed(name: str, file: str, path: tuple[Any, ...], outline: str) -> Any:
    with contextlib.suppress(ImportError, LookupError, ConfigError):
        found = functools.reduce(lambda at, key: _children(at)[key], path, imported(name, file))
        if _outline(found) == outline:
            return found
    raise ValueError(
        f"{path[0]} in {file} cannot be copied, and importing that file there does not give the "
        "same object. Create it inside the function"
    )
