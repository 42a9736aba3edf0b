"""No name that checkpoints hold is renamed or removed without a migration.

`schema.json` pins those names. Once a migration in `storage/migrations/` covers a change, edit the
name there. A new field with a default needs no edit. To pin the new names before a release, run
this file as a script, which only ever adds to them.
"""

import json
import tempfile
from pathlib import Path

import attrs
import numpy as np
import pytest

from diffolve import Optimizer
from diffolve.config import registry
from diffolve.hookspecs import SLOTS
from diffolve.run.saving import Saver
from diffolve.storage.classes import annotated_classes, stored_name

FILE = Path(__file__).with_name("schema.json")
PINNED = {name: paths.split() for name, paths in json.loads(FILE.read_text()).items()}
STATES = ("engine", "driver")
NOT_OUR_KEYS = (".traces.rows.", ".bits.")  # the names of traces, and NumPy's random state
ADVICE = "Stored checkpoints need a migration for this. Add one, and then edit schema.json."
BOUNDS = [(-5, 5)] * 2


def fields_of(cls, prefix="", within=()):
    """Whether each field has a default, by its path, down through the attrs classes it holds."""
    found = {}
    for field in attrs.fields(cls):
        path, held = prefix + field.name, annotated_classes(cls, field.name)
        found[path] = field.default is not attrs.NOTHING
        for each in set(held) - set(within):
            # The name of a class is stored only where the annotation mentions several.
            name = stored_name(each, held)
            found |= fields_of(each, f"{path}:{name}." if name else f"{path}.", (*within, each))
    return found


def components():
    entries = [entry for slot in SLOTS for entry in registry.entries(slot)]
    ours = [entry for entry in entries if entry.package == "diffolve"]
    return {f"{entry.kind} {entry.name}": entry.load() for entry in ours}


def faults(pinned, cls):
    """The pinned fields that are gone, and the new ones that an earlier file could not fill."""
    fields = fields_of(cls)
    gone = [f"{path} is gone" for path in pinned if path not in fields]
    holders = {"", *(path.rpartition(".")[0] for path in pinned)}
    new = [path for path in fields if path not in pinned and path.rpartition(".")[0] in holders]
    return gone + [f"{path} is new, and has no default" for path in new if not fields[path]]


def keys_in(data, path):
    """The path of each key in encoded state. A number, such as a point's id, appears as `*`."""
    if isinstance(data, list):
        for item in data:
            yield from keys_in(item, path)
    elif isinstance(data, dict) and not path.endswith(NOT_OUR_KEYS):
        yield from keys_in(data.get("list"), path)
        for key, item in data.get("dict", ()):
            inner = path + (key.replace(" ", "_") if isinstance(key, str) else "*")
            yield inner
            yield from keys_in(item, f"{inner}.")


def keys_of_run(**settings):
    """The keys that a short, constrained run holds at any time, as its values arrive one by one."""
    optimizer, keys = Optimizer(BOUNDS, budget=40, seed=1, **settings), set()
    saver = Saver(optimizer._driver)
    while not optimizer.done:
        x, ids = optimizer.ask()[:1], optimizer._driver.flow.waiting()[:1]
        keys.update(keys_in(saver.snapshot()[0]["state"], ""))
        f = x if "objectives" in settings else (x * x).sum(axis=1)
        optimizer.tell(f, inequalities=x[:, :1], ids=ids)
    return keys


def propose(run):
    return np.zeros((3, 2)) if run.nfev == run.bred_at else None


def state_keys(folder):
    record, small = folder / "record.csv", {"preset": "DE/rand/1/bin", "population": 6}
    return {
        *keys_of_run(config=small | {"update": "immediate", "control": "jde"}, record=record),
        *keys_of_run(config=small, known=record),
        *keys_of_run(config=small | {"extras": [propose]}, asynchronous=4),
        *keys_of_run(config=small, objectives=2),
    }


def test_components_keep_their_stored_fields():
    found = components()
    wrong = {
        name: faults(pinned, found[name]) if name in found else ["it is no longer registered"]
        for name, pinned in PINNED.items()
        if name not in STATES
    }
    assert not {name: each for name, each in wrong.items() if each}, ADVICE


def test_the_engine_and_the_driver_keep_their_stored_keys(tmp_path):
    pinned = {f"{name}.{path}" for name in STATES for path in PINNED[name]}
    gone = sorted(pinned - state_keys(tmp_path))
    assert not gone, ADVICE


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"count": attrs.field(), "extra": attrs.field(default=0)}, []),
        ({"total": attrs.field(default=0)}, ["held.count is gone"]),
        ({"count": attrs.field(), "n": attrs.field()}, ["held.n is new, and has no default"]),
    ],
)
def test_only_a_new_field_with_a_default_needs_no_migration(fields, expected):
    held = attrs.field(init=False, type=list[attrs.make_class("AnyName", fields)])
    assert faults(["held", "held.count"], attrs.make_class("Part", {"held": held})) == expected


if __name__ == "__main__":
    for name, cls in components().items():
        PINNED.setdefault(name, []).extend(fields_of(cls))
    with tempfile.TemporaryDirectory() as scratch:
        for key in state_keys(Path(scratch)) - set(STATES):
            name, _, path = key.partition(".")
            PINNED.setdefault(name, []).append(path)
    lines = {name: " ".join(sorted(set(paths))) for name, paths in sorted(PINNED.items())}
    FILE.write_text(json.dumps(lines, indent=2) + "\n")
