"""The state of other people's components."""

import collections
import json
import struct
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import diffolve
from diffolve import ConfigError, Optimizer
from diffolve.storage.classes import Classes
from diffolve.storage.codec import Decoder, Encoder
from support.runs import B2, assert_same_run, finish, never_called, sph


@attrs.frozen
class Box:
    content: Any


def round_trip(value):
    encoder = Encoder(Classes([Box]), {})
    text = json.dumps(encoder.encode(value), allow_nan=False)
    data, sizes = b"".join(encoder.blocks), map(len, encoder.blocks)
    return Decoder(Classes([Box]), {}, data, sizes).decode(json.loads(text))


def bits(value):
    """Equal only for values of the same types and bits."""
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tobytes()
    if isinstance(value, float | complex):
        return type(value), struct.pack("dd", value.real, value.imag)
    if isinstance(value, list | tuple | dict):
        return type(value), [*map(bits, value.items() if isinstance(value, dict) else value)]
    return type(value), bits(value.content) if isinstance(value, Box) else value


LEAVES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**200), 2**200),
    st.floats(),
    st.complex_numbers(),
    st.text(),
    arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)),
    arrays.scalar_dtypes().flatmap(arrays.from_dtype),
)
KEYS = st.text() | st.integers() | st.tuples(st.integers())


@given(
    st.recursive(
        LEAVES,
        lambda inner: (
            st.lists(inner)
            | st.tuples(inner, inner)
            | st.dictionaries(KEYS, inner)
            | st.builds(Box, inner)
        ),
        max_leaves=10,
    )
)
def test_values_come_back_with_their_types_and_bits(value):
    assert bits(round_trip(value)) == bits(value)


def test_sharing_layout_and_write_flags_come_back():
    table, ring = np.asfortranarray(np.arange(12.0).reshape(3, 4)), []
    view = table[::-1, 1::2]
    view.flags.writeable = False
    ring.append(ring)
    gapped = np.ndarray((2,), np.uint8, b"abcd", strides=(2,))
    value = round_trip([view, table, table, ring, gapped, np.broadcast_to(np.ones(2), (3, 2))])
    view, table, same, ring, gapped, broadcast = value
    table[2, 1] = -1
    assert view[0, 0] == -1 and not view.flags.writeable and table.flags.f_contiguous
    assert table is same and ring[0] is ring
    assert gapped.tobytes() == b"ac" and broadcast.tolist() == [[1, 1]] * 3


def test_a_local_component_with_nested_state_resumes_through_config(tmp_path):
    @attrs.define
    class Memory:
        gains: list[float] = attrs.field(init=False, factory=list)

    @diffolve.component
    class Learner:
        memory: Memory = attrs.field(factory=Memory)
        squash: Callable = np.tanh
        by_generation: dict[int, tuple[Memory, np.float32]] = attrs.field(init=False, factory=dict)

        @diffolve.hookimpl
        def control(self, run):
            last = self.by_generation.get(run.generation, (self.memory, np.float32(0)))
            return {"F": 0.3 + self.squash(np.mean([0, *last[0].gains])) / 2, "CR": float(last[1])}

        @diffolve.hookimpl
        def after_generation(self, run, outcome, rng):
            self.memory.gains.append(outcome.gain.mean() / 10)
            self.by_generation[run.generation] = self.memory, np.float32(rng.random())

    config = {"control": Learner}
    optimizer = Optimizer(B2, config=config, budget=600, seed=1)
    for _ in range(5):
        optimizer.tell(sph(optimizer.ask()))
    optimizer.save(tmp_path / "run")
    with pytest.raises(ConfigError, match="Learner' is not a registered component; pass config="):
        Optimizer.load(tmp_path / "run")
    resumed = Optimizer.load(tmp_path / "run", config)
    finish(optimizer), finish(resumed)
    assert_same_run(resumed.result(), optimizer.result())


@pytest.mark.parametrize(
    "annotation, value, name",
    [
        (set[int] | None, None, "set"),
        (list[collections.deque], [], "deque"),
        (np.random.Generator | None, None, "Generator"),
        (Callable[[], int] | None, None, "Callable"),
        (Any, Box({"key": {1}}), "set"),
        (Any, collections.defaultdict(list), "defaultdict"),
        (np.ndarray, np.array([None]), "dtype object"),
    ],
)
def test_other_state_is_refused_before_the_first_call(tmp_path, annotation, value, name):
    @diffolve.component
    class Hoarder:
        hoard: annotation = attrs.field(init=False)

        @diffolve.hookimpl
        def on_start(self):
            self.hoard = value

    with pytest.raises(ConfigError, match=f"Hoarder.*cannot be saved.*hoard.*{name}"):
        diffolve.minimize(
            never_called, B2, config={"extras": [Hoarder]}, checkpoint=tmp_path / "run"
        )
    assert not list(tmp_path.iterdir())
