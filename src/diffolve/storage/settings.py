"""Stores the settings of a run, compares them with a later call's, and fills in what it omits."""

import contextlib
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from diffolve.config import registry
from diffolve.config.config import Config, given_settings, with_defaults
from diffolve.config.files import is_toml
from diffolve.config.names import canonical
from diffolve.config.parts import Part, child_options, choose
from diffolve.config.references import is_reference
from diffolve.engine.search import Search
from diffolve.hookspecs import LIST_SLOTS, SLOTS
from diffolve.space.space import Space
from diffolve.storage import problem
from diffolve.storage.classes import Classes
from diffolve.storage.codec import from_literal, literal
from diffolve.storage.describe import describe
from diffolve.storage.file import Stored
from diffolve.storage.schema import StoredSettings
from diffolve.storage.sources import source_digest


def record(
    space: Space, config: Config, search: Search, width: int, stored: Stored | None
) -> StoredSettings:
    """The settings of this run. A `stored` run with other settings is refused."""
    assert config.seed is not None and config.budget is not None
    given, parts = given_settings(config), [*_with_tops(config.parts)]
    foreign = [
        part.source for _, part in parts if not part.entry or part.entry.package != "diffolve"
    ]
    now = StoredSettings(
        seed=config.seed,
        budget=config.budget,
        width=width,
        problem=problem.described(space, search),
        declarations=problem.declarations(space),
        algorithm=[_part(*each) for each in parts],
        options=literal([part.own_options for _, part in parts]),
        preset={"name": given.get("preset"), "slots": [s for s in SLOTS if s not in given]},
        part_sources=source_digest(foreign) if foreign else None,
    )
    if stored:
        with stored.refusing_surprises():
            _compare(stored, now)
            now["preset"] = stored.document["settings"]["preset"]
    return now


def _with_tops(parts: Sequence[Part]) -> Iterator[tuple[str, Part]]:
    """Each part and the parts inside it, paired with the slot that the outermost one fills."""
    return ((part.slot, each) for part in parts for each in part.family())


def _part(slot: str, part: Part) -> dict[str, Any]:
    options = {option: describe(value) for option, value in part.own_options.items()}
    registered = part.name if part.entry else None
    found = {"slot": slot, "name": part.short_name, "registered": registered, "options": options}
    held = {name: part.options[name] for name in part.options.keys() - options.keys()}
    counts = {name: len(each) if isinstance(each, tuple) else None for name, each in held.items()}
    inside = {"place": part.place, "kind": part.slot} if part.place else {}
    children = [[name, counts[name]] for name in child_options(part.cls) if name in counts]
    return found | inside | ({"children": children} if children else {})


def _compare(stored: Stored, now: StoredSettings) -> None:
    """Refuse a stored run whose settings differ in anything but a smaller budget."""
    then = stored.document["settings"]
    problem.compare(stored, now["problem"])
    for slot in SLOTS:
        old, new = ([p for p in each["algorithm"] if p["slot"] == slot] for each in (then, now))
        names = [", ".join(part["name"] for part in parts) for parts in (old, new)]
        places = [[part.get("place") for part in parts] for parts in (old, new)]
        if names[0] != names[1] or places[0] != places[1]:
            raise stored.differs(f"another config, with {slot}", *names)
        for before, after in zip(old, new, strict=True):
            # An option that a later release adds is not in the file, and so not compared.
            for option, value in before["options"].items():
                if after["options"].get(option) != value:
                    what = f"another config, with {before.get('place', slot)}.{option}"
                    raise stored.differs(what, value, after["options"].get(option))
    if now["seed"] != then["seed"]:
        raise stored.differs("a run with seed", then["seed"], now["seed"])
    if now["budget"] < then["budget"]:
        raise stored.refusal(
            f"its budget is {then['budget']}, which may be raised but not cut to {now['budget']}"
        )


def completed(config: Config, stored: Stored) -> Config:
    """The config, with the stored seed, budget and parts where it leaves them open.

    A preset fills every slot. But what the same registered preset gave the stored run counts as
    open, since a later release may have changed the preset.
    """
    with stored.refusing_surprises():
        then, given = stored.document["settings"], given_settings(config)
        slots = list(SLOTS)
        if preset := given.get("preset"):
            same = canonical(preset) == canonical(then["preset"]["name"] or "")
            registered = not (is_reference(preset) or is_toml(preset))
            slots = then["preset"]["slots"] if same and registered else []
            is_fit = any(map(then["problem"].get, ("residuals", "likelihood")))
            if is_fit and "stopping" not in (*slots, *given):
                slots = [*slots, "stopping"]  # which a fit without a budget has filled itself
            # A mode's own extras, or an option of one extra, leave the others to the preset.
            amended = is_fit or then["problem"].get("noisy") or "extras" in given
            if same and registered and amended and "extras" not in slots:
                slots = [*slots, "extras"]
        # A config may set options of some parts in a list, and leave the others open.
        slots = [slot for slot in slots if slot not in given or slot in LIST_SLOTS]
        config = with_defaults(config, _stored_parts(stored, slots, given))
        seed = then["seed"] if config.seed is None else config.seed
        return Config(config, budget=config.budget or then["budget"], seed=seed)


def width(stored: Stored, given: int | None) -> int:
    """The number of points in flight for a resumed run. Whether it is 0 must not change."""
    with stored.refusing_surprises():
        then = int(stored.document["settings"]["width"])
    if given is not None and bool(given) != bool(then):
        kind = "an asynchronous run; pass" if then else "a synchronous run; leave out"
        raise stored.refusal(f"it is from {kind} asynchronous=True, or the flag --asynchronous")
    return then if given is None else given


def _stored_parts(stored: Stored, slots: list[str], given: dict[str, Any]) -> dict[str, Any]:
    """The stored parts of these slots, as a config. A file may name only registered code."""
    settings = stored.document["settings"]
    parts, sources = settings["algorithm"], []
    for part in parts:
        slot, name, kind = part["slot"], part["registered"], part.get("kind", part["slot"])
        if slot not in slots:
            continue
        if name is not None and (not is_reference(name) or registry.find_target(kind, name)):
            sources.append((registry.find_target(kind, name) or registry.find(kind, name)).load())
        elif slot in given:
            slots = [each for each in slots if each != slot]
        else:
            raise stored.refusal(
                f"its {part.get('place', slot)} {part['name']!r} is not a registered component; "
                "pass config="
            )
    all_options: list[Any] = [None if part["options"] else {} for part in parts]
    with contextlib.suppress(LookupError):  # a class of a part that the call gives itself
        if settings["options"]:
            all_options = from_literal(settings["options"], Classes(sources))
    if None in all_options and not given:
        raise stored.refusal("its config has options that a file cannot hold; pass config=")
    algorithm: dict[str, Any] = {}
    for slot in slots:
        found = [(p, o) for p, o in zip(parts, all_options, strict=True) if p["slot"] == slot]
        if all(options is not None for _, options in found):
            rest = iter(found)
            tables = [_table(part, options, rest) for part, options in rest]
            algorithm[slot] = tables if slot in LIST_SLOTS else tables[0]
    return algorithm


def _table(part: dict[str, Any], options: dict[str, Any], rest: Iterator[Any]) -> dict[str, Any]:
    """A stored part as a config would give it. Its children come next in `rest`."""
    holders = child_options(choose(part.get("kind", part["slot"]), part["registered"]).cls)
    for option, value in options.items():
        if value is not None and canonical(str(option)) in map(canonical, ("name", *holders)):
            raise ValueError(f"a component named in the option {option}")
    table = {"name": part["registered"], **options}
    for option, count in part.get("children", ()):
        following = islice(rest, 1 if count is None else count)
        children = [_table(child, own, rest) for child, own in following]
        table[option] = children[0] if count is None else children
    return table
