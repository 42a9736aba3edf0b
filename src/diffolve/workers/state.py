"""The settings of Python and of libraries that a function's values may depend on.

They are read in the caller, and hold on a worker only within a `with` block, so that an executor of
the user's keeps its own settings for other work.
"""

import contextlib
import decimal
import importlib
import pickle
import random
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

global_generators_lock = threading.RLock()
"""Held by a thread that needs the global generators of NumPy and `random` to itself."""


class _Precision(NamedTuple):
    default: Any
    read: Callable[[Any], Any]
    write: Callable[[Any, Any], object]


_PRECISIONS = {
    "jax": _Precision(
        False,
        lambda jax: jax.config.jax_enable_x64,
        lambda jax, double: jax.config.update("jax_enable_x64", double),
    ),
    "mpmath": _Precision(
        53, lambda mpmath: mpmath.mp.prec, lambda mpmath, bits: setattr(mpmath.mp, "prec", bits)
    ),
    "torch": _Precision(
        "torch.float32",
        lambda torch: str(torch.get_default_dtype()),
        lambda torch, name: torch.set_default_dtype(getattr(torch, name.removeprefix("torch."))),
    ),
}


def precisions() -> dict[str, Any]:
    """The process-wide floating-point precision of each loaded library that has such a setting."""
    found = {}
    for name, precision in _PRECISIONS.items():
        with contextlib.suppress(KeyError, AttributeError):  # not loaded, or only a namesake
            found[name] = precision.read(sys.modules[name])
    return found


@contextlib.contextmanager
def with_precisions(wanted: dict[str, Any]) -> Iterator[None]:
    """Set these precisions within the block. A library is imported only to change its default."""
    with contextlib.ExitStack() as undo:
        for name, value in wanted.items():
            default, read, write = _PRECISIONS[name]
            if value != precisions().get(name, default):
                with contextlib.suppress(ImportError):  # then no function can use it here
                    library = importlib.import_module(name)
                    undo.callback(write, library, read(library))
                    write(library, value)
        yield


class Settings:
    """The settings of the thread and process that create this object, for use in another."""

    def __init__(self) -> None:
        self._filters = [
            (action, text, (kind.__module__, kind.__name__), module, line)
            for action, text, kind, module, line in list[Any](warnings.filters)
        ]
        self._errors: dict[str, Any] = {**np.geterr(), "call": np.geterrcall()}
        self._decimal = decimal.getcontext().copy()
        self._recursion_limit = sys.getrecursionlimit()
        # The global generators' states go as bytes, or the packer would take them for held ones.
        self._generators: Any = pickle.dumps(
            (np.random.mtrand.get_bit_generator(), random.getstate())
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _generators=pickle.loads(state["_generators"]))
        self._filters = [(*each[:2], _category(*each[2]), *each[3:]) for each in self._filters]

    @contextlib.contextmanager
    def in_thread(self) -> Iterator[None]:
        """Within the block, this thread has NumPy's error state and the decimal context."""
        with np.errstate(**self._errors), decimal.localcontext(self._decimal):
            yield

    @contextlib.contextmanager
    def in_process(self) -> Iterator[None]:
        """Within the block, the process has the warning filters, generators and recursion limit."""
        own_limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(own_limit, self._recursion_limit))
        self._swap_generators()
        try:
            with warnings.catch_warnings():
                vars(warnings)["filters"][:] = self._filters
                yield
        finally:
            self._swap_generators()
            sys.setrecursionlimit(own_limit)

    def _swap_generators(self) -> None:
        new, self._generators = (
            self._generators,
            (np.random.mtrand.get_bit_generator(), random.getstate()),
        )
        np.random.mtrand.set_bit_generator(new[0])
        random.setstate(new[1])


class _ByName(type):
    """A metaclass that matches warnings by name, so a worker need not import their libraries."""

    def __subclasscheck__(cls, other: type) -> bool:
        name = cls.__module__, cls.__name__
        return any((base.__module__, base.__name__) == name for base in other.__mro__)


def _category(module: str, name: str) -> Any:
    if module == "builtins":
        return getattr(sys.modules[module], name)
    return _ByName(name, (Warning,), {"__module__": module})
