"""An option arrives as the type that its annotation names, through any alias."""

import sys
from typing import Literal, TypeVar

import attrs
import numpy as np
import pytest
from numpy.typing import ArrayLike

import diffolve
from diffolve import Config, ConfigError, Floats, Mask, Rows

if sys.version_info >= (3, 12):
    from typing import TypeAliasType
else:
    from typing_extensions import TypeAliasType

K, V = TypeVar("K"), TypeVar("V")
Weights = TypeAliasType("Weights", Floats)
Count = TypeAliasType("Count", int)
Side = TypeAliasType("Side", Literal["left", "right"])
Swapped = TypeAliasType("Swapped", tuple[V, K], type_params=(K, V))


def received(kind, value):
    seen = []

    @diffolve.component
    class Spy:
        it: kind = attrs.field()

        @diffolve.hookimpl
        def on_start(self):
            seen.append(self.it)

    config = Config({"extras": [{"name": Spy, "it": value}]})
    diffolve.minimize(lambda x: 0.0, [(0, 1)], config=config, budget=50)
    return seen[0]


@pytest.mark.parametrize(
    ("kind", "value", "dtype"),
    [
        (Floats, [1, 2], float),
        (Floats, np.array([1, 2]), float),
        (Floats | None, (1, 2.5), float),
        (Weights, [[1], [np.nan]], float),
        (Rows, [1.0, 2], np.intp),
        (Mask, [True, False], bool),
        (np.ndarray | None, np.array([1.0, 2.0]), float),
    ],
)
def test_arrays(kind, value, dtype):
    np.testing.assert_array_equal(received(kind, value), np.array(value, dtype), strict=True)


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (Count, 2.0, 2),
        (float | Count, 2, 2),
        (list[Count], (1.0, 2), [1, 2]),
        (Side, "LEFT", "left"),
        (Swapped[int, float], [1, 2.0], (1.0, 2)),
        (ArrayLike, 1.5, 1.5),
    ],
)
def test_other_aliases(kind, value, expected):
    assert repr(received(kind, value)) == repr(expected)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (Floats, "ab"),
        (Floats, ["1", "2"]),
        (Floats, [[1], [1, 2]]),
        (Weights, 1.0),
        (Rows, [1.5]),
        (Rows, [np.nan]),
        (Mask, [2]),
        (Count, "2"),
    ],
)
def test_refusals(kind, value):
    with pytest.raises(ConfigError, match="it must be"):
        received(kind, value)
