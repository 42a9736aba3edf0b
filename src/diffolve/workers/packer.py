"""Decides which of the user's modules, and which of their globals, are sent with some content.

The stream is a series of pickles, called records, that share one memo. The content comes first.
Then come the globals whose names appear in the code sent so far, which the worker must be able to
load. The other globals of those modules come last, since only `getattr` and its like can reach
them, and the worker loads as many of them as it can.
"""

import dis
import functools
import io
import operator
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from diffolve.config.references import FILE_MODULE_PREFIX
from diffolve.workers import generators
from diffolve.workers.borrowing import StandIns
from diffolve.workers.by_value import ByValuePickler, DeferredCall
from diffolve.workers.modules import SCRIPT_NAMES, is_library, users_modules

_IDENTITY = ("__name__", "__file__", "__package__")
_ALWAYS_NEEDED = ("__path__", "__getattr__", "__all__")
_IMPORT_FUNCTIONS = {"import_module", "__import__"}
_NEVER_SENT = ("__builtins__", "__loader__", "__spec__", "__warningregistry__", "__annotate__")


class Records(NamedTuple):
    """The stream of records, with what a worker must know to load it."""

    stream: bytes
    total: int
    needed: int
    """How many records, from the first on, the worker must be able to load."""
    imports: list[tuple[str, str]]
    """The name and file of each module that the worker imports first, if it can."""


class Packer(ByValuePickler):
    """Writes the records, each with a list of the modules, classes and generators new in it."""

    def __init__(self, classes: list[type]) -> None:
        self._stream = io.BytesIO()
        super().__init__(self._stream, users_modules(list(sys.modules)))
        self._classes = classes
        self._stand_ins = StandIns(self.users_modules)
        self._script = sys.modules["__main__"]
        self._script_globals = {id(value): name for name, value in vars(self._script).items()}
        self._copies: dict[ModuleType, DeferredCall] = {}
        self._whole: dict[str, ModuleType] = {}
        """The modules that are sent whole. A closure alone brings only the globals it reads."""
        self._names = set(_ALWAYS_NEEDED)
        self._sent: set[tuple[ModuleType, str]] = set()
        self._new: list[Any] = []
        self._count = 0
        self._needed = True
        """True while the records that a worker must be able to load are being written."""

    def pack(self, content: object) -> Records:
        self._new += [(name, self._copy_of(self._script)) for name in SCRIPT_NAMES]
        self._write(content)
        self._write_globals()
        imports = [
            (name, vars(module).get("__file__", ""))
            for name, module in self._whole.items()
            # A module that is still being imported would make this very call again.
            if not getattr(module.__spec__, "_initializing", False)
            and not name.startswith(FILE_MODULE_PREFIX)
        ]
        needed, self._needed = self._count, False
        self._write_globals()
        return Records(self._stream.getvalue(), self._count, needed, imports)

    def _write(self, item: object) -> None:
        self.dump((item, self._new))  # the list comes last, so it is full when it is written
        self._new, self._count = [], self._count + 1

    def _write_globals(self) -> None:
        """Write in rounds, since each global may bring more code, and with it more names."""
        while unsent := list(self._unsent_globals()):
            self._sent.update(unsent)
            for module, name in unsent:
                self._write((self._copy_of(module), name, self._sendable(vars(module)[name])))

    def _sendable(self, value: object) -> object:
        return self._stand_ins.get(value, borrow=self._needed) or value

    def _unsent_globals(self) -> Iterator[tuple[ModuleType, str]]:
        for module in self._whole.values():
            for name in vars(module):
                wanted = not self._needed or name in self._names
                if wanted and name not in _NEVER_SENT and (module, name) not in self._sent:
                    yield module, name

    def _copy_of(self, module: ModuleType) -> DeferredCall:
        if module not in self._copies:
            identity = {name: vars(module)[name] for name in _IDENTITY if name in vars(module)}
            self._copies[module] = DeferredCall(_empty_module, identity)
        return self._copies[module]

    def _send_whole(self, name: Any) -> None:
        if name in self.users_modules and name not in self._whole:
            self._send_whole(name.rpartition(".")[0])
            self._whole[name] = self.users_modules[name]
            self._new.append((name, self._copy_of(self._whole[name])))

    def namespace_of(self, module: ModuleType) -> DeferredCall:
        is_users = module.__name__ in self.users_modules
        return DeferredCall(vars, self._copy_of(module) if is_users else module)

    def globals_sent_with(self, function: FunctionType) -> dict[str, Any]:
        namespace = function.__globals__
        if namespace["__name__"] not in self.users_modules:
            return {}
        if not self._needed and namespace["__name__"] in self._whole:
            return {}  # each has a record of its own, and cloudpickle's search of them is slow
        names = set(_names_in(function.__code__)).difference(_NEVER_SENT)
        return {name: self._sendable(namespace[name]) for name in names if name in namespace}

    def reducer_override(self, item: Any) -> Any:
        if stand_in := self._stand_ins.get(item, borrow=self._needed):
            return _as(stand_in)
        if item is self._script:
            return _as(self._copy_of(item))
        if isinstance(item, ModuleType) and self.users_modules.get(item.__name__) is item:
            self._send_whole(item.__name__)
            return _as(self._copy_of(item))
        if isinstance(item, generators.GENERATORS):
            if item in generators.GLOBAL_GENERATORS:
                return generators.global_generator, (generators.GLOBAL_GENERATORS.index(item),)
            self._new.append(item)
        if isinstance(item, CodeType):
            self._note_code(item)
        if isinstance(item, FunctionType | type | functools._lru_cache_wrapper):
            self._note_definition(item)
        return super().reducer_override(item)

    def _note_code(self, code: CodeType) -> None:
        """Note the names in this code, and send the modules that it may import when it runs."""
        self._names.update(_names_in(code))
        if not self._needed:
            return
        imports = [name for name in _imports_in(code) if not is_library(name)]
        for name in imports:
            self._send_whole(name)
        # A package, or a module that is not loaded yet, may go on to import any other module.
        known = all(name in self._whole and not _is_package(self._whole[name]) for name in imports)
        if not known or self._names & _IMPORT_FUNCTIONS:
            for name in self.users_modules:
                self._send_whole(name)

    def _note_definition(self, item: Any) -> None:
        if "<" not in getattr(item, "__qualname__", "<"):  # neither a lambda nor a local one
            self._send_whole(item.__module__)
        if isinstance(item, type) and self.goes_by_value(item):
            self._classes.append(item)
            self._new.append(item)
        if id(item) in self._script_globals:  # pickle, and so multiprocessing, look it up there
            script, name = self._copy_of(self._script), self._script_globals[id(item)]
            self._new.append(DeferredCall(setattr, script, name, item))


def _as(stand_in: DeferredCall) -> tuple[Any, ...]:
    """A reduction to the very object that `stand_in` becomes, wherever else that is used."""
    return operator.getitem, ([stand_in], 0)


def _empty_module(identity: dict[str, Any]) -> ModuleType:
    module = ModuleType("")
    vars(module).update(identity)
    return module


def _is_package(module: ModuleType) -> bool:
    return "__path__" in vars(module)


def _names_in(code: CodeType) -> Iterator[str]:
    """Every name by which this code might refer to a global of a module."""
    for constant in (*code.co_names, *code.co_consts):
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
        elif isinstance(constant, str):
            yield from constant.split(".")


def _imports_in(code: CodeType) -> Iterator[str]:
    """The modules that the import statements name, in this code and the functions inside it."""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _imports_in(instruction.argval)
