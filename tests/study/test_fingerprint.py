import functools

import numpy as np
import pytest

from diffolve.study.fingerprint import fingerprint
from support.processes import output_of

SCRIPT = """
    import functools, threading
    import numpy as np, pandas as pd
    from diffolve.study.fingerprint import fingerprint

    DATA = pd.DataFrame({"t": [1.0, 2.0], "site": ["a", "b"]})
    NOISE, LOCK = np.random.default_rng(), threading.Lock()

    class Model:
        def __init__(self):
            self.kinds, self.me = {"x", "y", "z"}, self

        @functools.cache
        def scale(self):
            return 3

        def loss(self, x):
            with LOCK:
                return DATA["t"].sum() * self.scale() + NOISE.random()

    seeds = 5
    print(fingerprint(Model().loss))
"""


def test_a_script_counts_by_what_its_function_uses(tmp_path):
    def digest(old, new):
        return output_of(tmp_path, SCRIPT.replace(old, new))

    first = digest("", "")
    assert digest("seeds = 5", "seeds = 6") == first
    assert digest("2.0]", "2.5]") != first
    assert digest("return 3", "return 4") != first


def scaled(factor):
    return lambda x: factor * x


A, B = {"a": 1}, {"b": 1}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (scaled(1), scaled(2)),
        (functools.partial(max, 1), functools.partial(max, 2)),
        (np.sin, np.cos),
        (np.zeros(5000), np.eye(1, 5000, 2500)[0]),
        ([A, B, A], [A, B, B]),
        ([[1], 2], [[1, 2]]),
    ],
)
def test_different_things_differ(one, other):
    assert fingerprint(one) == fingerprint(one) != fingerprint(other)


@pytest.mark.parametrize("edit", [("weight = 2", "weight = 3"), ("i + 1", "i + 2")])
def test_a_functions_attributes_and_a_classes_operators_count(tmp_path, edit):
    script = """
        import dataclasses
        from diffolve.study.fingerprint import fingerprint

        @dataclasses.dataclass(frozen=True, order=True)
        class Table:
            size: int = 3

            def __getitem__(self, i):
                return i + 1

        def loss(x):
            return loss.weight * Table()[x]

        loss.weight = 2
        print(fingerprint(loss))
    """
    first = output_of(tmp_path, script)
    assert first == output_of(tmp_path, script) != output_of(tmp_path, script.replace(*edit))
