"""The one way in which code reaches another process: by value, as the caller has it now.

Libraries go by name. Each of the user's modules that the code reaches is rebuilt as a private copy,
whose functions share its globals. What the code names must arrive, or the whole is refused; the
rest of such a module follows as far as it can. An object in a module that cannot be copied, such as
a loaded library, is borrowed from the worker's own import of that module.
"""

import contextlib
import ctypes
import dis
import enum
import functools
import gc
import importlib.util
import io
import marshal
import operator
import pickle
import re
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from cloudpickle import cloudpickle

from diffolve.config.references import FILE_MODULE_PREFIX, load_reference
from diffolve.errors import ConfigError
from diffolve.workers import state
from diffolve.workers.modules import is_users_file, users_modules

_MAIN = ("__main__", "__mp_main__")
_IDENTITY = ("__name__", "__file__", "__package__")
_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
_IMPORT = dis.opmap["IMPORT_NAME"]
_NOT_SEARCHED = (ModuleType, int, float, str)
_THREADS = "Create that object inside the function, or pass a ThreadPoolExecutor as workers."


def pack(
    content: object,
    what: str = "the functions and their arguments",
    advice: str = _THREADS,
    classes: list[type] | None = None,
) -> bytes:
    """The content with the caller's settings. `what` and `advice` are for the refusal.

    `classes` gets the originals of `Copy.classes`.
    """
    left_out: set[tuple[str, str]] = set()
    while True:
        known = len(left_out)
        try:
            data = _Packer([] if classes is None else classes).pack(content, left_out)
        except Exception as error:
            raise ConfigError(f"cannot send {what} to a worker: {error}. {advice}") from error
        if len(left_out) == known:
            return data


def unpack(data: bytes) -> Any:
    """A new copy of what `pack` was given."""
    return Copy(data).content


class Copy:
    """What `pack` was given, with the modules, classes and generators that came along."""

    def __init__(self, data: bytes) -> None:
        imports, needed, total, stream = pickle.loads(data)
        for name, file in imports:  # a module may set up a library, as its copy does not
            with contextlib.suppress(Exception, SystemExit):
                _imported(name, file)
        load = pickle.Unpickler(io.BytesIO(stream)).load
        loaded = 0
        try:
            self.content, self.settings, parts = load()
            for loaded in range(1, total):  # noqa: B007
                module, name, value, more = load()
                vars(module)[name] = value
                parts += more
        except Exception as error:
            if loaded < needed:
                reason = f"{type(error).__name__}: {error}"
                raise ConfigError(f"a worker cannot load the code sent to it: {reason}") from error
        self.modules: dict[str, ModuleType] = dict(
            part for part in parts if isinstance(part, tuple)
        )
        self.classes = [part for part in parts if isinstance(part, type)]
        self._generators = [part for part in parts if isinstance(part, state.GENERATORS)]

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        """Within the block, imports find the copied modules, and the process has the settings."""
        hidden = {name: sys.modules[name] for name in self.modules if name in sys.modules}
        sys.modules.update(self.modules)
        self._count = len(sys.modules)
        try:
            with self.settings.in_process():
                yield
        finally:
            # What was imported meanwhile may refer to the copies, so it is private too.
            self.modules |= self._imported_since()
            for name in self.modules.keys() - hidden.keys():
                sys.modules.pop(name, None)
            sys.modules.update(hidden)

    def reseed(self, stream: int, *others: object, forget: bool = False) -> None:
        """While installed: move the generators to a stream, with those of later imports."""
        imported = self._imported_since().values()
        held = [value for module in imported for value in vars(module).values()]
        state.reseed([*self._generators, *held, *others], stream, forget)

    def generator_states(self) -> bytes:
        return pickle.dumps(self._generators)

    def _imported_since(self) -> dict[str, ModuleType]:
        return users_modules(list(sys.modules)[self._count :])


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, classes: list[type]) -> None:
        super().__init__(stream := io.BytesIO())
        self.classes = classes
        classes.clear()
        self._spare = False
        """Whether no code names the attribute that is being written."""
        self._stream = stream
        self._own = users_modules(list(sys.modules))
        self._reached: dict[str, ModuleType] = {}
        self._named = {"__path__", "__getattr__", "__all__"}
        self._parts: list[Any] = []
        self._spaces = {id(vars(each)): _Call(_blank, each) for each in self._own.values()}
        self.globals_ref.update({key: _Call(vars, blank) for key, blank in self._spaces.items()})

    def pack(self, content: object, left_out: set[tuple[str, str]]) -> bytes:
        """Adds the spare attributes that fail to `left_out`. If any does, the data is spoilt."""
        self._write(content, state.Settings())
        seen: set[tuple[str, str]] = set()
        records = 1
        for needed_only in (True, False):
            while todo := [
                (name, key)
                for name, module in self._reached.items()
                for key in vars(module)
                if (key in self._named if needed_only else (name, key) not in left_out)
                and (name, key) not in seen
                and key not in ("__builtins__", "__loader__", "__spec__", "__warningregistry__")
            ]:
                for name, key in todo:
                    self._spare = not needed_only
                    try:
                        self._write(self._own[name], key, vars(self._own[name])[key])
                    except Exception:
                        if needed_only:
                            raise
                        left_out.add((name, key))
                seen.update(todo)
            if needed_only:
                needed = records + len(seen)
                imports = [
                    (name, vars(module).get("__file__"))
                    for name, module in self._reached.items()
                    # A module that is still being imported would make this very call again.
                    if not getattr(module.__spec__, "_initializing", False)
                    and not name.startswith(FILE_MODULE_PREFIX)
                ]
        return pickle.dumps((imports, needed, records + len(seen), self._stream.getvalue()))

    def _write(self, *items: object) -> None:
        self._parts = []  # comes last, and so is full by the time that it is written
        self.dump((*items, self._parts))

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
        if isinstance(item, FunctionType | type | functools._lru_cache_wrapper):
            return self._definition(item)
        if isinstance(item, CodeType):
            self._read(item)
            return marshal.loads, (marshal.dumps(item),)  # keeps the file's name, for tracebacks
        if isinstance(item, TypeVar) and item.__module__ in self._own:
            return cloudpickle._make_typevar, cloudpickle._decompose_typevar(item)
        if isinstance(item, enum.Enum) and type(item) in self.classes:
            return type(item), (item.value,), vars(item)
        if isinstance(item, WeakKeyDictionary):  # as in `functools.singledispatch`
            return WeakKeyDictionary, (dict(item),)
        if isinstance(item, state.GENERATORS):
            if item in state.GLOBAL_GENERATORS:
                return state.global_generator, (state.GLOBAL_GENERATORS.index(item),)
            self._parts.append(item)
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
        self.classes.append(item)
        members = list(item) if issubclass(item, enum.Enum) else None  # for their attributes
        return found[0], (*found[1][:-2], None, None), (found[2][0], members), *found[3:]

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


def _imported(name: str, file: str) -> ModuleType:
    if name.startswith(FILE_MODULE_PREFIX):
        return sys.modules[load_reference(f"{file}:__name__")]
    return importlib.import_module(name)


def _borrowed(name: str, file: str, path: tuple[Any, ...], outline: str) -> Any:
    with contextlib.suppress(ImportError, LookupError, ConfigError):
        found = functools.reduce(lambda at, key: _children(at)[key], path, _imported(name, file))
        if _outline(found) == outline:
            return found
    raise ValueError(
        f"{path[0]} in {file} cannot be copied, and importing that file there does not give the "
        "same object. Create it inside the function"
    )
