"""Pickles the user's functions and classes by value, and those of libraries by name.

cloudpickle's `register_pickle_by_value` falls short in two ways, which this module makes up for. A
copied function must share the namespace of its copied module, so that `model.TARGET` and the global
`TARGET` stay one variable. And each load must make new classes, where cloudpickle would overwrite
an earlier copy, or the original if it is in the same process.
"""

import abc
import ctypes
import enum
import functools
import importlib
import marshal
import sys
import types
import typing
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle

from diffolve.workers.modules import SCRIPT_NAMES

_FUNCTION_ATTRIBUTES = (
    "__name__",
    "__qualname__",
    "__module__",
    "__doc__",
    "__defaults__",
    "__kwdefaults__",
    "__dict__",
)
_MADE_WITH_A_CLASS = (
    "__module__",
    "__dict__",
    "__weakref__",
    "_abc_impl",
    "__annotate_func__",
    "__annotations_cache__",
)
_ENUM_OPTIONS = ("_missing_", "_boundary_")


class DeferredCall:
    """A stand-in that is unpickled as `function(*arguments)`."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.function, self.arguments = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


class ByValuePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles functions and classes. A subclass decides what becomes of the user's modules."""

    def __init__(self, file: Any, users_modules: dict[str, ModuleType], **options: Any) -> None:
        super().__init__(file, **options)
        self.users_modules = users_modules
        self._class_holders: dict[int, list[type]] = {}
        self._namespaces: list[dict[str, Any]] = []
        """Kept alive, since cloudpickle knows each by its id."""

    def namespace_of(self, module: ModuleType) -> DeferredCall:
        """A stand-in for the globals of this module's functions."""
        return DeferredCall(vars, module)

    def globals_sent_with(self, function: FunctionType) -> dict[str, Any]:
        """The globals of a module's function, of which cloudpickle sends those that it uses."""
        return {}

    def goes_by_value(self, definition: Any) -> bool:
        """Whether a function or class is the user's, or cannot be imported by its name."""
        if isinstance(definition, type) and definition.__module__ == "builtins":
            return False  # cloudpickle knows those that have no public name
        library = self._library(definition.__module__)
        try:
            found = functools.reduce(getattr, definition.__qualname__.split("."), library)
        except AttributeError:
            return True
        return found is not definition

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, FunctionType) and self.goes_by_value(item):
            return self._reduce_function(item)
        if isinstance(item, type) and self.goes_by_value(item):
            return _reduce_class(item, self._class_holders.setdefault(id(item), []))
        if isinstance(item, functools._lru_cache_wrapper) and self.goes_by_value(item):
            return _cached, (item.__wrapped__, item.cache_parameters())
        if isinstance(item, CodeType):  # cloudpickle drops the file's name, which tracebacks need
            return marshal.loads, (marshal.dumps(item),)
        if isinstance(item, ModuleType) and self._library(item.__name__) is item:
            return importlib.import_module, (item.__name__,)  # also a subclass of ModuleType
        if isinstance(item, WeakKeyDictionary):  # as in `functools.singledispatch`
            return WeakKeyDictionary, (dict(item),)
        if isinstance(item, ctypes.CDLL):  # it would pickle, as an address in this process
            raise TypeError("cannot pickle a loaded library")
        if isinstance(item, FunctionType | type):
            return super().reducer_override(item)
        return _reduce_type_hint(item) or self._reduce_singleton(item) or NotImplemented

    def _library(self, name: Any) -> ModuleType | None:
        is_users = name in self.users_modules or name in SCRIPT_NAMES
        return None if is_users else sys.modules.get(name)

    def _reduce_function(self, function: FunctionType) -> Any:
        """Give cloudpickle a twin of the function, which it cannot find by name and so copies."""
        namespace = function.__globals__
        home = namespace.get("__name__", "")
        module = None if home in SCRIPT_NAMES else sys.modules.get(home)
        if module is not None and vars(module) is namespace:
            namespace = self.globals_sent_with(function)
            self.globals_ref[id(namespace)] = self.namespace_of(module)
            self._namespaces.append(namespace)
        twin = FunctionType(function.__code__, namespace, closure=function.__closure__)
        for name in _FUNCTION_ATTRIBUTES:
            setattr(twin, name, getattr(function, name))
        twin.__annotations__ = _annotations(function)
        return super().reducer_override(twin)

    def _reduce_singleton(self, item: Any) -> Any:
        """Handle an object that its module knows by identity, or that pickles as its own name."""
        attributes = getattr(item, "__dict__", None)
        if attributes == {} and (library := self._library(type(item).__module__)):
            for name, value in vars(library).items():
                if value is item:
                    return getattr, (library, name)
        if not isinstance(attributes, dict):
            return None
        if attributes.get("__module__", type(item).__module__) in self.users_modules:
            reducer = self.dispatch_table.get(type(item))
            found = reducer(item) if reducer else item.__reduce_ex__(cloudpickle.DEFAULT_PROTOCOL)
            # By its name, it would come from the worker's import of the module.
            return (object.__new__, (type(item),), attributes) if isinstance(found, str) else found
        return None


def _annotations(definition: Any) -> dict[str, Any]:
    try:
        return dict(getattr(definition, "__annotations__", {}))
    except Exception:  # Python 3.14 evaluates them only now, and they may be for type checkers only
        return {}


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _reduce_class(cls: Any, holder: list[type]) -> tuple[Any, ...]:
    """Reduce a class to one that is made empty and then filled, since its methods may refer to it.

    If a base refers to the class, pickle asks for it twice. `holder` lets it be made only once.
    """
    attributes = {
        name: value
        for name, value in vars(cls).items()
        if name not in _MADE_WITH_A_CLASS and not _is_slot(cls, value)
    }
    if sys.version_info >= (3, 14):  # where they are no longer among the attributes
        attributes["__annotations__"] = _annotations(cls)
    body = {"__module__": cls.__module__, "__qualname__": cls.__qualname__}
    members = dict(cls.__members__) if issubclass(cls, enum.Enum) else {}
    if issubclass(cls, enum.Enum):
        body |= {name: member.value for name, member in members.items()}
        attributes = {
            name: value
            for name, value in attributes.items()
            if name not in members and (name in _ENUM_OPTIONS or not _is_sunder(name))
        }
    bases = vars(cls).get("__orig_bases__", cls.__bases__)
    state = attributes, {name: vars(member) for name, member in members.items()}, _registered(cls)
    return (
        _new_class,
        (holder, type(cls), cls.__name__, bases, body),
        state,
        None,
        None,
        _fill_class,
    )


def _registered(cls: type) -> list[type]:
    """The classes that were given to `cls.register`, which `abc` has no public way to list."""
    references = vars(abc)["_get_dump"](cls)[0] if isinstance(cls, abc.ABCMeta) else ()
    return [reference() for reference in references]


def _is_slot(cls: type, value: object) -> bool:
    descriptors = types.MemberDescriptorType, types.GetSetDescriptorType
    return isinstance(value, descriptors) and value.__objclass__ is cls


def _is_sunder(name: str) -> bool:
    """Whether a name has the form that `enum` keeps for itself, as `_member_map_` has."""
    return name[0] == name[-1] == "_" and not name.startswith("__")


def _new_class(
    holder: list[type], metaclass: type, name: str, bases: tuple[Any, ...], body: dict[str, Any]
) -> type:
    def write_body(namespace: dict[str, Any]) -> None:
        for key, value in body.items():  # one by one, which is how an enum notices its members
            namespace[key] = value

    if not holder:
        holder.append(types.new_class(name, bases, {"metaclass": metaclass}, write_body))
    return holder[0]


def _fill_class(cls: Any, state: tuple[Any, ...]) -> None:
    attributes, members, registered = state
    for name, value in attributes.items():
        setattr(cls, name, value)
    for name, member_attributes in members.items():
        vars(cls[name]).update(member_attributes)
    for subclass in registered:
        abc.ABCMeta.register(cls, subclass)


def _reduce_type_hint(item: Any) -> tuple[Any, ...] | None:
    """Handle the objects of `typing` that would pickle by name, or with a module's globals."""
    if type(item) in (typing.TypeVar, typing.ParamSpec, typing.TypeVarTuple):
        return type(item), (item.__name__,)
    if type(item) is typing.ForwardRef:
        return typing.ForwardRef, (item.__forward_arg__,)
    if type(item) is not getattr(typing, "TypeAliasType", None):  # it is new in Python 3.12
        return None
    # The alias looks its value up in `scope` when asked, so the value may refer to the alias.
    scope = {"__name__": item.__module__}
    try:
        value = item.__value__
    except Exception:  # it is for type checkers only
        value = Any
    arguments = item.__name__, [each.__name__ for each in item.__type_params__], scope
    return _new_alias, arguments, (scope, value), None, None, _fill_alias


def _new_alias(name: str, parameters: list[str], scope: dict[str, Any]) -> Any:
    brackets = f"[{', '.join(parameters)}]" if parameters else ""
    exec(f"type {name}{brackets} = __value__", scope)
    return scope[name]


def _fill_alias(_alias: object, state: tuple[dict[str, Any], Any]) -> None:
    scope, scope["__value__"] = state
