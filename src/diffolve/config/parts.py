"""A part: the component chosen for a slot, with its options."""

import copy
import functools
import inspect
import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import attrs

from diffolve.authoring.components import Child, component, hookimpl
from diffolve.config import registry
from diffolve.config.contract import check_hooks
from diffolve.config.names import match
from diffolve.config.references import is_reference, load_reference, reference_to
from diffolve.config.values import construct, option_fields, options_of, plain
from diffolve.errors import ConfigError
from diffolve.hookspecs import HOOK_NAMES, SLOTS

_IMMUTABLE = frozenset({int, float, bool, str, type(None)})


@attrs.frozen(eq=False)
class Part:
    """The choice of a component and its options, from which each run builds its own instance."""

    slot: str
    name: str
    """The registered name, or else a reference such as `module:Class`."""
    source: Callable[..., Any]
    """A component class, or a plain function that implements the slot's hook."""
    entry: registry.EntryPoint | None = None
    options: Mapping[str, Any] = attrs.field(factory=dict)
    """The options by name. One that holds components has a `Part`, or a tuple of them."""
    place: str = ""
    """Where the part sits if it is inside another, as in `mutation.parts[1]`."""
    edited: frozenset[str] = frozenset()
    """The options that were set after the part had been chosen, as on top of a preset."""

    @property
    def label(self) -> str:
        """Names the component and its package, for messages."""
        origin = f"package {self.entry.package}" if self.entry else "not from a registered package"
        return f"{self.place or self.slot} {self.name!r} ({origin})"

    @property
    def short_name(self) -> str:
        """The name without its module, which changes when a file is moved or run as a script."""
        return self.entry.name if self.entry else self.name.rpartition(":")[2]

    @property
    def cls(self) -> type:
        if isinstance(self.source, type):
            return self.source
        name = getattr(self.source, "__name__", "")
        hook = SLOTS[self.slot] or match(name, HOOK_NAMES, f"hook name for {self.label}")
        return _class_around(self.source, hook)

    @property
    def own_options(self) -> dict[str, Any]:
        """The options that hold no parts."""
        held = child_options(self.cls)
        return {k: value for k, value in self.options.items() if k not in held or value is None}

    def family(self) -> Iterator["Part"]:
        """This part, and all parts inside it."""
        yield self
        for name in child_options(self.cls):
            for child in _each(self.options.get(name)):
                yield from child.family()

    def children_of(self, component: object) -> Iterator[tuple["Part", Child]]:
        """Each part directly inside this one, with the `Child` that was built from it."""
        for name in child_options(self.cls):
            held = getattr(component, option_fields(self.cls)[name][0].name)
            yield from zip(_each(self.options.get(name)), _each(held), strict=True)

    def checked(self) -> "Part":
        """This part with every option converted, validated and filled in."""
        _check_class(self.cls, self.slot, self.label)
        children = self._for_children(Part.checked)
        part = attrs.evolve(self, options={**self.options, **children})
        given = {**self.options, **part._for_children(Part._as_child)}
        options = options_of(construct(self.cls, given, self.label))
        self._refuse_unused_edits(options)
        for name, (field, _) in option_fields(self.cls).items():
            if field.converter and name in self.options:  # or it would be converted twice
                options[name] = self.options[name]
        return attrs.evolve(self, options=options | children)

    def build(self) -> object:
        """A new component that shares nothing with what the user gave."""
        if _IMMUTABLE.issuperset(map(type, self.options.values())):
            return self.cls(**self.options)
        return self.cls(**copy.deepcopy(self.own_options), **self._for_children(Part._as_child))

    def _refuse_unused_edits(self, options: Mapping[str, Any]) -> None:
        """A component cannot tell an option that was set to its default from one left alone."""
        for name, rival in getattr(self.cls, "_unused_beside", {}).items():
            if name in self.edited and options[rival] is not None:
                raise ConfigError(
                    f"{self.label}: {name} and {rival} are both set; name the part anew, as in "
                    f'{self.slot} = {{ name = "{self.name}", {name} = {options[name]} }}'
                )

    def _as_child(self) -> Child:
        return Child(self.short_name.rpartition("<locals>.")[2], self.build())

    def _for_children(self, make: Callable[["Part"], Any]) -> dict[str, Any]:
        """The options that hold parts, with `make` applied to each of those parts."""
        held = {name: self.options.get(name) for name in child_options(self.cls)}
        return {
            name: tuple(map(make, value)) if isinstance(value, tuple) else make(value)
            for name, value in held.items()
            if value is not None
        }

    def to_dict(self) -> dict[str, Any]:
        fields, children = option_fields(self.cls), self._for_children(Part.to_dict)
        # TOML has no null, and an option left at a default of None needs no mention.
        options = {
            name: plain(children.get(name, value))
            for name, value in self.options.items()
            if value is not None or fields[name][0].default is not None
        }
        return {"name": self.name, **options}


def _each(held: Any) -> Sequence[Any]:
    return held if isinstance(held, tuple | list) else () if held is None else (held,)


class ChildOption(NamedTuple):
    slot: str
    many: bool
    optional: bool


@functools.lru_cache(maxsize=256)
def child_options(cls: type) -> dict[str, ChildOption]:
    """The options of a component class that hold components."""
    found = {}
    for name, (field, kind) in option_fields(cls).items():
        slot, many = field.metadata.get("slot"), kind in (tuple[Child, ...], list[Child])
        if (many or kind in (Child, Child | None)) != bool(slot):
            raise ConfigError(
                f"{cls.__name__}.{name}: an option that holds components needs both "
                "diffolve.option(slot=...) and the type Child, Child | None or tuple[Child, ...]"
            )
        if slot:
            slot = match(slot, SLOTS, f"slot of {cls.__name__}.{name}")
            found[name] = ChildOption(slot, many, kind == Child | None)
    return found


def choose(slot: str, choice: Any, prefer: str | None = None) -> Part:
    """The part for a name, a reference, a class, an instance or a function."""
    if isinstance(choice, str):
        if not is_reference(choice):
            return _registered(registry.find(slot, choice, prefer))
        entry = registry.find_target(slot, choice)
        if entry:
            return _registered(entry)
        return _part(slot, choice.strip(), load_reference(choice), None)
    is_instance = attrs.has(type(choice))
    reference = reference_to(type(choice) if is_instance else choice)
    entry = registry.find_target(slot, reference)
    return _part(slot, _shortest_name(entry) if entry else reference, choice, entry)


def _registered(entry: registry.EntryPoint) -> Part:
    return _part(entry.kind, _shortest_name(entry), entry.load(), entry)


def _shortest_name(entry: registry.EntryPoint) -> str:
    return entry.name if len(registry.namesakes(entry.kind, entry.name)) == 1 else entry.target


def _part(slot: str, name: str, source: Any, entry: registry.EntryPoint | None) -> Part:
    if attrs.has(type(source)):
        return Part(slot, name, type(source), entry, options_of(source))
    part = Part(slot, name, source, entry)
    if attrs.has(source) if isinstance(source, type) else _is_function(source):
        return part
    if isinstance(source, type) or any(hasattr(source, hook) for hook in HOOK_NAMES):
        raise ConfigError(f"{part.label}: the class lacks the decorator @diffolve.component")
    raise ConfigError(
        f"{part.label if entry else slot} must be a name, a table, a component or a function, "
        f"got {reprlib.repr(source)}"
    )


def _is_function(source: object) -> bool:
    return inspect.isfunction(source) or inspect.ismethod(source)


@functools.lru_cache(maxsize=256)
def _check_class(cls: type, slot: str, label: str) -> None:
    if "__attrs_attrs__" not in vars(cls) and inspect.get_annotations(cls):
        raise ConfigError(f"{label}: the class lacks the decorator @diffolve.component")
    if "name" in option_fields(cls):
        raise ConfigError(f"{label}: an option cannot be called 'name'")
    check_hooks(cls, slot, label)


@functools.lru_cache(maxsize=64)
def _class_around(function: Callable[..., Any], hook: str) -> type:
    @functools.wraps(function)
    def implementation(*arguments: Any, **named: Any) -> Any:
        return function(*arguments, **named)

    # Marking a stand-in leaves the user's function as it was.
    already_marked = hasattr(function, "diffolve_impl")
    method = staticmethod(function if already_marked else hookimpl(implementation))
    return component(type("Function", (), {hook: method, "__doc__": function.__doc__}))
